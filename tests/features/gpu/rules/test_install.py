"""The GPU Operator's version, and the values of its chart."""

from tests.rules.tables import FLUX, OLD_STACK, Case, operator, patch, rule_tests, values
from tests.support.repo import OPENSHIFT

CASES = [
    Case(
        rule="version-not-supported",
        given=[OPENSHIFT, "version: '4.17'"],
        bad={},
        good=OLD_STACK,
        at="version",
        says="4.18 to 4.22, not 4.17",
    ),
    Case(
        rule="version-not-supported",
        given=[],
        bad=operator("gpu", "version: v26.3.3"),
        good=operator("gpu", "version: v26.7.1"),
        at="operators.gpu.version",
        says="second ClusterPolicy",
    ),
    Case(
        rule="version-not-supported",
        given=[OPENSHIFT, OLD_STACK],
        bad=operator("gpu", "version: 26.7.0"),
        good=operator("gpu", "version: 26.3.1"),
        at="operators.gpu.version",
        says="channel v26.3 has no version 26.7.0",
    ),
    Case(
        rule="version-not-tested",
        given=[OPENSHIFT],
        bad=operator("gpu", "channel: v25.10"),
        good=operator("gpu", "channel: stable"),
        at="operators.gpu.channel",
        says="v25.10 is not of the stack's line",
    ),
    Case(
        rule="policy-in-helm-values",
        given=[],
        bad=values("gpu", "mig: {strategy: mixed}"),
        good=values("gpu", "operator: {tolerations: []}"),
        at="operators.gpu.values.mig",
        says="`mig` does nothing",
        fix="migStrategy",
    ),
    Case(
        rule="policy-in-helm-values",
        given=[],
        bad=values("gpu", "operator: {runtimeClass: x}"),
        good=values("gpu", "operator: {logging: {}}"),
        at="operators.gpu.values.operator.runtimeClass",
        says="operator.runtimeClass",
        fix="patches",
    ),
    Case(
        rule="helm-value-breaks-stack",
        given=[],
        bad=values("gpu", "clusterPolicy: {deployCR: true}"),
        good=values("gpu", "clusterPolicy: {deployCR: false}"),
        at="operators.gpu.values.clusterPolicy.deployCR",
        says="second ClusterPolicy",
    ),
    Case(
        rule="helm-value-breaks-stack",
        given=[FLUX],
        bad=patch("HelmRelease", "spec: {values: {gpuCluster: {deployCR: true}}}", "gpu-*"),
        good=patch("HelmRelease", "spec: {timeout: 20m}", "gpu-*"),
        at="patches.x",
        says="makes a GPUCluster",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
