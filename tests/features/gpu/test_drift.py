"""What `drift` says of a node's driver, GPUs and MIG layout."""

import pytest

from tests.drift.cluster import Live, cluster, mixed_prod
from tests.support.repo import KUBERNETES

NIC_WAIT = {"network.nvidia.com/operator.mofed.wait": "true"}


@pytest.fixture
def live(repo):
    return mixed_prod(repo)


@pytest.mark.parametrize(
    ("driver", "labels", "expected"),
    [
        ({}, {}, "still being built"),
        ({}, {"gpu.present": None}, "has no ClusterPolicy"),
        ({}, {"gpu.deploy.operands": "false"}, "gpu.deploy.operands=false"),
        ({}, {"gpu.deploy.device-plugin": "paused-for-driver-upgrade"}, "Wait."),
        ({"preinstalled": True}, {"gpu.deploy.driver": "false"}, "host's driver"),
    ],
)
def test_a_node_without_a_driver(repo, driver, labels, expected):
    live = cluster(repo, {"driver": driver})
    live.without_driver("n1")
    live.label("n1", labels)
    assert expected in live.only("n1", "no-driver")


def test_a_nic_driver_that_holds_up_the_gpu_driver(repo):
    live = Live(repo.examples("dgx-airgap"), "dgx-airgap")
    live.without_driver("dgx-02")
    live.label("dgx-02", NIC_WAIT)
    assert "waits for the NIC driver" in live.only("dgx-02", "no-driver")


@pytest.mark.parametrize(
    ("state", "expected"), [("upgrade-failed", "evicted"), ("pod-restart-required", "Wait")]
)
def test_a_driver_upgrade_explains_the_cordon_and_the_gpus(live, state, expected):
    live.label("a100-1", {"gpu-driver-upgrade-state": state})
    live.nodes["a100-1"]["spec"]["unschedulable"] = True
    live.withdraw("a100-1")
    assert expected in live.only("a100-1", "driver-upgrade")


def test_the_driver_version_counts_only_where_the_spec_names_it(repo):
    live = cluster(repo)
    live.label("n1", {"cuda.driver-version.full": "570.86.15"})
    assert live.drift() == []
    repo.cluster(KUBERNETES, {"driver": {"version": "580.126.20"}})
    live.label("n2", {"cuda.driver-version.full": "580.126.20"})
    assert "runs driver 570.86.15, not 580.126.20" in live.only("n1", "wrong-driver")


def test_a_wrong_card_hides_what_follows_from_it(live):
    live.label("a100-1", {"gpu.product": "Tesla-T4", "gpu.count": 1, "mig.config.state": None})
    live.withdraw("a100-1", "mig")
    said = live.only("a100-1", "wrong-card")
    assert "has Tesla-T4, not NVIDIA-A100-80GB-PCIe" in said and "`gpu: t4`" in said


@pytest.mark.parametrize(("count", "kind"), [(7, "lost-gpus"), (16, "extra-gpus")])
def test_another_number_of_gpus(live, count, kind):
    live.label("h100-1", {"gpu.count": count})
    live.offer("h100-1", {"gpu": count})
    assert f"has {count} GPUs, not 8" in live.only("h100-1", kind)


def test_a_lost_gpu_is_counted_through_sharing(live):
    live.label("l40s-a", {"gpu.count": 1})
    live.offer("l40s-a", {"gpu": 4})
    assert "has 1 GPU, not 2" in live.only("l40s-a", "lost-gpus")


def test_a_lost_gpu_is_counted_through_the_single_strategy(repo):
    live = cluster(repo, gpu="a30", mig=[{"profiles": {"1g.6gb": 4}}], migStrategy="single")
    live.label("n1", {"gpu.count": 12})
    live.offer("n1", {"gpu": 12})
    assert "has 3 GPUs, not 4" in live.only("n1", "lost-gpus")
    # Now the twelve may be an earlier layout of all four cards.
    live.label("n1", {"mig.config.state": "failed"})
    live.only("n1", "mig-failed")


def test_an_unhealthy_gpu(live):
    live.offer("h100-1", {"gpu": 7}, ["allocatable"])
    said = live.only("h100-1", "lost-gpus")
    assert "offers 7 x nvidia.com/gpu, not 8 x" in said and "unhealthy" in said


@pytest.mark.parametrize(("name", "gpus"), [("h100-1", 7), ("l40s-a", 4)])
def test_a_gpu_that_is_lost_before_the_labels_follow(live, name, gpus):
    live.offer(name, {"gpu": gpus})
    assert "fewer GPUs than the labels" in live.only(name, "lost-gpus")


def test_a_device_plugin_that_is_down(live):
    live.withdraw("a100-1")
    assert "device plugin does not run" in live.only("a100-1", "lost-gpus")


@pytest.mark.parametrize(
    ("state", "kind"),
    [("failed", "mig-failed"), ("pending", "mig-pending"), ("rebooting", "mig-pending")],
)
def test_a_mig_state_explains_the_instances(live, state, kind):
    live.label("a100-2", {"mig.config.state": state})
    assert f"mig.config.state={state}" in live.only("a100-2", kind)
    live.without_driver("a100-2")
    paused = {"gpu.deploy.device-plugin": "paused-for-mig-change"}
    live.label("a100-2", paused | {"mig.config.state": state})
    live.only("a100-2", kind)


def test_pods_of_a_single_pool_need_the_mig_state(repo):
    live = Live(repo.examples("a30-mig"), "a30-mig")
    live.label("node", {"mig.config.state": None})
    assert "has not run" in live.only("node", "mig-pending")


def test_another_mig_layout(live):
    live.label("a100-1", {"mig-3g.40gb.count": None, "mig-2g.20gb.count": 3})
    live.offer("a100-1", {"mig-3g.40gb": 0, "mig-2g.20gb": 3})
    said = live.only("a100-1", "wrong-mig")
    assert "16 x 1g.10gb, 3 x 2g.20gb, not 16 x 1g.10gb, 1 x 2g.20gb, 1 x 3g.40gb" in said


def test_mig_that_is_off_or_on_against_the_spec(live):
    live.unlabel("a100-1", "nvidia.com/mig-")
    live.withdraw("a100-1", "mig")
    live.offer("a100-1", {"gpu": 4})
    live.label("h100-1", {"mig-1g.10gb.count": 7})
    live.offer("h100-1", {"gpu": 7, "mig-1g.10gb": 7})
    off, on = live.drift()
    assert (off["kind"], on["kind"]) == ("wrong-mig", "wrong-mig")
    assert "no MIG instances" in off["message"] and "7 x 1g.10gb, not whole" in on["message"]


@pytest.mark.parametrize(("suffix", "gpus"), [("INVALID", 0), ("1g.6gb.me", 4), ("2g.12gb", 2)])
def test_another_layout_under_the_single_strategy(repo, suffix, gpus):
    live = Live(repo.examples("a30-mig"), "a30-mig")
    live.label("node", {"gpu.product": f"NVIDIA-A30-MIG-{suffix}", "gpu.count": gpus})
    live.offer("node", {"gpu": gpus})
    live.only("node", "wrong-mig")


def test_sharing_that_is_off_or_of_another_kind(live):
    live.label("l40s-a", {"gpu.product": "NVIDIA-L40S", "gpu.replicas": 1})
    live.offer("l40s-a", {"gpu": 2})
    live.label("l40s-b", {"gpu.sharing-strategy": "time-slicing"})
    assert [(found["kind"], found["message"]) for found in live.drift()] == [
        ("wrong-resources", "offers 2 x nvidia.com/gpu, not 8 x nvidia.com/gpu"),
        ("wrong-resources", "shares its GPUs by time-slicing, not by mps"),
    ]
