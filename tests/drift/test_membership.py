"""Which pool a node is in, and nodes that are missing or in none."""

import pytest

from tests.drift.cluster import AUTOSCALED, Live, mixed_prod
from tests.support.control_plane import node
from tests.support.repo import KUBE_EXAMPLES, KUBERNETES


@pytest.mark.parametrize("name", KUBE_EXAMPLES)
def test_the_predicted_nodes_of_an_example_have_no_drift(repo, name):
    live = Live(repo.examples(name), name, AUTOSCALED)
    live.nodes["cpu-1"] = node("cpu-1")
    assert live.drift() == []


def test_a_missing_node(repo):
    live = mixed_prod(repo)
    del live.nodes["h100-3"]
    assert "has not joined" in live.only("h100-3", "missing-node")
    assert live.drift()[0]["pool"] == "train"


@pytest.mark.parametrize("alias", ["h100-3.lab.example.com", "h100-03"])
def test_a_node_under_another_spelling_is_one_difference(repo, alias):
    live = mixed_prod(repo)
    live.nodes["h100-3"]["metadata"]["name"] = alias
    assert f"knows it as {alias}" in live.only("h100-3", "missing-node")


def test_a_neighbour_is_not_taken_for_a_missing_node(repo):
    live = mixed_prod(repo)
    live.nodes["h100-3"]["metadata"]["name"] = "h100-30"
    assert live.kinds() == [("h100-3", "missing-node"), ("h100-30", "node-in-no-pool")]


def test_the_nodes_of_another_cluster_point_at_the_context(repo):
    live = Live(repo.cluster(KUBERNETES))
    live.nodes = {"other": node("other")}
    assert ["another cluster" in found["cause"] for found in live.drift()] == [True, True]


def test_an_autoscaled_pool_may_have_any_number_of_nodes(repo):
    live = mixed_prod(repo)
    for number in range(9):
        live.clone("l40s-a", f"l40s-{number}")
    assert live.drift() == []
    live.nodes = {name: node for name, node in live.nodes.items() if "l40s" not in name}
    assert "inference: 0" in live.run(status=0).stderr


def test_a_pattern_is_re2_and_takes_the_whole_name(repo):
    live = Live(repo.cluster(KUBERNETES))
    # Python's `re` reads [[:digit:]] as another set, and refuses \pL.
    pool = {"nodes": None, "nodePattern": r"\pL-[[:digit:]]|n1|n2", "nodeCount": 1}
    repo.cluster(KUBERNETES, {"pools": {"p": pool}})
    for name in ("a-1", "a-12", "xa-1"):
        live.clone("n1", name)
    live.unlabel("a-12", "gpufleet.io/")
    assert live.kinds() == [("a-12", "node-in-no-pool"), ("xa-1", "node-in-no-pool")]
    assert "`nodePattern` does not take it in" in live.drift()[0]["cause"]


def test_a_pool_by_card_takes_what_the_others_leave(repo):
    rest = {"gpu": "l40s", "gpusPerNode": 2, "nodeCount": 2}
    live = Live(repo.cluster(KUBERNETES, {"pools": {"a-rest": rest}}))
    assert live.drift() == []
    live.unlabel("a-rest-1", "gpufleet.io/")
    assert "gpufleet.io/pool=a-rest" in live.only("a-rest-1", "missing-labels")
    del live.nodes["a-rest-1"]
    live.without_driver("a-rest-2")
    live.only("a-rest-2", "no-driver")


def test_a_pool_by_selector(repo):
    pool = {"nodes": None, "nodeCount": 2, "selector": {"example.com/team": "ml"}}
    live = Live(repo.cluster(KUBERNETES, {"pools": {"p": pool}}))
    assert live.drift() == []
    live.unlabel("p-2", "example.com/")
    assert "lacks example.com/team=ml" in live.only("p-2", "node-in-no-pool")


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({}, "`pools.p.nodes`"),
        ({"gpufleet.io/pool": "old"}, "labelled as pool old"),
        ({"gpu.product": "Tesla-T4-SHARED"}, "`gpu: t4`"),
        ({"gpu.product": "NVIDIA-X9000"}, "describe it under `gpuModels`, from `nvidia-smi"),
        ({"gpu.product": None}, "unknown until its driver is up"),
    ],
)
def test_a_gpu_node_in_no_pool(repo, labels, expected):
    live = Live(repo.cluster(KUBERNETES))
    live.clone("n1", "new")
    live.label("new", {"gpufleet.io/pool": None} | labels)
    assert expected in live.only("new", "node-in-no-pool")
