"""Taints that NFD would drop, never set, or set on too many nodes."""

from tests.rules.tables import (
    LABELLED,
    NEWEST,
    Case,
    app,
    operator,
    patch,
    pool,
    rule_tests,
    second_pool,
    volume,
)
from tests.support.repo import OPENSHIFT


def taints(taint):
    return pool(f"taints: ['{taint}']")


GPU_TAINT, REPAIR = taints("nvidia.com/gpu:NoSchedule"), pool("maintenance: n1")

CASES = [
    Case(
        rule="taint-not-allowed",
        given=[second_pool()],
        bad=taints("dedicated=gpu:NoSchedule"),
        good=taints("example.com/dedicated=gpu:NoSchedule"),
        at="pools.p.taints.0",
        says="may not set the taint dedicated=gpu",
    ),
    Case(
        rule="taint-not-allowed",
        given=[second_pool()],
        bad=taints("node-role.kubernetes.io/gpu:NoSchedule"),
        good=taints("feature.node.kubernetes.io/gpu:NoSchedule"),
        at="pools.p.taints.0",
        says="node-role",
    ),
    Case(
        rule="taint-not-set",
        given=[second_pool(), GPU_TAINT],
        bad=LABELLED,
        good=[],
        at="pools.p.taints",
        says="goes by labels",
    ),
    Case(
        rule="taint-not-set",
        given=[REPAIR],
        bad=operator("nfd", "manage: config"),
        good=[],
        at="pools.p.maintenance",
        says="someone else installs NFD",
    ),
    Case(
        rule="taint-not-set",
        given=[OPENSHIFT, REPAIR, "stack: '26.3'"],
        bad="version: '4.16'",
        good="version: '4.18'",
        at="pools.p.maintenance",
        says="before OpenShift 4.17",
    ),
    Case(
        rule="taint-not-set",
        given=[OPENSHIFT, second_pool(), taints("a.b/c:NoExecute")],
        bad="version: '4.18'",
        good="version: '4.19'",
        at="pools.p.taints",
        says="evicts the worker",
    ),
    Case(
        rule="taint-not-set",
        given=[OPENSHIFT, patch("NodeFeatureDiscovery", "spec: {enableTaints: false}")],
        bad=REPAIR,
        good=[],
        at="patches.x",
        says="ignores `taints`",
    ),
    Case(
        rule="taint-may-repel-others",
        given=[GPU_TAINT],
        bad=[],
        good=second_pool(),
        at="pools.p.taints",
        says="every pool is tainted",
    ),
    Case(
        rule="taint-may-repel-others",
        given=[taints("example.com/gpus:NoSchedule"), second_pool(), app("pool: p")],
        bad=volume(""),
        good=[],
        at="pools.p.taints",
        says="the storage driver of w",
    ),
    Case(
        rule="taint-set-twice",
        given=[GPU_TAINT, second_pool()],
        bad=pool("tolerate: ['nvidia.com/gpu=a:NoSchedule']"),
        good=pool("tolerate: ['nvidia.com/gpu:NoExecute']"),
        at="pools.p.taints.0",
        says="someone else sets",
    ),
    Case(
        rule="taint-set-twice",
        given=[NEWEST, GPU_TAINT, second_pool(), "ignore: {taint-may-repel-others: It has CPUs.}"],
        bad="distribution: gke",
        good="distribution: aks",
        at="pools.p.taints.0",
        says="nvidia.com/gpu:NoSchedule",
    ),
    Case(
        rule="node-not-in-pool",
        given=[],
        bad=pool("maintenance: n3"),
        good=REPAIR,
        at="pools.p.maintenance",
        says="n3, which pool p does not have",
    ),
    Case(
        rule="maintenance-leaves-too-little",
        given=[REPAIR],
        bad=app("replicas: 5"),
        good=app("replicas: 4"),
        at="pools.p.maintenance",
        says="only 4 of 5 pods of w can start without n1",
    ),
]

test_mistake, test_near_miss = rule_tests(CASES)
