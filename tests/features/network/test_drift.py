"""What `drift` says of a node's VFs and RDMA devices."""

import pytest

from tests.drift.cluster import cluster, mixed_prod

NFD = "feature.node.kubernetes.io/"
NIC_WAIT = {"network.nvidia.com/operator.mofed.wait": "true"}


@pytest.fixture
def live(repo):
    return mixed_prod(repo)


@pytest.mark.parametrize(
    ("vfs", "labels", "expected"),
    [
        ([4, 0, 4, 4], {}, "0 x nvidia.com/roce_1, not 4 x nvidia.com/roce_1 | The node has no"),
        ([4, 4, 3, 4], {}, "Not all VFs of ens3np0"),
        ([0, 0, 0, 0], {}, "not 4 x nvidia.com/roce_[0-3] | Its policies are not applied"),
        ([0, 0, 0, 0], NIC_WAIT, "NIC driver is not up"),
        ([0, 0, 0, 0], {f"{NFD}pci-15b3.present": None}, "no Mellanox NIC"),
    ],
)
def test_lost_vfs(live, vfs, labels, expected):
    live.offer("h100-4", {f"roce_{rail}": n for rail, n in enumerate(vfs)})
    live.label("h100-4", labels)
    assert expected in live.only("h100-4", "lost-vfs")


def test_more_vfs(live):
    live.offer("h100-4", {"roce_0": 8})
    assert "offers 8 x nvidia.com/roce_0" in live.only("h100-4", "extra-vfs")


def test_a_node_that_the_sriov_operator_is_draining(live):
    node = live.nodes["h100-4"]
    node["metadata"]["annotations"] = {"sriovnetwork.openshift.io/state": "Reboot_Required"}
    node["spec"]["unschedulable"] = True
    live.only("h100-4", "cordoned")
    live.withdraw("h100-4", "roce")
    assert "reconfiguring" in live.only("h100-4", "lost-vfs")


@pytest.mark.parametrize(
    ("fabric", "ports", "resource"),
    [
        ({"mode": "shared"}, {"interfaces": "ib0"}, "rdma/ib_0"),
        ({"mode": "existing", "resources": {"rdma/hca": 1}}, {}, "rdma/hca"),
    ],
)
def test_lost_rdma_devices(repo, fabric, ports, resource):
    load = {"type": "mpi", "fabric": "ib"}
    rest = {"fabrics": {"ib": {"link": "infiniband"} | fabric}, "workloads": {"w": load}}
    live = cluster(repo, rest, fabrics={"ib": ports} if ports else {})
    assert live.drift() == []
    del live.nodes["n1"]["status"]["allocatable"][resource]
    assert f"offers 0 x {resource}" in live.only("n1", "lost-rdma")
