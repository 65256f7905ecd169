"""A cluster that a central Argo CD syncs: what its objects and its file list say about that."""

import posixpath

from gpufleet.extension.built import Built
from gpufleet.kube.objects import dig_map, dig_maps
from gpufleet.model.cluster import Cluster
from gpufleet.platforms.kubernetes.engines import engine_namespace
from gpufleet.yamltext import dump

LABEL = "gpufleet.io/cluster"
# The keys of `gitops` that the hub's one root depends on.
SHARED_KEYS = ("repo", "revision", "path", "namespace")
OBJECTS = "hub.objects"


def guard(cluster: Cluster, built: Built) -> None:
    """Makes the cluster's root fail to build once the cluster has left the hub.

    Without `hub`, the same `sync/` names the local cluster as its destination. A root that is
    still on the hub would then install everything on the hub's own cluster.
    """
    if not (cluster.spec.gitops and cluster.spec.gitops.hub):
        return
    sync, bootstrap = built.components[-2:]
    for obj in sync.objects:
        obj["metadata"].setdefault("labels", {})[LABEL] = cluster.name
    path = f"/metadata/labels/{LABEL.replace('/', '~1')}"
    test = dump([{"op": "test", "path": path, "value": cluster.name}])
    for root in bootstrap.objects:
        source = dig_map(root, "spec", "source")
        options = dig_map(source, "kustomize")
        patch = {"target": {"kind": "Application"}, "patch": test}
        source["kustomize"] = options | {"patches": [*dig_maps(options, "patches"), patch]}


def membership(cluster: Cluster, built: Built) -> dict[str, str]:
    """Goes into the file list, so that rendering other clusters keeps this one in the hub."""
    gitops = cluster.spec.gitops
    if gitops is None or not gitops.hub:
        return {}
    sync, bootstrap = built.components[-2:]
    names = [f"{obj['kind']}/{obj['metadata']['name']}" for obj in sync.objects + bootstrap.objects]
    return {
        "hub.repo": gitops.repo or "",
        "hub.revision": gitops.revision,
        "hub.path": posixpath.normpath(gitops.path),
        "hub.namespace": engine_namespace(cluster) or "",
        OBJECTS: " ".join(names),
    }
