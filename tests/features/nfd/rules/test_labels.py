"""The labels that NFD is to give a pool's nodes."""

from tests.rules.tables import LABELLED, SLICED, Case, patch, pool, rule_tests

CASES = [
    Case(
        rule="label-not-allowed",
        given=[],
        bad=pool("labels: {node-role.kubernetes.io/gpu: ''}"),
        good=pool("labels: {a.feature.node.kubernetes.io/gpu: '', notkubernetes.io/gpu: ''}"),
        at="pools.p.labels.node-role.kubernetes.io/gpu",
        says="NFD may not set",
    ),
    Case(
        rule="label-without-prefix",
        given=[],
        bad=pool("labels: {team: a}"),
        good=pool("labels: {example.com/team: a}"),
        at="pools.p.labels.team",
        says="feature.node.kubernetes.io/team",
    ),
    Case(
        rule="label-reserved",
        given=[],
        bad=pool("selector: {gpufleet.io/pool: other}"),
        good=pool("selector: {gpufleet.io/pool: p}"),
        at="pools.p.selector.gpufleet.io/pool",
        says="get gpufleet.io/pool=p, not other",
    ),
    Case(
        rule="pool-needs-labels",
        given=[LABELLED, SLICED],
        bad={},
        good=pool("selector: {nvidia.com/device-plugin.config: p}"),
        at="pools.p.selector",
        says="nvidia.com/device-plugin.config=p",
    ),
    Case(
        rule="pool-needs-labels",
        given=[],
        bad="operators: {nfd: {manage: none}}",
        good="operators: {nfd: {manage: config}}",
        at="operators.nfd.manage",
        says="gpufleet.io/pool=p",
    ),
    Case(
        rule="dangling-reference",
        given=[],
        bad=patch("NodeFeatureRule", "remove"),
        good=patch("NodeFeatureRule", "metadata: {name: site}"),
        at="patches.x",
        says="nothing labels the nodes of p",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
