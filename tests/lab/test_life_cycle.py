"""`mixed-prod` from an empty API server to its removal, under each engine, in order."""

import pytest

from gpufleet.kube.objects import identity
from tests.lab.rig.api import labels_of, name_of
from tests.lab.rig.kubelet import DRIVER, NODES
from tests.lab.rig.lab import running_lab
from tests.lab.rig.machines import CONTROL
from tests.lab.rig.settling import POLICIES, unready_policies
from tests.lab.rig.sriov_daemon import STATES
from tests.lab.sites import MPS_DAEMON, PLUGIN
from tests.support.repo import ROOT

NAME = "mixed-prod"
INFERENCE = ["l40s-a", "l40s-b", "l40s-c"]
EVERYWHERE = {
    *(DRIVER, PLUGIN, "nvidia-container-toolkit-daemonset", "gpu-feature-discovery"),
    *("nvidia-dcgm-exporter", "nvidia-operator-validator"),
}


@pytest.fixture(scope="module", params=["argocd", "flux"])
def lab(request, tmp_path_factory):
    layers = [(ROOT / "clusters" / f"{name}.yaml").read_text() for name in ("_site", NAME)]
    layers.append({"extends": None, "gitops": {"engine": request.param}})
    folder = tmp_path_factory.mktemp("lab")
    with running_lab(folder, *layers, name=NAME, more_nodes={"inference": INFERENCE}) as lab:
        yield lab.bootstrap()


def misplaced(lab, cluster):
    """The nodes whose labels or operands are not those that `cluster` predicts."""
    wrong = set()
    for node in lab.api.list(NODES):
        name = name_of(node)
        pools = [p for p in cluster.pools.values() if name in (p.nodes or INFERENCE)]
        labels, operands = {}, set()
        for pool in pools:
            labels, operands = pool.labels, set(EVERYWHERE)
            operands |= {"nvidia-mig-manager"} if pool.gpu.mig_capable else set()
            operands |= {MPS_DAEMON} if pool.uses_mps else set()
        keys = {key for pool in cluster.pools.values() for key in pool.labels}
        runs = [run for run in lab.kubelet.running() if run.node == name]
        running = {run.family for run in runs if run.pod["metadata"]["namespace"] == "gpu-operator"}
        found = {key: value for key, value in labels_of(node).items() if key in keys}
        if (found, running - {"gpu-operator"}) != (labels, operands):
            wrong.add(name)
    return wrong


def test_every_object_arrives_and_the_policy_becomes_ready(lab):
    objects = lab.repo.objects(NAME)
    assert len(lab.existing(objects)) == len(objects)
    lab.wait(lambda: unready_policies(lab.api))
    # No Network Operator runs, and the job never ends.
    lab.wait_until_healthy(but=[f"{NAME}-nic-policy", f"{NAME}-workload-all-reduce"])


def test_a_field_that_the_server_fills_in_is_no_difference(lab):
    assert "default" not in lab.repo.objects(NAME).one("ClusterPolicy")["spec"]["cdi"]
    assert lab.api.list(POLICIES)[0]["spec"]["cdi"]["default"] is False
    assert lab.out_of_sync() == []


def test_each_node_gets_the_predicted_labels_and_operands(lab):
    assert misplaced(lab, lab.cluster) == set()


def test_a_wrong_prediction_is_noticed(lab, repo):
    other = {"pools": {"inference": {"sharing": None}, "notebooks": {"configName": "other"}}}
    cluster = repo.cluster(lab.specs[-1], other).compiled().outcome.cluster
    assert misplaced(lab, cluster) == {*INFERENCE, "a100-1", "a100-2"}


def test_the_workloads_run_on_their_pools(lab):
    pools = {name_of(n): labels_of(n).get("gpufleet.io/pool") for n in lab.api.list(NODES)}
    job = name_of(lab.repo.objects(NAME).one("MPIJob"))
    expected = {job: ["train"] * 4, "embeddings": ["notebooks"] * 3, "images": ["inference"]}
    lab.wait(lambda: [] if lab.kubelet.running(f"{job}-launcher") else ["the launcher waits"])
    assert {
        each: [pools[r.node] for r in lab.kubelet.running(each)] for each in expected
    } == expected


def test_each_fabric_node_is_told_of_its_vfs_and_each_rail_has_a_network(lab):
    ports = {f"ens{n}np0": (4, 9000, "ETH") for n in range(1, 5)}
    assert lab.sriov.applied == {f"h100-{n}": ports for n in range(1, 9)}
    assert CONTROL not in map(name_of, lab.api.list(STATES))
    networks = lab.api.list("k8s.cni.cncf.io/v1/network-attachment-definitions")
    assert sorted(map(name_of, networks)) == [f"roce-{n}" for n in range(4)]


def test_an_edit_and_its_revert(lab):
    before = lab.repo.objects(NAME)
    for outcome in (
        lab.edit("workloads: {embeddings: {env: {A: b}}, all-reduce: {run: again}}"),
        lab.revert(),
    ):
        assert outcome.understatements() == []
        assert [obj["kind"] for obj in outcome.pruned] == ["MPIJob"]
        assert outcome.pace("embeddings") == "rolling"
        assert len(outcome.nodes("embeddings")) >= 1
    assert lab.repo.objects(NAME) == before


def test_a_removed_workload_goes_and_its_claim_stays(lab):
    outcome = lab.edit("workloads: {images: null}")
    assert outcome.understatements() == []
    assert {"Deployment", "Service"} < {obj["kind"] for obj in outcome.pruned}
    assert sorted(obj["kind"] for obj in outcome.stayed) == ["Namespace", "PersistentVolumeClaim"]

    # The controls: a plan that hides a deletion, or an object that stays, is caught.
    changes = [change for change in outcome.plan["changes"] if "Service" not in change["summary"]]
    assert outcome.understatements(outcome.plan | {"changes": changes})
    assert outcome.understatements(outcome.plan | {"staysBehind": ["Namespace images"]})


def test_a_removed_pool_loses_its_labels_and_keeps_its_driver(lab):
    outcome = lab.edit("pools: {inference: null}")
    assert outcome.understatements() == []
    assert (outcome.nodes(MPS_DAEMON), outcome.nodes(DRIVER)) == (INFERENCE, [])
    labelled = [name_of(n) for n in lab.api.list(NODES) if "gpufleet.io/pool" in labels_of(n)]
    assert set(labelled).isdisjoint(INFERENCE)


def test_removed_operators_go_on_running_and_no_node_loses_its_vfs(lab):
    before = dict(lab.sriov.applied)
    edit = "{workloads: {all-reduce: null}, fabrics: null, pools: {train: {fabrics: null}}}"
    outcome = lab.edit(edit, {"operators": {"mpi": None, "network": None}})
    assert outcome.understatements() == []
    assert {"mpi-operator", "sriov-operator"} <= lab.kubelet.containers.pods.keys()
    assert (lab.sriov.applied, outcome.evicted()) == (before, [])


def test_a_removed_cluster_loses_nothing(lab):
    objects, running = lab.repo.objects(NAME), lab.kubelet.running()
    (lab.repo.root / "clusters" / f"{NAME}.yaml").rename(lab.repo.root / "clusters" / "next.yaml")
    plan = lab.repo.plan(NAME)
    lab.repo.commit()
    lab.engine.notify()
    lab.wait(lambda: lab.engine.still_find_their_folders(lab.revision))
    assert plan["changes"][0]["summary"] == "the cluster is removed"
    assert list(map(identity, lab.existing(objects))) == list(map(identity, objects))
    assert lab.kubelet.running() == running
