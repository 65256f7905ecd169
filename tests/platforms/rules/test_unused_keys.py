"""Keys that the schema accepts but that do nothing, given the rest of the spec."""

from tests.rules.tables import (
    ARGOCD,
    FLUX,
    PREINSTALLED,
    Case,
    app,
    load,
    mpi,
    operator,
    rule_tests,
)

CASES = [
    Case(
        rule="key-has-no-effect",
        given=[operator("gpu", "manage: config")],
        bad=operator("gpu", "version: v26.7.1"),
        good=operator("gpu", "policyName: ours, namespace: theirs"),
        at="operators.gpu.version",
        says="someone else installs",
    ),
    Case(
        rule="key-has-no-effect",
        given=[FLUX],
        bad="gitops: {source: fleet, revision: prod}",
        good="gitops: {source: fleet}",
        at="gitops.revision",
        says="beside `source`",
    ),
    Case(
        rule="key-has-no-effect",
        given=["proxy: {noProxy: a, caConfigMap: ca}"],
        bad={},
        good="proxy: {https: 'http://proxy'}",
        at="proxy.noProxy",
        says="without `http` or `https`",
    ),
    Case(
        rule="setting-unused",
        given=[operator("mpi", "version: v0.8.2")],
        bad=app(),
        good=mpi(),
        at="operators.mpi",
        says="needs the mpi operator",
    ),
    Case(
        rule="setting-unused",
        given=[PREINSTALLED, ARGOCD, "proxy: {https: 'http://proxy'}"],
        bad={},
        good=load("type: stable-diffusion"),
        at="proxy",
        says="no model is downloaded",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
