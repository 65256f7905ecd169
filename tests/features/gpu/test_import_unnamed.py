"""Nodes under `single` whose product label is too long, so that NFD drops it."""

import pytest

from tests.importer.sites import config_map, gpu_node, run_import

MAX_Q = ("--gpu", "rtx-pro-6000-max-q")
SINGLE = {"mig.strategy": "single", "gpu.slices.gi": 1, "gpu.slices.ci": 1, "gpu.memory": 24192}
MIG_CONFIG = """
    version: v1
    mig-configs:
      own: [{devices: all, mig-enabled: true, mig-devices: {1g.24gb-me: 4}}]
"""


def unnamed(config=None):
    return gpu_node("n", None, 8, gfd=SINGLE | {"mig.config": config})


def layout(result):
    (pool,) = result.pools.values()
    assert pool["migStrategy"] == "single"
    return pool["gpusPerNode"], pool["mig"][0]["profiles"]


def test_it_stops_and_asks_for_the_card(repo):
    said = run_import(repo, unnamed(), status=1).stderr
    assert "does not name its card" in said
    assert "--gpu" in said


def test_beside_other_nodes_a_note_asks_for_the_card(repo):
    result = run_import(repo, unnamed(), gpu_node("other"))
    assert list(result.pools) == ["t4"]
    assert "are in no pool: n." in result.notes
    assert "--gpu" in result.notes


@pytest.mark.parametrize(
    ("config", "profile"), [("all-1g.24gb.gfx", "1g.24gb+gfx"), ("own", "1g.24gb-me")]
)
def test_the_mig_config_settles_the_profile(repo, config, profile):
    own = config_map("mig", {"config.yaml": MIG_CONFIG})
    result = run_import(repo, unnamed(config), own, options=MAX_Q)
    assert layout(result) == (2, {profile: 4})
    assert "assumed" not in result.notes


@pytest.mark.parametrize(
    ("card", "profile"),
    # On the second card, plain 1g.24gb would have kept its label.
    [("rtx-pro-6000-max-q", "1g.24gb"), ("rtx-pro-6000-workstation", "1g.24gb+gfx")],
)
def test_an_unsettled_profile_is_marked_as_a_guess(repo, card, profile):
    result = run_import(repo, unnamed(), options=("--gpu", card))
    assert layout(result) == (2, {profile: 4})
    assert f"{profile} is assumed" in result.notes
    assert "# a guess" in result.text


def test_whole_gpus_under_single_stay_whole(repo):
    node = gpu_node("n", None, 2, gfd={"mig.strategy": "single", "gpu.memory": 97887})
    (pool,) = run_import(repo, node, options=MAX_Q).pools.values()
    assert (pool["gpusPerNode"], pool.get("mig")) == (2, None)
