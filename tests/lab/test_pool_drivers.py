"""Edits under `driver.perPool`, under the real GPU Operator and Flux.

What one test leaves on the cluster, the next builds on, so they run in their order.
"""

import pytest

from tests.lab.by_hand import edit_in_turn
from tests.lab.rig.kubelet import DRIVER
from tests.lab.rig.lab import running_lab
from tests.lab.rig.settling import unready_policies
from tests.lab.sites import CUT, EVERY_NODE, MPS, OLD_DRIVER, OTHER_DRIVER, site
from tests.plan.sites import spec_patch

DEFAULT = "595.91.07"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    driver = "driver: {perPool: true, upgrade: {auto: false}}"
    with running_lab(tmp_path_factory.mktemp("lab"), *site("flux"), driver) as lab:
        yield lab.bootstrap()


def own(pool, **driver):
    return {"pools": {pool: {"driver": driver or None}}}


def versions(lab):
    return [tag.partition("-")[0] for tag in lab.kubelet.driver_images().values()]


def test_a_pools_first_driver_stops_it_at_once_even_without_automatic_upgrades(lab):
    outcome = lab.edit(own("mps", version=OLD_DRIVER))
    assert outcome.understatements() == []
    assert (outcome.reloaded(), outcome.evicted()) == (MPS, [])
    assert {outcome.pace(DRIVER)} == outcome.paces("drain") == {"at-once"}


def test_without_automatic_upgrades_nothing_stops(lab):
    outcome = lab.edit(own("mps", parameters={"NVreg_EnableGpuFirmware": 0}))
    assert (outcome.stopped, outcome.paces("drain")) == ([], {"manual"})


def test_turning_them_on_drains_the_pool_that_waited_and_no_other(lab):
    outcome = lab.edit({"driver": {"upgrade": None}})
    assert outcome.understatements() == []
    assert (outcome.reloaded(), outcome.evicted()) == (MPS, MPS)
    assert {outcome.pace(DRIVER)} == outcome.paces("drain") == {"rolling"}


def test_a_pool_that_loses_its_driver_keeps_it_and_its_parameters(lab):
    outcome = lab.edit(own("mps"))
    assert outcome.understatements() == []
    assert sorted(obj["kind"] for obj in outcome.stayed) == ["ConfigMap", "NVIDIADriver"]
    assert (outcome.stopped, outcome.paces("drain")) == ([], {"manual"})

    # Any edit of the ClusterPolicy makes the operator look at the NVIDIADriver again.
    later = lab.edit(spec_patch("ClusterPolicy", gfd={"imagePullPolicy": "Always"}))
    assert later.understatements() == []
    assert (later.plan["impact"], later.nodes(DRIVER)) == ("restart", [])


def test_a_node_that_leaves_meets_the_driver_that_an_earlier_commit_left(lab):
    outcome = lab.edit(
        {"pools": {"mps": {"nodes": "mps-1"}}, "workloads": {"serve": {"replicas": 2}}}
    )
    assert outcome.understatements() == []
    assert (outcome.reloaded(), outcome.pace(DRIVER)) == (["mps-2"], "at-once")
    (change,) = outcome.plan.of("drain")
    assert change["reason"].startswith("Only if NVIDIADriver pool-mps, which left Git earlier")


def test_the_manuals_steps_finish_what_was_left(lab):
    edit_in_turn(lab, ["mps-1"], delete=["pool-mps"])
    assert versions(lab) == [DEFAULT] * 4


def test_the_manuals_steps_give_a_pool_its_first_driver_node_by_node(lab):
    edit_in_turn(lab, CUT, own("cut", version=OTHER_DRIVER))
    assert versions(lab)[:2] == [OTHER_DRIVER] * 2


def test_turning_per_pool_off_cannot_finish(lab):
    outcome = lab.edit({"driver": None}, own("cut"))
    assert outcome.understatements() == []
    assert outcome.nodes(DRIVER) == []
    assert all("cannot finish" in summary for summary in outcome.plan.summaries("drain"))
    assert outcome.plan.nodes("drain") == [*CUT, "mps-1"]
    waiting = lab.plane.get("pods", "-A", "--field-selector=status.phase=Pending")
    assert [pod["metadata"]["labels"]["app"] for pod in waiting] == ["nvidia-driver-daemonset"] * 4
    assert unready_policies(lab.api)


def test_the_manuals_steps_finish_it(lab):
    edit_in_turn(lab, EVERY_NODE, delete=["default", "pool-cut"])
    assert versions(lab) == [DEFAULT] * 4
    lab.wait(lambda: unready_policies(lab.api))
