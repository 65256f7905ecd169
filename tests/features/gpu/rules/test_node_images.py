"""Node images and clouds that bring a driver, a toolkit or a device plugin."""

from tests.rules.tables import (
    EKS,
    MIG,
    NEWEST,
    PREINSTALLED,
    SLICED,
    Case,
    driver,
    operator,
    policy,
    pool,
    rule_tests,
    second_pool,
    tenant,
)
from tests.support.repo import spec

GOOGLES = spec(NEWEST, "distribution: gke", operator("gpu", "manage: none")) | pool(
    "nodes: null, nodeCount: 2, selector: {cloud.google.com/gke-nodepool: p}"
)

CASES = [
    Case(
        rule="node-image-has-it",
        given=[EKS],
        bad=driver("preinstalled: false"),
        good=PREINSTALLED,
        at="driver.preinstalled",
        says="Amazon Linux 2023 gets its driver",
    ),
    Case(
        rule="node-image-has-it",
        given=[NEWEST, "toolkit: {preinstalled: false}"],
        bad="nodeOS: talos",
        good="nodeOS: cos",
        at="toolkit.preinstalled",
        says="Talos gets its toolkit",
    ),
    Case(
        rule="node-image-has-it",
        given=[EKS, policy("devicePlugin: {enabled: true}")],
        bad="nodeOS: bottlerocket",
        good="nodeOS: al2023",
        at="patches.x",
        says="turns on devicePlugin",
    ),
    Case(
        rule="key-has-no-effect",
        given=[EKS],
        bad=driver("version: 580.126.20"),
        good=driver("gdrcopy: false"),
        at="driver.version",
        says="brings its own driver",
    ),
    Case(
        rule="node-image-has-a-toolkit",
        given=[PREINSTALLED, "nodeOS: amzn2023"],
        bad=[],
        good="toolkit: {preinstalled: true}",
        at="nodeOS",
        says="gets a second one",
    ),
    Case(
        rule="node-images-differ",
        given=[EKS, second_pool()],
        bad=pool("nodeOS: ubuntu24.04", "q"),
        good=pool("nodeOS: al2023", "q"),
        at="pools.q.nodeOS",
        says="its own driver",
    ),
    Case(
        rule="node-images-differ",
        given=[EKS, second_pool()],
        bad=pool("nodeOS: bottlerocket", "q"),
        good=[],
        at="pools.q.nodeOS",
        says="its own device plugin",
    ),
    Case(
        rule="node-images-differ",
        given=[NEWEST, "nodeOS: cos"],
        bad="distribution: eks",
        good="distribution: gke",
        at="nodeOS",
        says="does not run under eks",
    ),
    Case(
        rule="node-images-differ",
        given=[NEWEST, "distribution: talos"],
        bad="nodeOS: ubuntu24.04",
        good=[],
        at="nodeOS",
        says="do not run ubuntu24.04",
    ),
    Case(
        rule="plugin-takes-no-config",
        given=[EKS, SLICED],
        bad="nodeOS: bottlerocket",
        good=[],
        at="pools.p.sharing",
        says="ignores `sharing`",
    ),
    Case(
        rule="plugin-takes-no-config",
        given=[GOOGLES, MIG],
        bad=[],
        good=pool("migStrategy: single"),
        at="pools.p.mig",
        says="offers only nvidia.com/gpu",
    ),
    Case(
        rule="image-does-not-isolate",
        given=[EKS, tenant()],
        bad=[],
        good="nodeOS: bottlerocket",
        at="nodeOS",
        says="any tenant's pod",
    ),
]

test_mistake, test_near_miss = rule_tests(CASES)
