"""An InfiniBand fabric under the real SR-IOV operator. The tests run in order."""

import pytest

from tests.lab.rig.lab import running_lab
from tests.lab.sites import DGX, FABRIC, site

NETWORKS = "k8s.cni.cncf.io/v1/network-attachment-definitions"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with running_lab(folder, *site("flux", FABRIC), more_nodes={"dgx": ["dgx-3"]}) as lab:
        yield lab.bootstrap()


def vfs(lab):
    return {node: [port[0] for port in ports.values()] for node, ports in lab.sriov.applied.items()}


def with_vfs(number):
    return {"pools": {"dgx": {"fabrics": {"ib": {"vfs": number}}}}}


def test_only_the_pools_nodes_get_vfs(lab):
    assert vfs(lab) == {"dgx-1": [4, 4], "dgx-2": [4, 4], "dgx-3": []}


def test_another_vf_count_drains_one_node_at_a_time(lab):
    outcome = lab.edit(with_vfs(8))
    assert outcome.understatements() == []
    assert (outcome.evicted(), outcome.most_cordoned) == (DGX, 1)
    assert (outcome.plan.nodes("reboot"), outcome.paces("reboot")) == (DGX, {"rolling"})
    assert vfs(lab) == {"dgx-1": [8, 8], "dgx-2": [8, 8], "dgx-3": []}


def test_another_mtu_drains_too(lab):
    outcome = lab.edit("fabrics: {ib: {mtu: 4092}}")
    assert outcome.understatements() == []
    assert (outcome.evicted(), outcome.plan.reach()) == (DGX, {"drain": DGX})


def test_a_higher_limit_stops_nothing_and_then_lets_the_pool_go_together(lab):
    assert lab.edit("fabrics: {ib: {maxUnavailable: 2}}").stopped == []
    outcome = lab.edit(with_vfs(4))
    assert outcome.understatements() == []
    assert (outcome.most_cordoned, outcome.paces("reboot")) == (2, {"at-once"})


def test_another_subnet_reaches_the_network_and_no_running_pod(lab):
    outcome = lab.edit("fabrics: {ib: {subnets: '10.1.[0-1].0/24'}}")
    assert (outcome.stopped, outcome.paces("restart")) == ([], {"manual"})
    pools = lab.api.list("nv-ipam.nvidia.com/v1alpha1/ippools")
    assert [pool["spec"]["subnet"] for pool in pools] == ["10.1.0.0/24", "10.1.1.0/24"]


def test_a_node_that_joins_gets_vfs_and_one_that_leaves_is_drained(lab):
    outcome = lab.edit("pools: {dgx: {nodes: 'dgx-[2-3]'}}")
    assert outcome.understatements() == []
    assert (outcome.evicted(), outcome.plan.nodes("reboot")) == (["dgx-1"], ["dgx-3"])
    assert vfs(lab) == {"dgx-1": [], "dgx-2": [4, 4], "dgx-3": [4, 4]}


def test_a_removed_rail_loses_its_network_and_keeps_its_vfs(lab):
    one_rail = "pools: {dgx: {fabrics: {ib: {interfaces: ib0}}}}"
    outcome = lab.edit(one_rail, "fabrics: {ib: {subnets: 10.1.0.0/24}}")
    assert outcome.understatements() == []
    assert [obj["kind"] for obj in outcome.stayed] == ["SriovNetworkNodePolicy"]
    assert [each["metadata"]["name"] for each in lab.api.list(NETWORKS)] == ["ib-0"]
    assert (vfs(lab)["dgx-2"], outcome.evicted()) == ([4, 4], [])


def test_a_renamed_pool_is_drained(lab):
    pools = {"dgx": None, "big": lab.specs[-1]["pools"]["dgx"]}
    outcome = lab.edit({"pools": pools, "workloads": {"serve": {"pool": "big"}}})
    assert outcome.understatements() == []
    assert vfs(lab) == {"dgx-1": [], "dgx-2": [4], "dgx-3": [4]}
    assert {"dgx-2", "dgx-3"} <= set(outcome.plan.nodes("drain"))
