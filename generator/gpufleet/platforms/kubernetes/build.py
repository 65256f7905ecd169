"""Builds a cluster's objects: components, users' own objects, the engine, patches, the mirror."""

from __future__ import annotations

from gpufleet.extension.built import Built, Component, Origin
from gpufleet.features.gpu.build.drivers import mounted_parameter_maps
from gpufleet.features.gpu.build.policy import gpu_policy
from gpufleet.features.network.build.fabrics import fabrics
from gpufleet.features.network.build.nic_policy import nic_policy
from gpufleet.features.network.build.sriov import sriov_config
from gpufleet.features.nfd.build import nfd
from gpufleet.model.cluster import Cluster
from gpufleet.platforms.kubernetes import argocd, flux, health_checks, hub_member, imageset
from gpufleet.platforms.kubernetes.by_hand import source_files
from gpufleet.platforms.kubernetes.demands import demands, quotas
from gpufleet.platforms.kubernetes.engines import RETAINED_KINDS
from gpufleet.platforms.kubernetes.hashes import apply_hashes, mark_hashed
from gpufleet.platforms.kubernetes.manifests import carry
from gpufleet.platforms.kubernetes.mirroring import mirror
from gpufleet.platforms.kubernetes.namespaces import namespaces
from gpufleet.platforms.kubernetes.operators import operator_installs
from gpufleet.platforms.kubernetes.patches import apply_patches
from gpufleet.platforms.kubernetes.readme import readme
from gpufleet.platforms.kubernetes.workloads import workloads
from gpufleet.spec.repository import Repository


def components(cluster: Cluster) -> list[Component]:
    """Every component that the spec itself gives, in sync order."""
    installs = operator_installs(cluster)
    nfd_first = [component for component in installs if component.name == "nfd-operator"]
    everything = [
        namespaces(cluster),
        *nfd_first,
        *nfd(cluster),
        *installs[len(nfd_first) :],
        *sriov_config(cluster),
        *nic_policy(cluster),
        *fabrics(cluster),
        *gpu_policy(cluster),
        *workloads(cluster),
    ]
    return [component for component in everything if component.objects or component.source]


def build(cluster: Cluster, repository: Repository) -> Built:
    built = Built(components(cluster))
    _note_origins(built)
    mark_hashed(built)
    carry(cluster, repository, built)
    _deliver(cluster, built)
    apply_patches(cluster, built)
    hub_member.guard(cluster, built)
    mirror(cluster, built)
    apply_hashes(built)
    _retain_parameter_maps(cluster, built)
    built.demands, built.quotas = demands(cluster, built), quotas(built)
    if cluster.spec.gitops is None:
        built.files |= source_files(built.components)
    if cluster.spec.airgap and cluster.is_openshift:
        built.files[imageset.FILE] = imageset.image_set(cluster, built)
    built.files["README.md"] = readme(cluster, built)
    return built


def _note_origins(built: Built) -> None:
    for component in built.components:
        origin = Origin(component.path)
        for obj in component.objects:
            built.origins.setdefault(id(obj), origin)


def _deliver(cluster: Cluster, built: Built) -> None:
    gitops = cluster.spec.gitops
    if gitops is None:
        return
    engine = flux if gitops.engine == "flux" else argocd
    built.components += engine.deliver(cluster, gitops, built.components)
    _note_origins(built)
    for obj in built.objects(*RETAINED_KINDS):
        engine.retain(obj)
    if engine is argocd and not gitops.hub:
        built.files[health_checks.FILE] = health_checks.health_checks(
            openshift=cluster.is_openshift
        )


def _retain_parameter_maps(cluster: Cluster, built: Built) -> None:
    """A driver that stays, or whose pods wait for their turn, still mounts its old map.

    This follows the hashes, since a map with another name would load every driver again.
    """
    if gitops := cluster.spec.gitops:
        for obj in mounted_parameter_maps(built):
            (flux if gitops.engine == "flux" else argocd).retain(obj)
