"""What a plan cannot read makes it worse, and never milder. Nor does one edit hide another."""

import random
from itertools import combinations

import pytest

from gpufleet.extension.planning.changes import IMPACTS, PACES
from tests.plan.sites import ALL_GPUS, CUT, DGX, EVERY_NODE, MIG_ON, MORE_VFS, SITE, SITES, patch
from tests.support.history import History

KERNEL = {"feature": "kernel.version", "matchExpressions": {"major": {"op": "Gt", "value": ["5"]}}}
# Where in a rule, and what.
RULE_FIELDS = {
    "taints": ("taints", [{"key": "example.com/gpu", "effect": "PreferNoSchedule"}]),
    "annotations": ("annotations", {"example.com/owner": "ml"}),
    "vars": ("vars", {"tier": "one"}),
    "extendedResources": ("extendedResources", {"example.com/slots": "4"}),
    "labelsTemplate": (
        "labelsTemplate",
        "{{range .pci.device}}example.com/{{.class}}=true\n{{end}}",
    ),
    "a label from a feature": ("labels/example.com~1kernel", "@kernel.version.major"),
    "matchAny": ("matchAny", [{"matchFeatures": [KERNEL]}]),
    "another feature": ("matchFeatures/-", KERNEL),
    "another test of the name": (
        "matchFeatures/0/matchExpressions/domain",
        {"op": "NotIn", "value": ["test"]},
    ),
}


def in_every_rule(field):
    where, value = RULE_FIELDS[field]
    ops = [{"op": "add", "path": f"/spec/rules/{n}/{where}", "value": value} for n in range(5)]
    return patch("NodeFeatureRule", ops=ops)


def merged_into(kind, name="*", **spec):
    return patch(kind, name, merge={"spec": spec})


RACK = {"example.com/rack": "a"}
PATCHES = {
    **{field: in_every_rule(field) for field in RULE_FIELDS},
    "a policy's selector": merged_into("SriovNetworkNodePolicy", nodeSelector=RACK),
    "a policy's field": merged_into("SriovNetworkNodePolicy", excludeTopology=True),
    "a driver's selector": merged_into("NVIDIADriver", "pool-*", nodeSelector=RACK),
    "an operand": merged_into("ClusterPolicy", sandboxWorkloads={"enabled": False}),
    "the NIC policy": merged_into(
        "NicClusterPolicy", deploymentTolerations=[{"operator": "Exists"}]
    ),
    "a pod's selector": merged_into("Deployment", template={"spec": {"nodeSelector": RACK}}),
    "the engine's own edits": merged_into(
        "Application", "c-gpu-policy", source={"kustomize": {"commonLabels": {"a": "b"}}}
    ),
}
BASE = (*SITE, "driver: {perPool: true}\npools: {cut: {driver: {}}}")
# No two set the same key.
EDITS = {
    "layout": "pools: {cut: {mig: [{profiles: {3g.40gb: 2}}]}}",
    "MIG on": MIG_ON,
    "shares": "pools: {sliced: {sharing: {replicas: 8}}}",
    "VFs": MORE_VFS,
    "a fabric node": "pools: {dgx: {nodes: 'dgx-[1-3]'}}",
    "a node leaves": "pools: {cut: {nodes: cut-1}}",
    "the cluster's driver": "driver: {version: 580.95.05}",
    "a pool's driver": "pools: {cut: {driver: {kernelModule: proprietary}}}",
    "a first driver": "pools: {mps: {driver: {version: 580.126.20}}}",
    "precompiled": "driver: {precompiled: true}",
    "NIC driver": "nicDriver: {version: doca3.3.0-26.01-1.0.0.0-0}",
    "operator": "operators: {gpu: {version: v26.7.1}}",
    "toolkit": "distribution: rke2",
    "subnets": "fabrics: {ib: {subnets: '10.1.[0-1].0/24'}}",
    "rerun": "workloads: {train: {run: again}}",
    "removal": "workloads: {serve: null}",
    "a label": "pools: {other-cut: {labels: {example.com/row: b}}}",
}


def milder(plan, than):
    """The nodes for which `than` tells of something worse, or quicker, than `plan` does."""

    def worst(changes, node):
        named = [c for c in changes if node in (None, *c["nodes"]) or ALL_GPUS in c["unnamedNodes"]]
        impacts = (IMPACTS.index(each["impact"]) for each in named)
        paces = (PACES.index(each["pace"]) for each in named if each["pace"])
        return max(impacts, default=0), max(paces, default=-1)

    nodes = {node for change in than["changes"] for node in change["nodes"]}
    return [
        node
        for node in (None, *sorted(nodes))
        if any(
            a < b for a, b in zip(*(worst(p["changes"], node) for p in (plan, than)), strict=True)
        )
    ]


@pytest.fixture(scope="module")
def plans(tmp_path_factory):
    """Gives the plan of some edits, on a base with the given patch."""
    histories, known = {}, {}

    def plan(*edits, standing=None):
        base = (*BASE, PATCHES.get(standing, {}))
        if standing not in histories:
            histories[standing] = History(tmp_path_factory.mktemp("repo")).cluster(*base).commit()
        if (standing, edits) not in known:
            history = histories[standing].cluster(*base, *(EDITS[name] for name in edits))
            known[standing, edits] = history.plan()
        return known[standing, edits]

    return plan


def test_the_comparison_notices_a_milder_plan(plans):
    assert milder(plans("shares"), than=plans("layout")) == [None, *CUT]
    assert milder(plans("the cluster's driver"), than=plans("precompiled")) == [None, *EVERY_NODE]


@pytest.mark.parametrize("standing", PATCHES)
def test_a_patch_on_both_sides_never_makes_an_edit_milder(plans, standing):
    for edit in ["layout", *random.Random(standing).sample(sorted(EDITS), 8)]:
        assert milder(plans(edit, standing=standing), than=plans(edit)) == [], edit


def test_two_edits_together_are_never_milder_than_either(plans):
    for pair in random.Random(1).sample(list(combinations(EDITS, 2)), 80):
        for edit in pair:
            assert milder(plans(*pair), than=plans(edit)) == [], (pair, edit)


@pytest.mark.parametrize("field", RULE_FIELDS)
def test_a_layout_under_a_patched_rule_fails_the_gate(history, field):
    history.cluster(*SITE, in_every_rule(field)).commit()
    history.cluster(*SITE, in_every_rule(field), EDITS["layout"])
    assert history.plan().nodes("drain") == CUT
    history.run("plan", "--base", "HEAD", "--fail-on", "restart", status=1)


@pytest.mark.parametrize("site", ["argocd", "openshift"])
@pytest.mark.parametrize("field", [field for field in RULE_FIELDS if field != "taints"])
def test_adding_such_a_patch_is_unknown_and_removes_nothing(edited, site, field):
    plan = edited(SITES[site], in_every_rule(field))
    assert plan.reach() == {"unknown": EVERY_NODE}
    assert plan["capacity"] == []


@pytest.mark.parametrize("standing", ["matchAny", "a driver's selector"])
def test_a_pool_that_may_not_get_its_own_driver_may_get_the_clusters(edited, standing):
    pinned = (*BASE, "pools: {cut: {driver: {version: 580.126.20}}}", PATCHES[standing])
    plan = edited(pinned, EDITS["the cluster's driver"])
    assert plan.reach() == {"drain": [n for n in EVERY_NODE if n not in CUT], "unknown": CUT}


def test_a_node_that_joins_an_annotating_rule_is_unknown(plans):
    assert plans("a fabric node", standing="annotations").nodes("unknown") == ["dgx-3"]
    assert plans("VFs", standing="annotations").reach() == {"reboot": DGX, "restart": DGX}
