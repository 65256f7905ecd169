"""A canary that would reach other nodes than its own, or none."""

from tests.rules.tables import NEWEST, PER_POOL, Case, driver, pool, rule_tests

WIDE = driver("canary: {nodes: n1, version: 580.126.20}")
OWN = pool("driver: {canary: {nodes: n2, version: 580.126.20}}")

CASES = [
    Case(
        rule="canary-unavailable",
        given=[WIDE],
        bad=[],
        good=PER_POOL,
        at="driver.canary",
        says="needs `driver.perPool`",
    ),
    Case(
        rule="canary-unavailable",
        given=[WIDE, PER_POOL, pool("driver: {version: 580.95.05}")],
        bad=[],
        good=NEWEST,
        at="driver.canary",
        says="cannot take nodes from the driver of pool p",
        fix="26.7-2",
    ),
    Case(
        rule="canary-unavailable",
        given=[NEWEST, OWN],
        bad=WIDE,
        good=[],
        at="pools.p.driver.canary",
        says="has n1 of pool p already",
    ),
    Case(
        rule="node-not-in-pool",
        given=[NEWEST, WIDE],
        bad=driver("canary: {nodes: n3}"),
        good=driver("canary: {nodes: n2}"),
        at="driver.canary.nodes",
        says="n3, which no pool has",
    ),
    Case(
        rule="node-not-in-pool",
        given=[NEWEST, OWN, pool("nodes: m1, gpu: t4, gpusPerNode: 1", "q")],
        bad=pool("driver: {canary: {nodes: m1}}"),
        good=[],
        at="pools.p.driver.canary.nodes",
        says="which pool p does not have",
        fix="pool q",
    ),
]

test_mistake, test_near_miss = rule_tests(CASES)
