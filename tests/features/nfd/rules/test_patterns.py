"""How a NodeFeatureRule finds a pool's nodes: by a pattern of names, or by their card."""

from tests.rules.tables import LABELLED, Case, pool, rule_tests, second_pool

UNNAMED = pool("nodes: null, nodeCount: 2")


def pattern(text, name="p"):
    return {"pools": {name: {"nodes": None, "nodeCount": 2, "nodePattern": text}}}


CASES = [
    Case(
        rule="node-in-two-pools",
        given=[second_pool()],
        bad=pattern("[mn].*"),
        good=pattern("m"),
        at="pools.p.nodePattern",
        says="matches m1 of q",
    ),
    Case(
        rule="node-in-two-pools",
        given=[second_pool(), pattern("gpu-.*")],
        bad=pattern(".*-t4", "q"),
        good=pattern("cpu-.*-t4", "q"),
        at="pools.q.nodePattern",
        says="both match gpu-t4",
    ),
    Case(
        rule="node-in-two-pools",
        given=[UNNAMED, second_pool("nodeCount: 1, gpu: a2")],
        bad=pool("gpu: a16"),
        good=pool("gpu: a10"),
        at="pools.q.nodeCount",
        says="also those of pool p",
    ),
    Case(
        rule="node-in-two-pools",
        given=[LABELLED, second_pool("nodeCount: 1")],
        bad=pool("gpu: t4"),
        good={},
        at="pools.q.nodeCount",
        says="also those of pool p",
    ),
    Case(
        rule="node-pattern-invalid",
        given=[],
        bad=pattern("(?!cpu).*"),
        good=pattern("(?:gpu).*"),
        at="pools.p.nodePattern",
        says="RE2 refuses",
    ),
    Case(
        rule="node-pattern-invalid",
        given=[],
        bad=pattern("a)|(b"),
        good=pattern("(a)|(b)"),
        at="pools.p.nodePattern",
        says="unexpected )",
    ),
    Case(
        rule="node-pattern-invalid",
        given=[],
        bad=pattern(r"(n)\1"),
        good=pattern(r"\pL\d"),
        at="pools.p.nodePattern",
        says="invalid escape",
    ),
    Case(
        rule="node-pattern-looks-wrong",
        given=[],
        bad=pattern("gpu-*"),
        good=pattern(r"gpu-\d*"),
        at="pools.p.nodePattern",
        says="* repeats only",
    ),
    Case(
        rule="node-pattern-looks-wrong",
        given=[],
        bad=pattern("gpu-[01-16]"),
        good=pattern("gpu-[0-1][0-9]"),
        at="pools.p.nodePattern",
        says="one digit",
    ),
    Case(
        rule="node-pattern-looks-wrong",
        given=[],
        bad=pattern("GPU-.*"),
        good=pattern("(?i)GPU-.*"),
        at="pools.p.nodePattern",
        says="no capital",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
