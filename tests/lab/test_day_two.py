"""A move to stack 26.7-2, then taints, a repair and a canary, under real NFD and GPU Operator.

What one test leaves on the cluster, the next builds on, so they run in their order.
"""

import pytest

from gpufleet.kube.taints import Taint
from gpufleet.model.pools import MAINTENANCE
from tests.lab.rig.api import name_of
from tests.lab.rig.kubelet import DRIVER, NODES
from tests.lab.rig.lab import running_lab
from tests.lab.rig.settling import unready_policies
from tests.lab.sites import CUT, EVERY_NODE, IMAGE, MPS, OLD_DRIVER, OTHER_DRIVER, site

DEFAULT = "595.91.07"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with running_lab(tmp_path_factory.mktemp("lab"), *site("flux")) as lab:
        yield lab.bootstrap()


def tainted(lab, taint):
    nodes = lab.api.list(NODES)
    return [name_of(n) for n in nodes if taint in map(Taint.read, n["spec"].get("taints", ()))]


def versions(lab):
    return {node: tag.partition("-")[0] for node, tag in lab.kubelet.driver_images().items()}


def canary(nodes, version=OLD_DRIVER):
    return {"driver": {"canary": nodes and {"nodes": nodes, "version": version}}}


def stopped_on(outcome):
    return sorted({run.node for run in outcome.stopped})


def drivers(lab):
    return sorted(map(name_of, lab.plane.get("nvidiadrivers")))


def test_the_move_drains_each_node_in_turn_as_planned(lab):
    outcome = lab.edit({"stack": "26.7-2"})
    assert outcome.understatements() == []
    assert outcome.reloaded() == outcome.plan.nodes("drain") == EVERY_NODE
    assert {outcome.pace(DRIVER)} == outcome.paces("drain") == {"rolling"}


def test_a_taint_lands_on_its_pool_and_stops_nothing(lab):
    taint = "example.com/team=a:NoSchedule"
    outcome = lab.edit({"pools": {"cut": {"taints": [taint]}}})
    assert (outcome.stopped, outcome.plan["impact"]) == ([], "none")
    assert tainted(lab, Taint.parse(taint)) == CUT


def test_maintenance_stops_no_pod_and_the_scheduler_avoids_the_node(lab):
    work = {"type": "deployment", "pool": "cut", "image": f"{IMAGE}:1", "replicas": 2}
    lab.edit({"workloads": {"work": work}})
    assert sorted(run.node for run in lab.kubelet.running("work")) == CUT

    outcome = lab.edit({"pools": {"cut": {"maintenance": "cut-1"}}})
    assert (outcome.stopped, outcome.plan["impact"]) == ([], "none")
    assert tainted(lab, MAINTENANCE) == ["cut-1"]

    lab.edit({"workloads": {"work": {"replicas": 6}}})
    assert sorted(run.node for run in lab.kubelet.running("work")) == ["cut-1", *["cut-2"] * 5]


def test_a_node_comes_back_and_a_taint_goes_without_a_stop(lab):
    outcome = lab.edit({"pools": {"cut": {"maintenance": None}}})
    assert (outcome.stopped, tainted(lab, MAINTENANCE)) == ([], [])
    lab.edit({"workloads": {"work": None}})
    outcome = lab.edit({"pools": {"cut": {"taints": None}}})
    assert (outcome.stopped, tainted(lab, Taint.parse("example.com/team=a:NoSchedule"))) == ([], [])


def test_a_canary_reaches_its_node_alone(lab):
    outcome = lab.edit(canary("mps-1"))
    assert outcome.understatements() == []
    assert stopped_on(outcome) == outcome.plan.nodes("drain") == ["mps-1"]
    assert versions(lab) == dict.fromkeys(EVERY_NODE, DEFAULT) | {"mps-1": OLD_DRIVER}


def test_a_wider_canary_reaches_only_the_nodes_that_join(lab):
    outcome = lab.edit(canary("mps-[1-2],cut-1"))
    assert outcome.understatements() == []
    assert stopped_on(outcome) == outcome.plan.nodes("drain") == ["cut-1", "mps-2"]


def test_its_next_version_rolls_through_its_nodes(lab):
    outcome = lab.edit(canary("mps-[1-2],cut-1", OTHER_DRIVER))
    assert outcome.understatements() == []
    assert stopped_on(outcome) == outcome.plan.nodes("drain") == ["cut-1", *MPS]


def test_rolling_back_reaches_its_nodes_alone_and_leaves_nothing(lab):
    outcome = lab.edit(canary(None))
    assert outcome.understatements() == []
    assert stopped_on(outcome) == outcome.plan.nodes("drain") == ["cut-1", *MPS]
    assert (outcome.stayed, drivers(lab)) == ([], ["default"])
    assert versions(lab) == dict.fromkeys(EVERY_NODE, DEFAULT)
    lab.wait(lambda: unready_policies(lab.api))


def test_promoting_it_rolls_through_the_other_nodes(lab):
    lab.edit(canary("mps-1"))
    outcome = lab.edit({"driver": {"version": OLD_DRIVER}})
    assert outcome.understatements() == []
    assert outcome.reloaded() == outcome.plan.nodes("drain") == [*CUT, "mps-2"]
    assert outcome.pace(DRIVER) == "rolling"

    outcome = lab.edit(canary(None))
    assert outcome.understatements() == []
    assert stopped_on(outcome) == ["mps-1"]
    assert versions(lab) == dict.fromkeys(EVERY_NODE, OLD_DRIVER)


def test_a_canary_takes_a_node_from_a_pools_own_driver(lab):
    lab.edit({"pools": {"cut": {"driver": {"version": OTHER_DRIVER}}}})
    outcome = lab.edit(canary("cut-2", DEFAULT))
    assert outcome.understatements() == []
    assert stopped_on(outcome) == ["cut-2"]
    assert [versions(lab)[node] for node in CUT] == [OTHER_DRIVER, DEFAULT]

    outcome = lab.edit(canary(None))
    assert (outcome.understatements(), stopped_on(outcome)) == ([], ["cut-2"])
    assert drivers(lab) == ["default", "pool-cut"]
