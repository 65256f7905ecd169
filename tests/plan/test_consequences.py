"""Capacity, workloads that stop fitting, and what stays behind."""

from collections import Counter

import pytest

from tests.plan.sites import DGX, EVERY_NODE, SITE, SITES, patch, spec_patch
from tests.support.repo import KUBE_EXAMPLES, KUBERNETES

ONE_RAIL = """
fabrics: {ib: {subnets: 192.168.0.0/24}}
pools: {dgx: {fabrics: {ib: {interfaces: ib0}}}}
"""


def test_capacity_and_workloads_that_stop_fitting(edited):
    plan = edited(SITE, "pools: {sliced: {sharing: {replicas: 2}}}")
    resource = "nvidia.com/gpu"
    assert plan["capacity"] == [{"pool": "sliced", "resource": resource, "before": 8, "after": 4}]
    assert plan["stopsFitting"] == [
        {"workload": "serve", "pods": 8, "before": 8, "after": 4, "shortOf": resource}
    ]


def test_a_workload_that_waited_before_does_not_stop_fitting(edited):
    plan = edited((*SITE, "workloads: {serve: {replicas: 12}}"), "driver: {version: 580.126.20}")
    assert plan["stopsFitting"] == plan["capacity"] == []


def test_a_patch_counts_in_capacity(edited):
    before = (*SITE, "workloads: {train: {fabric: ib, replicas: 4}}")
    plan = edited(before, spec_patch("SriovNetworkNodePolicy", numVfs=1))
    assert [(row["resource"], row["before"], row["after"]) for row in plan["capacity"]] == [
        ("nvidia.com/ib_0", 16, 2),
        ("nvidia.com/ib_1", 16, 2),
    ]
    assert [(m["workload"], m["before"], m["after"]) for m in plan["stopsFitting"]] == [
        ("train", 4, 2)
    ]


def test_the_objects_give_the_capacity_that_the_specs_give(history):
    plans = history.commit(render=False).examples().plans()
    for name in KUBE_EXAMPLES:
        pools = history.compiled(name).outcome.cluster.pools.values()
        expected = {(p.name, r): n * p.in_service for p in pools for r, n in p.advertised.items()}
        rows = plans[name]["capacity"]
        assert {(row["pool"], row["resource"]): row["after"] for row in rows} == expected
        assert Counter(row["before"] for row in rows).keys() == {0}
    assert plans["dgx-airgap"].nodes("reboot") == [f"dgx-0{n}" for n in (1, 2, 3, 4)]


@pytest.mark.parametrize("site", ["argocd", "flux"])
def test_a_removed_workload_goes_and_its_claim_stays(edited, site):
    plan = edited(SITES[site], "workloads: {serve: null}")
    assert plan.summaries("delete") == [
        "workload serve is removed",
        "Service serve/serve is deleted",
    ]
    assert plan["staysBehind"] == ["Namespace serve", "PersistentVolumeClaim serve/serve-data"]


def test_without_an_engine_nothing_is_pruned(edited):
    plan = edited(SITES["by-hand"], "workloads: {serve: null, train: {run: again}}")
    assert "delete it by hand" in plan.of("delete")[0]["reason"]
    assert {"Deployment serve/serve", "Service serve/serve"} < set(plan["staysBehind"])
    assert any(name.startswith("Job train/train-") for name in plan["staysBehind"])


@pytest.mark.parametrize("site", ["argocd", "flux", "openshift"])
def test_a_removed_fabric_leaves_its_vfs_and_driver(edited, site):
    plan = edited(SITES[site], "{fabrics: null, pools: {dgx: {fabrics: null}}}")
    assert plan.reach() == {}
    kinds = {entry.split()[0] for entry in plan["staysBehind"]}
    assert {"SriovNetworkNodePolicy", "SriovIBNetwork", "NicClusterPolicy"} <= kinds


def test_a_removed_rail_loses_its_network_and_keeps_its_policy(edited):
    plan = edited(SITE, ONE_RAIL)
    assert plan.reach() == {"delete": DGX}
    assert plan["staysBehind"] == ["SriovNetworkNodePolicy nvidia-network-operator/dgx-ib1"]


def test_a_policy_that_was_not_retained_is_pruned(edited):
    bare = patch("SriovNetworkNodePolicy", ops=[{"op": "remove", "path": "/metadata/annotations"}])
    plan = edited((*SITE, bare), ONE_RAIL)
    assert plan.summaries("drain") == ["pool dgx: 8 to 0 VFs on ib1"]
    assert plan["staysBehind"] == []


def test_a_node_that_leaves_keeps_its_mig_instances(edited):
    plan = edited(SITE, "pools: {cut: {nodes: cut-1}}")
    assert plan.reach() == {}
    assert plan["staysBehind"] == ["The MIG instances on cut-2: label them all-disabled to undo."]


def test_a_removed_cluster(history):
    history.cluster(*SITE).cluster(*SITE, name="d").commit()
    (history.root / "clusters/c.yaml").unlink()
    for arguments in (("--base", "HEAD"), ("c", "--base", "HEAD")):
        plan = history.plans(*arguments)["c"]
        assert plan["changes"][0]["summary"] == "the cluster is removed"
        assert plan.reach() == {"delete": EVERY_NODE}
        assert "ClusterPolicy cluster-policy" in plan["staysBehind"]
        assert {row["after"] for row in plan["capacity"]} == {0}
    assert history.plan("d")["changes"] == []


def test_less_memory_in_a_pool_makes_pods_wait(history):
    load = "workloads: {w: {type: deployment, image: a, replicas: 4, memory: 32Gi}}"
    history.cluster(KUBERNETES, load, "pools: {p: {memory: 64Gi}}").commit()
    (misfit,) = history.edit("clusters/c.yaml", "64Gi", "48Gi").plan()["stopsFitting"]
    assert (misfit["before"], misfit["after"], misfit["shortOf"]) == (4, 2, "memory")
