"""What Argo CD and Flux have in common here: names, paths and which objects outlive Git."""

import posixpath

from gpufleet.extension.built import Component
from gpufleet.kube.objects import Object
from gpufleet.model.cluster import Cluster

SYNC = "sync"
BOOTSTRAP = "bootstrap"
# The objects of those two components.
Delivery = tuple[list[Object], list[Object]]


def engine_namespace(cluster: Cluster) -> str | None:
    gitops = cluster.spec.gitops
    if gitops is None:
        return None
    argocd = "openshift-gitops" if cluster.is_openshift and not gitops.hub else "argocd"
    return gitops.namespace or ("flux-system" if gitops.engine == "flux" else argocd)


def root_name(cluster: Cluster) -> str:
    return f"gpufleet-{cluster.name}"


def unit_name(cluster: Cluster, component: Component) -> str:
    """The name of a component's Application or Kustomization."""
    return f"{cluster.name}-{component.name}"


def repository_path(cluster: Cluster, folder: str) -> str:
    assert cluster.spec.gitops
    return posixpath.normpath(f"{cluster.spec.gitops.path}/{cluster.name}/{folder}")


def annotate(obj: Object, annotations: dict[str, str]) -> None:
    """Adds annotations. A value that the object already has stands."""
    metadata = obj["metadata"]
    metadata["annotations"] = annotations | metadata.get("annotations", {})
