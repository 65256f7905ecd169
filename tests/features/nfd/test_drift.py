"""What `drift` says of a node's labels."""

import pytest

from tests.drift.cluster import cluster, mixed_prod

NFD = "feature.node.kubernetes.io/"


@pytest.fixture
def live(repo):
    return mixed_prod(repo)


def test_a_node_without_nfd(live):
    live.unlabel("h100-2", NFD, "nvidia.com/", "gpufleet.io/")
    live.withdraw("h100-2")
    assert "worker does not run" in live.only("h100-2", "no-nfd-labels")


def test_a_working_node_needs_no_label_that_the_spec_does_not_ask_for(live):
    for name in live.nodes:
        live.unlabel(name, NFD, "nvidia.com/gpu.present", "nvidia.com/cuda.")
    live.label("h100-1", {"mig.config.state": None})
    assert live.drift() == []


@pytest.mark.parametrize(
    ("label", "expected"),
    [("kernel-version.major", "lspci"), ("pci-10de_26b9.present", "deviceLabelFields")],
)
def test_a_node_on_which_nfd_shows_no_gpu(live, label, expected):
    live.unlabel("l40s-a", NFD, "nvidia.com/")
    live.label("l40s-a", {NFD + label: "true"})
    live.withdraw("l40s-a")
    assert expected in live.only("l40s-a", "no-gpu")


def test_a_label_with_another_value(live):
    live.label("a100-1", {"mig.config": "all-balanced"})
    said = live.only("a100-1", "missing-labels")
    assert "mig.config=notebooks (it has nvidia.com/mig.config=all-balanced)" in said


def test_labels_that_no_rule_sets(repo):
    live = cluster(repo, selector={"example.com/team": "ml"})
    live.unlabel("n1", "example.com/")
    assert "provisioner" in live.only("n1", "missing-labels")


def test_labels_follow_a_patch_of_the_rule(repo):
    ops = [{"op": "add", "path": "/spec/rules/0/labels/example.com~1rack", "value": "r1"}]
    live = cluster(repo, {"patches": {"x": {"target": {"kind": "NodeFeatureRule"}, "ops": ops}}})
    live.unlabel("n2", "example.com/")
    assert "lacks example.com/rack=r1" in live.only("n2", "missing-labels")
