"""How pools find their nodes: each node must end up in exactly one."""

from tests.rules.tables import LABELLED, SLURM, Case, pool, rule_tests, second_pool

CASES = [
    Case(
        rule="node-in-two-pools",
        given=[],
        bad=second_pool("nodes: 'n[2-3]'"),
        good=second_pool("nodes: 'n[02-03]'"),
        at="pools.q.nodes",
        says="p and q both list n2",
    ),
    Case(
        rule="node-in-two-pools",
        given=[SLURM, second_pool("cpus: 4, memory: 7Gi")],
        bad=pool("nodes: n1", "q"),
        good=pool("nodes: n3", "q"),
        at="pools.q.nodes",
        says="both list n1",
    ),
    Case(
        rule="node-in-two-pools",
        given=[LABELLED],
        bad=second_pool("nodeCount: 1, selector: {team: a, zone: x}"),
        good=second_pool("nodeCount: 1, selector: {team: b, zone: x}"),
        at="pools.p.selector",
        says="also matches the nodes of q",
    ),
    Case(
        rule="pool-selectors-may-overlap",
        given=[LABELLED],
        bad=second_pool("nodeCount: 1, selector: {zone: x}"),
        good=second_pool("nodeCount: 1, selector: {team: b}"),
        at="pools.q.selector",
        says="both p and q",
    ),
    Case(
        rule="node-name-invalid",
        given=[],
        bad=pool("nodes: GPU_1"),
        good=pool("nodes: gpu-1.example.com"),
        at="pools.p.nodes",
        says="GPU_1",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
