"""Patched or carried SR-IOV and NIC policies, against webhooks that are off under Helm."""

from tests.rules.tables import IB, TAINTED, Case, carried, patch, pool, rule_tests
from tests.support.repo import OPENSHIFT

SRIOV = "sriovnetwork.openshift.io/v1"
NETWORK_HOME = "nvidia-network-operator"


def node_policy(keys):
    return patch("SriovNetworkNodePolicy", f"spec: {{{keys}}}", "p-ib0")


def own_policy(port, namespace=NETWORK_HOME):
    nics = f"nicSelector: {{pfNames: ['{port}']}}"
    keys = f"spec: {{resourceName: own, numVfs: 8, nodeSelector: {{}}, {nics}}}"
    return carried(SRIOV, "SriovNetworkNodePolicy", keys, namespace=namespace)


def nic_policy(keys):
    return patch("NicClusterPolicy", f"spec: {{{keys}}}")


CASES = [
    Case(
        rule="patch-changes-capacity",
        given=[IB],
        bad=node_policy("numVfs: 4"),
        good=node_policy("priority: 10"),
        at="patches.x",
        says="4 VFs, and capacity counts 8",
    ),
    Case(
        rule="network-policy-broken",
        given=[IB],
        bad=node_policy("numVfs: 0"),
        good=node_policy("numVfs: 8"),
        at="patches.x",
        says="numVfs of 1 or more",
    ),
    Case(
        rule="network-policy-broken",
        given=[IB],
        bad=node_policy("deviceType: vfio-pci"),
        good=node_policy("needVhostNet: true"),
        at="patches.x",
        says="vfio-pci",
    ),
    Case(
        rule="network-policy-broken",
        given=[IB],
        bad=node_policy("eSwitchMode: switchdev"),
        good=node_policy("eSwitchMode: legacy"),
        at="patches.x",
        says="Ethernet only",
    ),
    Case(
        rule="network-policy-broken",
        given=[IB],
        bad=node_policy("nicSelector: {vendor: null, pfNames: null}"),
        good=node_policy("nicSelector: {vendor: null}"),
        at="patches.x",
        says="selects no port",
    ),
    Case(
        rule="network-policy-broken",
        given=[IB],
        bad=own_policy("ib2#4-8"),
        good=own_policy("ib2#4-7"),
        at="SriovNetworkNodePolicy",
        says="not within numVfs",
    ),
    Case(
        rule="network-policy-broken",
        given=[IB],
        bad=own_policy("ib2", "default"),
        good=own_policy("ib2"),
        at="SriovNetworkNodePolicy",
        says="outside the namespace",
    ),
    Case(
        rule="network-policy-broken",
        given=[IB, "fabrics: {ib: {maxUnavailable: 2}}"],
        bad=patch("SriovNetworkPoolConfig", "spec: {maxUnavailable: null}"),
        good=patch("SriovNetworkPoolConfig", "spec: {rdmaMode: exclusive}"),
        at="patches.x",
        says="drain at once",
    ),
    Case(
        rule="network-policy-broken",
        given=[OPENSHIFT, IB],
        bad=patch(
            "SriovOperatorConfig",
            "spec: {configDaemonNodeSelector: "
            "{feature.node.kubernetes.io/pci-15b3.sriov.capable: 'true'}}",
        ),
        good=patch("SriovOperatorConfig", "spec: {logLevel: 2}"),
        at="patches.x",
        says="sriov.capable",
    ),
    Case(
        rule="network-policy-broken",
        given=[IB],
        bad=patch("NicClusterPolicy", "metadata: {name: ours}"),
        good=nic_policy(""),
        at="patches.x",
        says="nic-cluster-policy",
    ),
    Case(
        rule="network-policy-broken",
        given=[IB, nic_policy("ofedDriver: {upgradePolicy: {safeLoad: true}}")],
        bad="nicDriver: {upgrade: {auto: false}}",
        good={},
        at="patches.x",
        says="safeLoad",
    ),
    Case(
        rule="network-policy-broken",
        given=[IB, nic_policy("tolerations: null")],
        bad=TAINTED,
        good=pool("tolerate: ['nvidia.com/gpu:NoSchedule']"),
        at="patches.x",
        says="tainted pool p",
    ),
    Case(
        rule="port-claimed-twice",
        given=[IB],
        bad=own_policy("ib0#0-3"),
        good=own_policy("ib2#0-3"),
        at="SriovNetworkNodePolicy",
        says="claims ib0 of pool p",
    ),
    Case(
        rule="network-policy-broken",
        given=[IB],
        bad=patch("IPPool", "spec: {nodeSelector: null}", "ib-0"),
        good=patch("IPPool", "spec: {perNodeBlockSize: 16}"),
        at="patches.x",
        says="every node of the cluster",
    ),
    Case(
        rule="network-policy-broken",
        given=[IB],
        bad=nic_policy("ofedDriver: {version: latest}"),
        good=nic_policy("ofedDriver: {version: 24.10-0.7.0.0-0}"),
        at="patches.x",
        says="a driver version",
    ),
    Case(
        rule="network-policy-broken",
        given=[IB],
        bad=carried(
            "sriovnetwork.openshift.io/v1",
            "SriovNetwork",
            "spec: {resourceName: ib_0}",
            namespace="nvidia-network-operator",
        ),
        good=carried(
            "sriovnetwork.openshift.io/v1",
            "SriovIBNetwork",
            "spec: {resourceName: ib_0}",
            namespace="nvidia-network-operator",
        ),
        at="SriovNetwork",
        says="infiniband VFs",
        fix="SriovIBNetwork",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
