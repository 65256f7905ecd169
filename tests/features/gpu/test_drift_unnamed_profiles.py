"""Nodes under `single` whose product label is too long, so that NFD drops it."""

from tests.drift.cluster import Live
from tests.support.repo import KUBERNETES


def unnamed(repo, profile="1g.24gb", each=4, card="max-q"):
    pool = {
        "nodes": "n",
        "gpu": f"rtx-pro-6000-{card}",
        "gpusPerNode": 2,
        "mig": [{"profiles": {profile: each}}],
        "migStrategy": "single",
    }
    live = Live(repo.cluster(KUBERNETES, {"pools": {"p": pool}}))
    live.label("n", {"gpu.product": None, "gpu.slices.gi": profile[0]})
    return live


def test_instances_of_the_right_size_pass_for_the_pools_profile(repo):
    assert unnamed(repo, "1g.24gb+gfx").drift() == []


def test_another_profile_with_the_same_count(repo):
    live = unnamed(repo, each=2)
    live.label("n", {"gpu.slices.gi": "2", "gpu.memory": "48512"})
    assert "2g.48gb (variant unknown)" in live.only("n", "wrong-mig")


def test_a_profile_whose_label_would_have_fitted_is_ruled_out(repo):
    assert "variant unknown" in unnamed(repo, card="workstation").only("n", "wrong-mig")


def test_fewer_instances(repo):
    live = unnamed(repo)
    live.label("n", {"gpu.count": "6"})
    live.offer("n", {"gpu": 6})
    assert "has the MIG instances 6" in live.only("n", "wrong-mig")


def test_a_lost_card(repo):
    live = unnamed(repo)
    live.label("n", {"gpu.count": "4"})
    live.offer("n", {"gpu": 4})
    assert "has 1 GPU, not 2" in live.only("n", "lost-gpus")


def test_an_invalid_layout_is_not_a_missing_driver(repo):
    live = unnamed(repo)
    live.label("n", {"gpu.count": "0", "gpu.memory": "0", "gpu.slices.gi": None})
    live.withdraw("n")
    assert "not all cut into one profile" in live.only("n", "wrong-mig")
