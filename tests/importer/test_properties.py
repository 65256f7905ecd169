"""On seeded clusters, a first sync of the imported spec drains nothing, and nothing is lost."""

import json
import random

import pytest

from gpufleet.dumps.gpus import node_probe
from gpufleet.kube.objects import identity
from gpufleet.model.membership import Membership
from tests.importer.sites import run_import
from tests.importer.test_round_trip import as_a_stranger_wrote
from tests.support.nodes import predicted_nodes
from tests.support.random_specs import random_spec
from tests.support.repo import OPENSHIFT, Repo, spec

SETTINGS = [
    "driver: {version: 580.126.20}",
    "driver: {perPool: true}",
    "driver: {parameters: {NVreg_EnableGpuFirmware: '0'}}",
    "toolkit: {isolation: false}",
    "gitops: {engine: argocd, repo: 'https://git.example.com/c.git'}",
    "gitops: {engine: flux, repo: 'https://git.example.com/c.git'}",
    "pullSecrets: [ngc]",
    spec(OPENSHIFT, {"pools": None}),
]


def running_site(seed, folder):
    """What real kustomize builds of a seeded spec, and its nodes, as time may have left them."""
    rng, source = random.Random(seed), Repo(folder)
    data = random_spec(seed)
    source.cluster(data, *rng.sample(SETTINGS, 3))
    if any(finding["severity"] == "error" for finding in source.findings()):
        source.cluster(source.compiled().source.data, {"workloads": None})
    objects, nodes = list(source.kustomized()), predicted_nodes(source.compiled())
    if rng.random() < 0.5:
        objects, nodes = as_a_stranger_wrote(objects, nodes)
    if rng.random() < 0.4:
        # A node group that is empty just now.
        group = nodes[0]["metadata"]["name"].partition("-")[0]
        nodes = [node for node in nodes if not node["metadata"]["name"].startswith(group)]
    elif rng.random() < 0.5:
        nodes.pop()
    for node in rng.sample(nodes, rng.randint(0, len(nodes))):
        node["status"]["capacity"]["nvidia.com/mig-4g.24gb"] = "1"
    return objects, nodes


def harmful_changes(repo):
    plan = repo.run("plan", "c", "--live", repo.root / "input", "--format", "json").stdout
    changes = json.loads(plan)["clusters"]["c"]["changes"]
    return [change for change in changes if change["impact"] not in ("none", "restart")]


def lost_objects(repo, objects, notes):
    """Those that neither the new tree holds, nor the notes name, nor a key of the spec replaces."""
    built = repo.objects()
    kept = set(map(identity, built))
    policies = json.dumps([obj for obj in objects if obj["apiVersion"].startswith("nvidia.com/")])

    def is_replaced(obj):
        # The operator's maps get new hashes, and a chart's source goes with its release.
        is_config = obj["kind"] == "ConfigMap" and obj["metadata"]["name"] in policies
        is_install = obj["kind"] in ("HelmRelease", "HelmRepository", "OCIRepository")
        return (is_config and built.of("ConfigMap")) or (is_install and "elease" in notes)

    return [
        identity(obj)
        for obj in objects
        if identity(obj) not in kept
        and obj["metadata"]["name"] not in notes
        and not is_replaced(obj)
    ]


@pytest.mark.parametrize("seed", range(16))
def test_importing_a_running_cluster_changes_and_loses_nothing(repo, tmp_path, seed):
    objects, nodes = running_site(seed, tmp_path / "source")
    result = run_import(repo, objects, nodes)
    assert harmful_changes(repo) == []
    assert lost_objects(repo, objects, result.notes) == []
    pools = repo.compiled().outcome.cluster.pools.values()
    membership = Membership(pools)
    assert all(membership.pool_of(node_probe(n, pools), n["metadata"]["labels"]) for n in nodes)


def test_control_both_checks_can_fail(repo, tmp_path):
    objects, nodes = running_site(0, tmp_path / "source")
    result = run_import(repo, objects, nodes)
    assert lost_objects(repo, objects, notes="") != []
    repo.cluster(result.spec, "driver: {version: 580.173.02}")
    assert {change["impact"] for change in harmful_changes(repo)} == {"drain"}
