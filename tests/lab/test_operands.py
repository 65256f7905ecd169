"""Edits of sharing, MIG and workloads, in order, on a cluster that a hub's Argo CD syncs."""

import pytest

from tests.lab.rig.api import name_of
from tests.lab.rig.argocd import APPLICATIONS
from tests.lab.rig.kubelet import DRIVER
from tests.lab.rig.lab import running_lab
from tests.lab.sites import CUT, EVERY_NODE, IMAGE, MPS, MPS_DAEMON, PLUGIN, site
from tests.plan.sites import spec_patch

MIG_MANAGER = "nvidia-mig-manager"
JOB = {"type": "job", "pool": "cut", "profile": "1g.6gb", "image": f"{IMAGE}:1", "replicas": 2}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    layers = (*site("argocd"), {"gitops": {"hub": True}, "workloads": {"train": JOB}})
    with running_lab(tmp_path_factory.mktemp("lab"), *layers) as lab:
        lab.engine.register("c", lab.plane)
        yield lab.bootstrap("_hub")


def test_applications_stay_on_the_hub_and_all_else_reaches_the_cluster(lab):
    assert lab.api.list(APPLICATIONS) == []
    assert lab.engine_api.list("apps/v1/deployments") == []
    assert sorted(run.node for run in lab.kubelet.running(PLUGIN)) == EVERY_NODE


# The edit, and where pods of a family must be seen to stop. The plan must cover whatever stops.
EDITS = {
    "a job": ("workloads: {train: {run: again}}", {"train-": None}),
    "a Deployment's pods": ("workloads: {serve: {env: {A: b}}}", {"serve": MPS}),
    "fewer pods": ("workloads: {serve: {replicas: 1}}", {"serve": MPS}),
    "more pods": ("workloads: {serve: {replicas: 4}}", {"": []}),
    "another pool's sharing": (
        "pools: {cut: {sharing: {mode: time-slicing, replicas: 2}}}",
        {PLUGIN: EVERY_NODE, MPS_DAEMON: MPS, DRIVER: []},
    ),
    "the MIG strategy": ("pools: {cut: {migStrategy: single}}", {PLUGIN: EVERY_NODE}),
    "a MIG layout": (
        "pools: {cut: {mig: [{profiles: {1g.6gb: 2}}]}}",
        {MIG_MANAGER: CUT, DRIVER: []},
    ),
    "migReboot": ("pools: {cut: {migReboot: true}}", {MIG_MANAGER: CUT, PLUGIN: []}),
    "the distribution": ("distribution: rke2", {"nvidia-container-toolkit": EVERY_NODE}),
    "an operand goes": (
        spec_patch("ClusterPolicy", dcgmExporter={"enabled": False}),
        {"nvidia-dcgm-exporter": EVERY_NODE},
    ),
    "NFD's workers": (
        "operators: {nfd: {values: {worker: {resources: {requests: {cpu: 6m}}}}}}",
        {"node-feature-discovery-worker": ["control", *EVERY_NODE], DRIVER: []},
    ),
    "a label": ("pools: {mps: {labels: {example.com/rack: a}}}", {"": []}),
    "a node leaves MPS": ("pools: {mps: {nodes: mps-1}}", {MPS_DAEMON: ["mps-2"]}),
    "a new pool": (
        "pools: {new: {nodes: mps-2, gpu: l40s, gpusPerNode: 1}}",
        {PLUGIN: EVERY_NODE, MPS_DAEMON: ["mps-1"]},
    ),
    "the last MIG pool goes": (
        "{pools: {cut: null}, workloads: {train: null}}",
        {MIG_MANAGER: CUT, DRIVER: []},
    ),
    "the hosts bring the driver": ("driver: {preinstalled: true}", {DRIVER: EVERY_NODE}),
}


@pytest.mark.parametrize("case", EDITS)
def test_the_plan_covers_what_stops(lab, case):
    edit, seen = EDITS[case]
    outcome = lab.edit(edit)
    assert outcome.understatements() == []
    for family, nodes in seen.items():
        # None where the scheduler has the choice.
        assert outcome.nodes(family) == nodes or (nodes is None and outcome.nodes(family)), family


def test_a_cluster_that_leaves_the_hub_loses_nothing(lab):
    running = lab.kubelet.running()
    lab.repo.cluster(lab.specs[-1], "workloads: null", name="other")
    (lab.repo.root / "clusters" / "c.yaml").unlink()
    lab.repo.commit()
    lab.engine.notify()
    lab.wait(lambda: {"gpufleet-c"} & set(map(name_of, lab.engine.units())))
    assert lab.kubelet.running() == running
