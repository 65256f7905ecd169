"""Edits that look harmless and are not, and edits that reach fewer nodes than it seems."""

import pytest

from tests.plan.sites import DGX, EVERY_NODE, SITE, SITES, patch, spec_patch

BY_SELECTOR = (*SITE, "pools: {cut: {nodes: null, nodeCount: 2, selector: {rack: a}}}")
BY_PATTERN = "pools: {dgx: {nodes: null, nodePattern: 'dgx-.*', nodeCount: 2}}"
SHARED = "fabrics: {ib: {mode: shared}}\npools: {dgx: {fabrics: {ib: {vfs: null}}}}"


@pytest.mark.parametrize(
    "ports",
    [{"interfaces": "ibp[0-1]"}, {"interfaces": None, "pciAddresses": "0000:[17-18]:00.0"}],
)
def test_a_rail_on_another_port_counts_once_and_warns_of_the_old_policy(edited, ports):
    plan = edited(SITE, {"pools": {"dgx": {"fabrics": {"ib": ports}}}})
    assert plan["capacity"] == []
    assert plan.reach() == {"reboot": DGX, "unknown": DGX}
    assert "dgx-ib[0-1] stays" in plan.of("unknown")[0]["reason"]


def test_leaving_sriov_reaches_the_fabric_alone_and_ends_its_vfs(edited):
    plan = edited(SITE, SHARED)
    assert plan.nodes("delete") == DGX
    rows = {row["resource"]: (row["before"], row["after"]) for row in plan["capacity"]}
    assert rows["nvidia.com/ib_0"] == (16, 0)


@pytest.mark.parametrize("edit", ["pools: {cut: {configName: other}}", "pools: {cut: null}"])
def test_labels_that_no_rule_sets_outlive_their_config(edited, edit):
    plan = edited(BY_SELECTOR, edit)
    assert plan.nodes("unknown") == ["pool cut (nodes labelled rack=a)"]
    assert "relabel the nodes by hand" in plan.summaries("unknown")[0]


def test_mig_that_waits_for_a_label_by_hand_says_so(edited):
    plan = edited(BY_SELECTOR, "pools: {cut: {mig: null}}")
    assert not plan.of("unknown")
    (summary,) = plan.summaries("none")
    assert "relabel the nodes by hand, nvidia.com/mig.config cut to all-disabled" in summary


def test_a_pattern_in_place_of_names_spares_the_named_nodes(edited):
    plan = edited(SITE, BY_PATTERN)
    assert plan.nodes("reboot") == ["pool dgx (nodes that match dgx-.*, if not in it yet)"]


def test_names_in_place_of_a_pattern_spare_the_named_nodes(history):
    plan = history.cluster(*SITE, BY_PATTERN).commit().cluster(*SITE).plan()
    assert plan.reach() == {"drain": ["pool dgx (nodes that match dgx-.*, if no longer in it)"]}


def namespace(key, value):
    edit = patch("Namespace", "gpu-operator", merge={"metadata": {"labels": {key: value}}})
    return edit | {"ignore": {"pod-not-admitted": "a test"}}


@pytest.mark.parametrize(
    ("edit", "nodes"),
    [
        ("operators: {nfd: {values: {master: {config: {denyLabelNs: ['*']}}}}}", EVERY_NODE),
        ("operators: {network: {values: {novel: 1}}}", DGX),
        (namespace("pod-security.kubernetes.io/enforce", "restricted"), []),
        (spec_patch("Service", selector={"track": "canary"}), []),
    ],
)
def test_what_may_break_later_is_unknown(edited, edit, nodes):
    assert edited(SITE, edit).reach() == {"unknown": nodes}


@pytest.mark.parametrize(
    ("site", "operator", "manage", "nodes"),
    [
        ("argocd", "gpu", "config", EVERY_NODE),
        ("by-hand", "nfd", "none", EVERY_NODE),
        ("flux", "network", "config", DGX),
        ("openshift", "sriov", "config", DGX),
    ],
)
def test_taking_an_operator_over_is_not_harmless(edited, site, operator, manage, nodes):
    before = (*SITES[site], {"operators": {operator: {"manage": manage}}})
    plan = edited(before, {"operators": {operator: {"manage": "all"}}})
    assert plan.reach() == {"unknown": nodes}
    assert "over someone else's install" in plan.summaries("unknown")[0]


def test_an_operator_that_a_first_workload_needs_is_harmless(edited):
    plan = edited(SITE, "workloads: {ring: {type: mpi, pool: dgx, workers: 2, fabric: ib}}")
    assert plan.reach() == {}


def test_a_rerun_names_only_the_nodes_of_the_jobs_pool(edited):
    ring = "workloads: {ring: {type: mpi, pool: dgx, workers: 2, fabric: ib}}"
    assert edited((*SITE, ring), "workloads: {ring: {run: again}}").reach() == {"rerun": DGX}


@pytest.mark.parametrize(
    ("site", "kind", "paused"),
    [
        ("flux", "Kustomization", {"suspend": True}),
        ("flux", "Kustomization", {"prune": False}),
        ("argocd", "Application", {"syncPolicy": {"automated": {"enabled": False}}}),
    ],
)
def test_syncing_again_applies_whatever_was_waiting(history, site, kind, paused):
    edit = patch(kind, "c-gpu-policy", merge={"spec": paused})
    assert history.cluster(*SITES[site]).commit().cluster(*SITES[site], edit).plan().reach() == {}
    assert history.commit().cluster(*SITES[site]).plan().reach() == {"unknown": EVERY_NODE}
