"""One fault, with every symptom that it brings, is reported once and by its cause."""

import pytest

from tests.drift.cluster import mixed_prod


@pytest.fixture
def live(repo):
    return mixed_prod(repo)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ({"status": "Unknown"}, "no longer reports"),
        ({"status": "False", "message": "container runtime is down"}, "container runtime is down"),
    ],
)
def test_a_node_that_is_not_ready(live, condition, expected):
    live.nodes["h100-2"]["status"]["conditions"] = [{"type": "Ready"} | condition]
    live.withdraw("h100-2")
    assert expected in live.only("h100-2", "node-not-ready")


def test_a_missing_config_label_explains_the_resources(live):
    live.label("l40s-a", {"device-plugin.config": None, "gpu.replicas": 1})
    live.offer("l40s-a", {"gpu": 2})
    assert "lacks nvidia.com/device-plugin.config=inference" in live.only(
        "l40s-a", "missing-labels"
    )


def test_a_rule_that_is_not_applied_explains_the_vfs(live):
    live.label("h100-1", dict.fromkeys(["gpufleet.io/pool", "mig.config", "device-plugin.config"]))
    live.withdraw("h100-1", "roce")
    assert "NodeFeatureRule" in live.only("h100-1", "missing-labels")


def test_missing_labels_do_not_hide_failed_hardware(live):
    live.label("h100-1", dict.fromkeys(["gpufleet.io/pool", "mig.config", "device-plugin.config"]))
    live.offer("h100-1", {"gpu": 7, "roce_0": 0})
    assert [kind for _, kind in live.kinds()] == ["missing-labels", "lost-gpus", "lost-vfs"]


def test_faults_that_do_not_follow_from_each_other_are_all_reported(live):
    live.offer("h100-1", {"gpu": 7, "roce_0": 0}, ["allocatable"])
    live.nodes["h100-1"]["spec"]["unschedulable"] = True
    assert [kind for _, kind in live.kinds()] == ["lost-gpus", "lost-vfs", "cordoned"]


def test_a_taint_that_keeps_workloads_off(live):
    live.nodes["h100-1"]["spec"]["taints"] += [
        {"key": "node.kubernetes.io/disk-pressure", "effect": "NoSchedule"},
        {"key": "spot", "effect": "PreferNoSchedule"},
    ]
    live.nodes["h100-2"]["spec"]["taints"][0]["value"] = "other"
    assert '"dedicated=other:NoSchedule"' in live.only("h100-2", "untolerated-taint")
