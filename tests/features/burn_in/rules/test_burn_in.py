"""Whether a burn-in can test its nodes."""

from tests.rules.tables import A30, IB, LABELLED, MIG, SLICED, Case, load, pool, rule_tests, tenant
from tests.support.repo import spec

BURN_IN = load("type: burn-in")
PAIRS = spec(IB, load("fabric: ib"))
CASES = [
    Case(
        rule="burn-in-cannot-test",
        given=[BURN_IN],
        bad=SLICED,
        good={},
        at="workloads.w",
        says="cuts or shares",
    ),
    Case(
        rule="burn-in-cannot-test",
        given=[BURN_IN],
        bad=MIG,
        good=A30,
        at="workloads.w",
        says="cuts or shares",
    ),
    Case(
        rule="burn-in-cannot-test",
        given=[BURN_IN, LABELLED],
        bad={},
        good=load("nodes: a"),
        at="workloads.w",
        says="names no node",
    ),
    Case(
        rule="burn-in-cannot-test",
        given=[BURN_IN],
        bad=load("nodes: n3"),
        good=[load("nodes: n2"), pool("maintenance: n2")],
        at="workloads.w.nodes",
        says="does not have n3",
    ),
    Case(
        rule="burn-in-cannot-test",
        given=[BURN_IN, PAIRS],
        bad=load("nodes: n1"),
        good={},
        at="workloads.w.fabric",
        says="has no partner",
    ),
    Case(
        rule="burn-in-cannot-test",
        given=[BURN_IN, tenant()],
        bad=load("tenant: t"),
        good={},
        at="workloads.w.tenant",
        says="quota and queue",
    ),
    Case(
        rule="burn-ins-may-deadlock",
        given=[BURN_IN, PAIRS, load("type: burn-in", "x")],
        bad=load("fabric: ib", "x"),
        good={},
        at="workloads.x",
        says="both test n1, n2",
    ),
    Case(
        rule="key-has-no-effect",
        given=[BURN_IN],
        bad=load("gpus: 2"),
        good=load("gpus: 4"),
        at="workloads.w.gpus",
        says="a whole node",
    ),
    Case(
        rule="key-has-no-effect",
        given=[BURN_IN, load("minBandwidth: 10")],
        bad=pool("gpusPerNode: 1"),
        good={},
        at="workloads.w.minBandwidth",
        says="no bandwidth to measure",
    ),
    Case(
        rule="image-not-for-card",
        given=[BURN_IN, IB, pool("gpu: t4")],
        bad=PAIRS,
        good={},
        at="workloads.w",
        says="needs compute capability 8.0",
    ),
    Case(
        rule="name-too-long",
        given=[IB],
        bad=load("type: burn-in, fabric: ib", "a" * 25),
        good=load("type: burn-in, fabric: ib", "a" * 24),
        at="workloads.aaaaaaaaaaaaaaaaaaaaaaaaa",
        says="may have 40",
    ),
    Case(
        rule="pod-larger-than-node",
        given=[BURN_IN, pool("cpus: 8")],
        bad=load("cpus: 9"),
        good=load("cpus: 8"),
        at="workloads.w.cpus",
        says="asks for 9 cpu",
    ),
]

test_mistake, test_near_miss = rule_tests(CASES)
