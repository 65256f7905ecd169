"""Importing what a spec renders gives the same resources, and a first sync that harms nothing."""

import json

import pytest

from gpufleet.dumps.gpus import node_resources
from gpufleet.dumps.reading import parse_objects
from gpufleet.kube.objects import copy, dig_map
from gpufleet.model.cluster import EFA_RESOURCE
from tests.importer.sites import run_import
from tests.support.control_plane import as_stream
from tests.support.nodes import predicted_nodes
from tests.support.repo import KUBE_EXAMPLES, KUBERNETES, OPENSHIFT, Repo

NAMES = {"inference": ["l40s-x7", "l40s-k2", "l40s-q9"]}
# What the examples do not use.
MORE = {
    "shared": (
        KUBERNETES,
        """
        distribution: rke2
        pullSecrets: [ngc]
        proxy: {https: "http://proxy.example.com:3128", noProxy: .svc}
        driver: {parameters: {NVreg_EnableGpuFirmware: "0"}, upgrade: {drain: force}}
        fabrics: {ib: {link: infiniband, mode: shared, subnets: "10.1.[0-1].0/24", maxPods: 10}}
        pools: {p: {fabrics: {ib: {interfaces: "ib[0-1]"}}, labels: {team: a}}}
        """,
    ),
    "routed": (
        OPENSHIFT,
        """
        driver: {perPool: true, version: 580.126.20}
        fabrics:
          roce: {link: ethernet, subnets: "10.1.[0-1].0/24", gateways: "10.1.[0-1].1", vlan: 7,
                 routes: 10.0.0.0/8, sourceRouting: true, maxUnavailable: 2, exclude: 10.1.0.240/28}
        pools:
          p: {driver: {kernelModule: open}, fabrics: {roce: {interfaces: "ens[1-2]"}}}
          q: {nodeCount: 2, gpu: a30, gpusPerNode: 2, mig: [{profiles: {2g.12gb: 2}}],
              migReboot: true, fabrics: {roce: {pciAddresses: "0000:17:00.[0-1]", vfs: 2}}}
        """,
    ),
}
SITES = [*KUBE_EXAMPLES, *MORE]


@pytest.fixture(scope="module", params=SITES)
def site(request, tmp_path_factory):
    """The objects that real kustomize builds, and the nodes."""
    name, source = request.param, Repo(tmp_path_factory.mktemp("site"))
    source.cluster(*MORE[name], name=name) if name in MORE else source.examples(name)
    return source.kustomized(name), predicted_nodes(source.compiled(name), NAMES)


def resources_by_node(nodes):
    """EFA comes back as an `existing` fabric, whose devices gpufleet does not count."""
    return {node["metadata"]["name"]: node_resources(node) | {EFA_RESOURCE: None} for node in nodes}


def assert_round_trip(repo, objects, nodes):
    result = run_import(repo, list(objects), nodes)
    compiled = repo.compiled()
    names = {
        pool.name: [
            n["metadata"]["name"]
            for n in nodes
            if n["metadata"]["name"].startswith(("l40s-", "q-"))
        ]
        for pool in compiled.outcome.cluster.pools.values()
        if not pool.nodes
    }
    after = predicted_nodes(compiled, names)
    assert resources_by_node(after) == resources_by_node(nodes)
    policies = [
        obj["metadata"]["name"] for obj in objects if obj["kind"] == "SriovNetworkNodePolicy"
    ]
    assert sorted(repo.objects().names("SriovNetworkNodePolicy")) == sorted(policies)
    plan = repo.run("plan", "c", "--live", repo.root / "input", "--format", "json").stdout
    changes = json.loads(plan)["clusters"].get("c", {"changes": []})["changes"]
    assert [c for c in changes if c["impact"] not in ("none", "restart")] == []
    return result


def test_rendered_objects_come_back(repo, site):
    result = assert_round_trip(repo, *site)
    assert "Guessed" not in result.notes or EFA_RESOURCE in result.notes
    assert len(result.spec.get("patches", ())) <= 1


def as_a_stranger_wrote(objects, nodes):
    """With other names, and without gpufleet's labels and its NodeFeatureRule."""
    objects = [copy(obj) for obj in objects if obj["kind"] != "NodeFeatureRule"]
    # The operators serve these under one name only, and a Namespace's name is its objects'.
    fixed = ("NicClusterPolicy", "SriovOperatorConfig", "Namespace")
    renamed = {}
    for obj in objects:
        if obj["kind"] not in fixed:
            old = obj["metadata"]["name"]
            obj["metadata"]["name"] = renamed[old] = f"x-{old[:40].rstrip('-')}-old"
    for obj in objects:
        spec = dig_map(obj, "spec")
        references = [dig_map(spec, key, "config") for key in ("devicePlugin", "migManager")]
        references += [dig_map(spec, "driver", "kernelModuleConfig"), dig_map(spec, "chartRef")]
        references += [dig_map(spec, "kernelModuleConfig")]
        for reference in [*references, dig_map(spec, "chart", "spec", "sourceRef")]:
            if reference.get("name") in renamed:
                reference["name"] = renamed[reference["name"]]
        if "poolName" in spec.get("ipam", ""):
            ipam = json.loads(spec["ipam"])
            spec["ipam"] = json.dumps(ipam | {"poolName": renamed[ipam["poolName"]]}, indent=1)
    return json.loads(
        json.dumps([objects, nodes])
        .replace("gpufleet.io/", "example.com/")
        .replace("gpufleet-default", "fallback")
    )


def with_server_defaults(plane, objects):
    """Through the real API server, without keeping anything."""
    moved = [copy(obj) for obj in objects]
    for obj in moved:
        obj["metadata"].pop("namespace", None)
    output = plane.kubectl(
        "create", "--dry-run=server", "-f-", "-ojson", stdin=as_stream(moved)
    ).stdout
    served = [dumped.obj for dumped in parse_objects(output.encode(), "kubectl")]
    for before, after in zip(objects, served, strict=True):
        after["metadata"].pop("namespace", None)
        after["metadata"] |= before["metadata"]
    return served


def test_renamed_objects_with_server_defaults_come_back(repo, site, control_plane):
    objects, nodes = as_a_stranger_wrote(*site)
    # Other tests may have created these, and the server would then refuse them.
    kept = [
        obj for obj in objects if obj["kind"] not in ("Namespace", "ClusterRoleBinding", "Service")
    ]
    assert_round_trip(repo, with_server_defaults(control_plane, kept), nodes)
