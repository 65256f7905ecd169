"""Taints, repairs, canaries and the move to stack 26.7-2. The lab runs the same edits."""

import pytest

from tests.plan.sites import CUT, DGX, EVERY_NODE, SITES
from tests.rules.tables import NEWEST, pool

OLD = "580.126.20"
FABRIC_LABEL = pool("labels: {gpufleet.io/fabric: 'true'}", "dgx")


def canary(nodes, version=OLD):
    return {"driver": {"canary": nodes and {"nodes": nodes, "version": version}}}


# What is there before, the edit, and the nodes of each impact.
EDITS = {
    "a taint": ([], pool("taints: ['a.b/c:NoSchedule']", "cut"), {}),
    "a taint that evicts": ([], pool("taints: ['a.b/c:NoExecute']", "cut"), {"drain": CUT}),
    "into maintenance": ([], pool("maintenance: dgx-1", "dgx"), {}),
    "back in service": ([pool("maintenance: dgx-1", "dgx")], pool("maintenance: null", "dgx"), {}),
    "a canary": ([], canary("dgx-1"), {"drain": ["dgx-1"]}),
    "a wider canary": ([canary("dgx-1")], canary("dgx-1,cut-1"), {"drain": ["cut-1"]}),
    "a canary's next version": (
        [canary("dgx-1")],
        canary("dgx-1", "580.95.05"),
        {"drain": ["dgx-1"]},
    ),
    "a canary rolled back": ([canary("dgx-[1-2]")], canary(None), {"drain": DGX}),
    "a canary promoted": (
        [canary("dgx-1")],
        {"driver": {"version": OLD}},
        {"drain": [node for node in EVERY_NODE if node != "dgx-1"]},
    ),
}


@pytest.mark.parametrize("site", SITES)
@pytest.mark.parametrize("name", EDITS)
def test_an_edit_reaches_only_its_nodes(edited, site, name):
    before, edit, reach = EDITS[name]
    plan = edited([*SITES[site], NEWEST, *before], edit)
    found = plan.reach()
    if (site, name) == ("openshift", "a taint that evicts"):
        # NFD's workers learn to tolerate it.
        assert found.pop("restart")
    assert found == reach
    assert plan["changes"]
    assert not plan["staysBehind"] or site == "by-hand"


def test_a_new_fabric_pool_spares_the_other_pools(edited):
    ports = "fabrics: {ib: {interfaces: 'ib[0-1]'}}"
    new = pool(f"nodes: new-1, gpu: a100-sxm4-80gb, gpusPerNode: 8, {ports}", "new")
    assert set(DGX) <= set(edited(SITES["argocd"], new).nodes("drain"))
    plan = edited([*SITES["argocd"], NEWEST], new)
    assert {*plan.nodes("drain"), *plan.nodes("reboot")} == {"new-1"}


def test_the_move_stops_nic_drivers_at_once_unless_their_label_came_first(edited):
    def paces(*before):
        plan = edited([*SITES["argocd"], *before], NEWEST)
        assert plan.nodes("drain") == EVERY_NODE and not plan.of("unknown")
        return {change["pace"] for change in plan.of("drain")}

    assert paces() == {"rolling", "at-once"}
    assert paces(FABRIC_LABEL) == {"rolling"}
