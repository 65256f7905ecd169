"""Fabrics against the nodes' number, ports and CNI folders."""

from tests.rules.tables import IB, Case, fabric, patch, pool, ports, rule_tests, second_pool, values

CASES = [
    Case(
        rule="port-has-another-link",
        given=[IB],
        bad=ports("interfaces: [ens1f0, ens1f1]"),
        good=ports("interfaces: [ibp12s0, rail1]"),
        at="pools.p.fabrics.ib.interfaces",
        says="name of an Ethernet port",
    ),
    Case(
        rule="port-has-another-link",
        given=[IB, ports("interfaces: ib0"), fabric("subnets: 10.1.0.0/24")],
        bad=patch("SriovNetworkNodePolicy", "spec: {linkType: eth}"),
        good=patch("SriovNetworkNodePolicy", "spec: {linkType: ib}"),
        at="patches.x",
        says="is Ethernet, but ib0",
    ),
    Case(
        rule="cni-folders-not-set",
        given=[IB, "distribution: k3s"],
        bad=values("network", "operator: {cniBinDirectory: /a, cniNetworkDirectory: /b}"),
        good=values(
            "network",
            "operator: {cniBinDirectory: /a, cniNetworkDirectory: /b}, "
            "sriov-network-operator: {operator: {cniBinPath: /a}}",
        ),
        at="fabrics.ib",
        says="CNI folders of k3s",
        fix="cniBinPath: /var/lib/rancher/k3s/data/cni",
    ),
    Case(
        rule="cni-folders-not-set",
        given=[IB],
        bad="version: v1.34.2+k3s1",
        good="version: v1.34.2+rke2r1",
        at="fabrics.ib",
        says="CNI folders of k3s",
        fix="agent/etc/cni/net.d",
    ),
    Case(
        rule="only-node-drained",
        given=[IB, pool("nodes: n1")],
        bad={},
        good=fabric("drain: false"),
        at="fabrics.ib",
        says="drains n1",
    ),
    Case(
        rule="only-node-drained",
        given=[IB, pool("nodes: n1")],
        bad={},
        good=second_pool(),
        at="fabrics.ib",
        says="only node",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
