"""A node that two pools could take is in the one that NFD gives it, for every command."""

import json

import pytest

from gpufleet.model.membership import Membership, Probe
from tests.drift.cluster import Live
from tests.support.history import History
from tests.support.nodes import node_list
from tests.support.repo import KUBERNETES

TEAM = {"example.com/team": "ml"}
WAYS = {
    "name": {"nodes": "both,named-1"},
    "pattern": {"nodePattern": "both|b-[0-9]", "nodeCount": 1},
    "card": {"nodeCount": 1},
    "selector": {"selector": TEAM, "nodeCount": 1},
}
IGNORE = dict.fromkeys(["node-in-two-pools", "pool-needs-labels"], "The overlap is under test.")


def pools(**ways):
    made = {name: {"gpu": "t4", "gpusPerNode": 1} | WAYS[way] for name, way in ways.items()}
    return {"pools": {"p": None} | made, "ignore": IGNORE}


@pytest.mark.parametrize(
    ("a", "b", "winner"),
    [
        ("name", "pattern", "b"),
        ("pattern", "name", "b"),
        ("name", "card", "a"),
        ("pattern", "card", "a"),
        ("card", "pattern", "b"),
        ("card", "card", "a"),
        ("selector", "name", "b"),
        ("selector", "pattern", "b"),
        ("selector", "card", "b"),
        ("card", "selector", "a"),
    ],
)
def test_which_pool_wins(repo, a, b, winner):
    found = repo.cluster(KUBERNETES, pools(b=b, a=a)).compiled().outcome.cluster.pools
    probe = Probe("both", devices=frozenset(found["a"].gpu.pci_device_ids))
    assert Membership(found.values()).pool_of(probe, TEAM).name == winner


@pytest.mark.parametrize("way", ["pattern", "card"])
def test_plan_and_drift_agree_that_a_rule_wins_over_a_selector(tmp_path, way):
    layers = (KUBERNETES, pools(a="selector", b=way), {"pools": {"a": {"gpu": "l4"}}})
    history = History(tmp_path / "repo").cluster(*layers)
    live = Live(history)
    live.clone("b-1", "both")
    live.label("both", TEAM)
    compared = json.loads(live.run("--format", "json", status=0).stdout)
    assert compared["pools"] == {"a": ["a-1"], "b": ["b-1", "both"]}

    history.write("dump.json", json.dumps(node_list([*history.objects(), *live.nodes.values()])))
    history.cluster(*layers, {"pools": {"b": {"sharing": {"mode": "mps", "replicas": 4}}}})
    plan = history.plans("c", "--live", history.root / "dump.json")["c"]
    assert [(row["pool"], row["before"], row["after"]) for row in plan["capacity"]] == [("b", 2, 8)]
