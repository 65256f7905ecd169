"""The stack against the platform, and where each operator is installed from and to."""

from tests.rules.tables import IB, OLD_STACK, Case, app, mpi, operator, rule_tests
from tests.support.repo import OPENSHIFT

CASES = [
    Case(
        rule="version-not-supported",
        given=[],
        bad="version: '4.20'",
        good="version: '1.33.4'",
        at="version",
        says="not a version of Kubernetes",
    ),
    Case(
        rule="version-not-tested",
        given=[],
        bad="version: '1.32'",
        good="version: '1.36'",
        at="version",
        says="1.33 to 1.36, not 1.32",
    ),
    Case(
        rule="operator-repo-invalid",
        given=[],
        bad=operator("gpu", "repo: nvidia"),
        good=operator("gpu", "repo: 'oci://r.example.com/c'"),
        at="operators.gpu.repo",
        says="chart repository",
    ),
    Case(
        rule="operator-repo-invalid",
        given=[OPENSHIFT],
        bad=operator("nfd", "repo: 'https://example.com'"),
        good=operator("nfd", "repo: my-catalog"),
        at="operators.nfd.repo",
        says="CatalogSource",
    ),
    Case(
        rule="operator-repo-invalid",
        given=[mpi()],
        bad=operator("mpi", "repo: 'oci://example.com/mpi'"),
        good=operator("mpi", "repo: 'git@example.com:mpi.git'"),
        at="operators.mpi.repo",
        says="a Git URL",
    ),
    Case(
        rule="operator-namespace-unusable",
        given=[OPENSHIFT],
        bad=operator("gpu", "namespace: openshift-operators"),
        good=operator("gpu", "namespace: gpus"),
        at="operators.gpu.namespace",
        says="two OperatorGroups",
    ),
    Case(
        rule="operator-namespace-unusable",
        given=[mpi()],
        bad=operator("mpi", "namespace: kube-system"),
        good=operator("nfd", "namespace: kube-system"),
        at="operators.mpi.namespace",
        says="take that Namespace",
    ),
    Case(
        rule="stack-not-on-platform",
        given=[OLD_STACK],
        bad={},
        good="{platform: openshift, version: '4.16'}",
        at="stack",
        says="only for OpenShift",
    ),
    Case(
        rule="version-not-tested",
        given=[OPENSHIFT, IB],
        bad="version: '4.23'",
        good="version: '4.21'",
        at="version",
        says="4.18 to 4.22, not 4.23",
        fix="newer stack",
    ),
    Case(
        rule="version-not-tested",
        given=[OPENSHIFT, app("pod: {hostname: a}")],
        bad="version: '5.0'",
        good="version: '4.22'",
        at="version",
        says="not 5.0",
    ),
    Case(
        rule="version-not-tested",
        given=[app("pod: {hostname: a}")],
        bad="version: '1.37'",
        good="version: '1.36'",
        at="version",
        says="not 1.37",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
