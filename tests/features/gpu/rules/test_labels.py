"""The node labels that the GPU Operator reads and writes."""

from tests.rules.tables import SLICED, Case, pool, rule_tests

CASES = [
    Case(
        rule="label-reserved",
        given=[],
        bad=pool("labels: {nvidia.com/mig.config: x}"),
        good=pool("labels: {nvidia.com/other: x}"),
        at="pools.p.labels.nvidia.com/mig.config",
        says="gpufleet sets",
        fix="configName",
    ),
    Case(
        rule="label-reserved",
        given=[],
        bad=pool("labels: {nvidia.com/gpu.deploy.driver: 'true'}"),
        good=pool("labels: {a.b/c: 'true'}"),
        at="pools.p.labels.nvidia.com/gpu.deploy.driver",
        says="an operator sets",
    ),
    Case(
        rule="selector-label-changes",
        given=[SLICED, pool("selector: {nvidia.com/gpu.product: NVIDIA-L40S}")],
        bad={},
        good=pool("sharing: {rename: true}"),
        at="pools.p.selector.nvidia.com/gpu.product",
        says="-SHARED",
    ),
    Case(
        rule="selector-needs-the-driver",
        given=["driver: {perPool: true}", pool("driver: {version: 580.126.20}")],
        bad=pool("selector: {nvidia.com/gpu.family: ada-lovelace}"),
        good=pool("selector: {example.com/group: a}"),
        at="pools.p.selector.nvidia.com/gpu.family",
        says="would wait for",
    ),
    Case(
        rule="selector-names-another-card",
        given=[],
        bad=pool("selector: {nvidia.com/gpu.product: l40s}"),
        good=pool("selector: {nvidia.com/gpu.product: NVIDIA-L40S}"),
        at="pools.p.selector.nvidia.com/gpu.product",
        says="is labelled NVIDIA-L40S",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
