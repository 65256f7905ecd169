"""Stacks: sets of operator and image versions, named after their GPU Operator line.

A released stack never changes its versions or defaults, so upgrading gpufleet moves no cluster.
"""

from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

# The oldest and the newest version, both included.
VersionSpan = tuple[str, str]
# OpenShift 4.20 carries Kubernetes 1.33.
OPENSHIFT_LAG = 13


class Package(Struct, frozen=True):
    """An operator in an OLM catalog."""

    name: str
    catalog: str
    channel: str
    namespace: str
    openshift: VersionSpan | None = None
    # What precedes the version in the names of its ClusterServiceVersions. NFD's have no `v`
    # (openshift/cluster-nfd-operator manifests/art.yaml).
    version_prefix: str = "v"
    # True for one that can only watch every namespace.
    all_namespaces: bool = False


class ChartImage(Struct, frozen=True):
    """An image that a chart names unless its values say otherwise."""

    # Its dotted path in the values.
    at: str
    # `{version}` stands for the chart's version, without its `v`.
    image: str
    # The keys at that path: repository and tag, or repository, name and tag. None for one string.
    fields: tuple[str, ...] = ()
    # The value that turns its part of the chart on, and the chart's default for that value.
    switch: str | None = None
    on: bool = True


class Chart(Struct, frozen=True):
    name: str
    repo: str
    version: str
    namespace: str
    images: list[ChartImage]
    # False where another operator of the stack brings the same CRDs, and two owners would fight.
    owns_crds: bool = True


class GitPath(Struct, frozen=True):
    repo: str
    version: str
    path: str
    namespace: str


class Defaults(Struct, frozen=True, forbid_unknown_fields=True):
    """What a stack renders unasked. These values are those of the first stacks."""

    # The NicClusterPolicy selects one constant label, so that no pool's edit reaches the others.
    fabric_label: bool = False
    # The default of `driver.perPool`.
    per_pool_drivers: bool = False
    # A pool's own driver selects a label that a canary can replace on some nodes.
    driver_label: bool = False
    # NFD may taint nodes from the start, so that the first taint restarts no pod of NFD's.
    nfd_taints: bool = False
    # A Service's variables can take the place of a program's own, as VLLM_PORT does.
    service_links: bool = True
    service_labels: bool = False
    ready_on_port: bool = False
    shm_for_all: bool = False
    nccl_on_fabric: bool = False
    # The folders, taints and switches of catalog/distributions.py apply to every distribution.
    from_distribution: bool = False


class Stack(Struct, frozen=True, forbid_unknown_fields=True):
    """One file in data/stacks/, whose stem is the stack's name."""

    # A newer stack has a higher number.
    sequence: int
    platforms: dict[str, VersionSpan]
    per_pool_drivers: bool
    # Whether some edits of the driver's pods restart them without evicting the GPU pods
    # (NVIDIA/gpu-operator internal/predicates/restart_only.go).
    restarts_driver_pods_in_place: bool
    # Whether the device plugin lets a pod have several MPS shares, if its config allows that.
    allows_multiple_mps_shares: bool
    # Whether the ClusterPolicy has `operator.metrics.serviceMonitor`, and the exporter has the
    # label `hostname` and the DCGM_EXP_*_TOTAL series.
    has_newer_monitoring: bool
    # The tag suffixes that NVIDIA builds the GPU driver's image for.
    driver_os: list[str]
    # The operator drops the minor version from a suffix that starts with one of these
    # (NVIDIA/gpu-operator controllers/state_manager.go, getGPUNodeOSInfo).
    major_only_os: list[str]
    # These three are by the operator's key.
    packages: dict[str, Package]
    charts: dict[str, Chart]
    git: dict[str, GitPath]
    images: dict[str, str]
    # Upstream's files that hold for this stack alone, in the format of data/upstream.yaml.
    files: list[dict[str, Any]]
    defaults: Defaults = Defaults()

    def image_parts(self, key: str) -> dict[str, str]:
        """An image as the three fields that NVIDIA's policies take."""
        name, _, version = self.images[key].rpartition(":")
        return image_fields(name, version)


def kubernetes_minor(version: tuple[int, ...]) -> int | None:
    """N of the Kubernetes 1.N in a version of Kubernetes or OpenShift, if that is known."""
    return {1: version[1], 4: version[1] + OPENSHIFT_LAG}.get(version[0])


def openshift_os(version: tuple[int, ...]) -> str:
    """The id and version that OpenShift's nodes give as their OS.

    From NVIDIA/cloud-native-docs openshift/steps-overview.rst.
    """
    if version < (4, 19):
        return f"rhcos{version[0]}.{version[1]}"
    return "rhel9.6" if version < (4, 22) else "rhel9.8"


def image_fields(name: str, version: str) -> dict[str, str]:
    repository, _, image = name.rpartition("/")
    return {"repository": repository, "image": image, "version": version}


@cache
def stacks() -> dict[str, Stack]:
    """Newest first."""
    files = (Path(__file__).parent / "data" / "stacks").glob("*.json")
    found = {file.stem: msgspec.json.decode(file.read_bytes(), type=Stack) for file in files}
    return dict(sorted(found.items(), key=lambda item: -item[1].sequence))
