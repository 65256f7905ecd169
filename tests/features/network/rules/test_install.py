"""The versions, values and namespaces of the Network Operator and the SR-IOV operator."""

from tests.rules.tables import IB, Case, operator, rule_tests, values
from tests.support.repo import OPENSHIFT

CASES = [
    Case(
        rule="version-not-supported",
        given=[OPENSHIFT, IB, "version: '4.16'", "stack: '26.3'"],
        bad={},
        good=operator("network", "channel: stable"),
        at="version",
        says="Network Operator is for OpenShift 4.17 to 4.22",
    ),
    Case(
        rule="operator-namespace-unusable",
        given=[IB, operator("sriov", "namespace: sriov")],
        bad={},
        good=operator("sriov", "manage: config"),
        at="operators.sriov.namespace",
        says="comes in the network chart",
    ),
    Case(
        rule="helm-value-breaks-stack",
        given=[IB, values("sriov", "operator: {resourcePrefix: example.com}")],
        bad={},
        good=operator("sriov", "resourcePrefix: example.com"),
        at="operators.sriov.values.operator.resourcePrefix",
        says="renames the VF",
    ),
    Case(
        rule="key-has-no-effect",
        given=[IB],
        bad=operator("sriov", "version: 1.6.0"),
        good=operator("network", "version: 26.4.0"),
        at="operators.sriov.version",
        says="the network chart brings",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
