"""The settings of NFD's worker, without whose labels no operator finds a node."""

from tests.rules.tables import IB, Case, operator, patch, pool, rule_tests, values
from tests.support.repo import OPENSHIFT


def nfd_config(classes):
    config = (
        f"{{sources: {{pci: {{deviceLabelFields: [vendor], deviceClassWhitelist: [{classes}]}}}}}}"
    )
    return patch("NodeFeatureDiscovery", f"spec: {{workerConfig: {{configData: '{config}'}}}}")


CASES = [
    Case(
        rule="helm-value-breaks-stack",
        given=[values("gpu", "nfd: {enabled: true}")],
        bad={},
        good=operator("nfd", "manage: config"),
        at="operators.gpu.values.nfd.enabled",
        says="a second NFD",
    ),
    Case(
        rule="helm-value-breaks-stack",
        given=[],
        bad=values(
            "nfd", "worker: {config: {sources: {pci: {deviceLabelFields: [vendor, device]}}}}"
        ),
        good=values(
            "nfd", "worker: {config: {sources: {pci: {deviceLabelFields: [class, vendor]}}}}"
        ),
        at="operators.nfd.values.worker.config",
        says="hides every GPU",
    ),
    Case(
        rule="helm-value-breaks-stack",
        given=[values("nfd", "worker: {tolerations: []}")],
        bad=pool("tolerate: ['a:NoSchedule']"),
        good={},
        at="operators.nfd.values.worker.tolerations",
        says="from pool p",
    ),
    Case(
        rule="gpu-policy-broken",
        given=[OPENSHIFT, IB],
        bad=nfd_config('"0200", "03"'),
        good=nfd_config('"0207", "03"'),
        at="patches.x",
        says="pci-15b3.present",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
