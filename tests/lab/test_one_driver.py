"""Edits of the ClusterPolicy's one driver, under the real GPU Operator and Flux, in order."""

import pytest

from tests.lab.by_hand import edit_in_turn, turn_per_pool_on
from tests.lab.rig.kubelet import DRIVER
from tests.lab.rig.lab import running_lab
from tests.lab.rig.sources import NEXT_GPU_OPERATOR
from tests.lab.sites import EVERY_NODE, MPS, OLD_DRIVER, PLUGIN, site
from tests.plan.sites import spec_patch

VERSION = {"driver": {"version": OLD_DRIVER}}
PULL_SECRET = spec_patch("ClusterPolicy", driver={"imagePullSecrets": ["key"]})
PROXY = {"proxy": {"http": "http://proxy.example.com:3128"}}
PRECOMPILED = {"driver": {"precompiled": True}}
NEXT_OPERATOR = {"operators": {"gpu": {"version": NEXT_GPU_OPERATOR}}}
PER_POOL = {"driver": {"perPool": True}, "pools": {"mps": {"driver": {}}}}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with running_lab(tmp_path_factory.mktemp("lab"), *site("flux")) as lab:
        yield lab.bootstrap()


def altered(plan, **fields):
    return plan | {"changes": [change | fields for change in plan["changes"]]}


def test_a_version_goes_node_by_node_after_evictions(lab):
    outcome = lab.edit(VERSION)
    assert outcome.understatements() == []
    assert (outcome.reloaded(), outcome.evicted()) == (EVERY_NODE, MPS)
    assert {outcome.pace(DRIVER)} == outcome.paces("drain") == {"rolling"}
    assert outcome.most_down(DRIVER) == 1
    for driver in outcome.reloads():
        users = [run for run in outcome.stopped if run.was_evicted and run.node == driver.node]
        assert all(run.stopped_at < driver.stopped_at for run in users)
    assert set(lab.kubelet.driver_images().values()) == {f"{OLD_DRIVER}-ubuntu24.04"}

    # The controls: a plan that is milder in any one way is caught.
    for lie in ({"impact": "restart"}, {"nodes": EVERY_NODE[1:]}, {"pace": "manual"}):
        assert outcome.understatements(altered(outcome.plan, **lie)), lie


def test_a_pull_secret_restarts_the_pods_and_evicts_nothing(lab):
    outcome = lab.edit(PULL_SECRET)
    assert outcome.understatements() == []
    assert (outcome.nodes(DRIVER), outcome.reloaded(), outcome.evicted()) == (EVERY_NODE, [], [])
    assert outcome.plan["impact"] == "restart"


def test_a_proxy_loads_the_driver_again(lab):
    outcome = lab.edit(PROXY)
    assert outcome.understatements() == []
    assert (outcome.reloaded(), outcome.pace(DRIVER)) == (EVERY_NODE, "rolling")


def test_precompiled_stops_every_driver_at_once(lab):
    outcome = lab.edit(PRECOMPILED)
    assert outcome.understatements() == []
    assert (outcome.reloaded(), outcome.evicted()) == (EVERY_NODE, [])
    assert {outcome.pace(DRIVER)} == outcome.paces("drain") == {"at-once"}
    assert outcome.understatements(altered(outcome.plan, pace="rolling"))


def test_the_manuals_steps_turn_precompiled_off_node_by_node(lab):
    assert edit_in_turn(lab, EVERY_NODE, {"driver": {"precompiled": None}}).evicted() == MPS
    assert set(lab.kubelet.driver_images().values()) == {f"{OLD_DRIVER}-ubuntu24.04"}


def test_another_operator_restarts_itself_and_its_operands(lab):
    outcome = lab.edit(NEXT_OPERATOR)
    assert outcome.understatements() == []
    assert (outcome.nodes("gpu-operator"), outcome.nodes(PLUGIN)) == (["control"], EVERY_NODE)


def test_turning_per_pool_on_is_paced_even_with_a_pools_driver_and_precompiled(lab):
    outcome = turn_per_pool_on(lab, EVERY_NODE, PER_POOL, PRECOMPILED, {"patches": None})
    assert outcome.understatements() == []
    assert (outcome.reloaded(), outcome.evicted()) == (EVERY_NODE, MPS)
    assert {outcome.pace(DRIVER)} == outcome.paces("drain") == {"rolling"}
    assert lab.repo.objects().names("NVIDIADriver") == ["default", "pool-mps"]


def test_a_preinstalled_driver_does_not_stop_nvidiadrivers_that_stay(lab):
    hosts = {"preinstalled": True, "perPool": None, "version": None, "precompiled": None}
    outcome = lab.edit({"driver": hosts, "pools": {"mps": {"driver": None}}})
    assert outcome.understatements() == []
    assert outcome.nodes(DRIVER) == []
    assert all("cannot finish" in summary for summary in outcome.plan.summaries("drain"))
