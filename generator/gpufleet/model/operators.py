"""Which operators a spec needs, where they run, and who installs them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from gpufleet.catalog.stacks import Chart, ChartImage, GitPath, Package, stacks
from gpufleet.kube.objects import Object
from gpufleet.model.cluster import Cluster, Operator
from gpufleet.spec import types

if TYPE_CHECKING:
    from gpufleet.extension.descriptors import Features


class Olm(NamedTuple):
    source: Package


class Helm(NamedTuple):
    source: Chart
    # The spec's own values are merged over these.
    values: Callable[[Cluster], dict[str, Any]]
    # False for a chart whose DaemonSet would let one sick node fail the release.
    wait: bool
    # True for a chart whose delete hook takes running things with it.
    retained: bool
    # Whether the cluster pulls an image that the chart names.
    pulls: Callable[[Cluster, ChartImage], bool]
    # What its namespace must hold before its pods can start.
    namespace_objects: Callable[[Cluster], list[Object]]


class Kustomize(NamedTuple):
    """A folder in upstream's Git repository, which brings its own Namespace."""

    source: GitPath
    # By their names in that folder. Each is tagged with the operator's version.
    images: dict[str, str]
    patches: Callable[[Cluster], list[dict[str, Any]]]


class Subchart(NamedTuple):
    # The key of the operator whose chart installs it.
    parent: str
    # Where it runs, if not in its parent's namespace.
    namespace: str | None


Install = Olm | Helm | Kustomize | Subchart


def resolve_operators(spec: types.Spec, features: Features) -> dict[str, Operator]:
    if spec.stack is None:
        return {}
    operators: dict[str, Operator] = {}
    for key, each in features.operators.items():
        if not each.needed(spec):
            continue
        settings: types.Operator = getattr(spec.operators, key)
        install, installed = each.install(spec, stacks()[spec.stack]), settings.manage == "all"
        if install is None:
            continue
        if isinstance(install, Subchart):
            parent = operators[install.parent]
            namespace = install.namespace or parent.namespace
            installed = installed and parent.installed
        else:
            namespace = install.source.namespace
        configured = settings.manage != "none"
        operators[key] = Operator(
            key, settings.namespace or namespace, installed, configured, install
        )
    return operators


def vf_prefix(spec: types.Spec) -> str:
    """The prefix of SR-IOV resources: NVIDIA's chart changes it, and no other install does."""
    if spec.platform == "openshift":
        return "openshift.io"
    default = "openshift.io" if is_sriov_standalone(spec) else "nvidia.com"
    return spec.operators.sriov.resource_prefix or default


def is_sriov_standalone(spec: types.Spec) -> bool:
    """Whether someone else's SR-IOV operator runs beside the network chart that we install."""
    return spec.operators.sriov.manage != "all" and spec.operators.network.manage == "all"
