"""Builds a cluster's objects: components, users' own objects, the engine, patches, the mirror."""

from gpufleet.extension.built import Built, Component, Origin, TracedObject
from gpufleet.kube.kinds import PRUNED, kinds
from gpufleet.kube.objects import dig
from gpufleet.model.cluster import Cluster
from gpufleet.platforms.kubernetes import argocd, flux, hub_member, imageset
from gpufleet.platforms.kubernetes.by_hand import source_files
from gpufleet.platforms.kubernetes.demands import demands, quotas
from gpufleet.platforms.kubernetes.engines import BOOTSTRAP, SYNC
from gpufleet.platforms.kubernetes.hashes import apply_hashes, mark_hashed, retained_maps
from gpufleet.platforms.kubernetes.image_search import search
from gpufleet.platforms.kubernetes.manifests import carry
from gpufleet.platforms.kubernetes.namespaces import namespaces
from gpufleet.platforms.kubernetes.operators import mirror_catalogs, operator_installs
from gpufleet.platforms.kubernetes.patches import apply_patches
from gpufleet.platforms.kubernetes.readme import readme
from gpufleet.platforms.kubernetes.workloads import workload_component
from gpufleet.spec.repository import Repository


def components(cluster: Cluster) -> list[Component]:
    """Every component that the spec itself gives, in sync order."""
    features = cluster.features
    own = [
        Component(name, each.build(cluster), each.waits_for, path=each.path)
        for name, each in features.components.items()
    ]
    ordered = [namespaces(cluster), *operator_installs(cluster), *own]
    ordered.sort(key=lambda component: features.depths[component.name])
    ordered += [workload_component(cluster, each) for each in cluster.workloads.values()]
    return [each for each in ordered if each.objects or each.source]


def build(cluster: Cluster, repository: Repository) -> Built:
    gitops, airgap = cluster.spec.gitops, cluster.spec.airgap
    engine = flux if gitops and gitops.engine == "flux" else argocd
    built = Built(components(cluster))
    cluster.features.amend("built", cluster, built)
    _trace(built)
    # Before users' objects join ours, since theirs keep their names.
    mark_hashed(cluster, built)
    # Before the engine's objects, since a carried file can add a component.
    carry(cluster, repository, built)
    if gitops:
        # Before the patches, so that a patch can change the engine's objects and annotations too.
        sync, bootstrap = engine.deliver(cluster, gitops, built.components)
        built.components.append(Component(SYNC, sync, path=("gitops",)))
        built.components.append(Component(BOOTSTRAP, bootstrap, path=("gitops",)))
        _trace(built)
        for obj in built.objects(*kinds("retained")):
            if not dig(obj, "metadata", "annotations", PRUNED):
                engine.retain(obj)
    apply_patches(cluster, built)
    cluster.features.amend("patched", cluster, built)
    # After the patches, so that none can take the guard away.
    hub_member.guard(cluster, built)
    # After the patches, so that patched-in and carried images move too.
    if airgap:
        built.mirrored = search(cluster, built, airgap.registry)
        mirror_catalogs(cluster, built)
    built.seal()
    # After every change of content, so that a patched or mirrored job runs again too.
    apply_hashes(cluster, built)
    # After the hashes: the annotation would rename a map, and so load every driver again.
    for obj in retained_maps(cluster, built) if gitops else ():
        engine.retain(obj)
    # The rest only reads the objects, which are now what will run.
    built.demands, built.quotas = demands(cluster, built), quotas(built)
    cluster.features.amend("final", cluster, built)
    if gitops is None:
        built.files |= source_files(built.components)
    elif engine is argocd and not gitops.hub:
        built.files[argocd.HEALTH_CHECKS_FILE] = argocd.health_checks(cluster)
    if airgap and cluster.is_openshift:
        built.files[imageset.FILE] = imageset.image_set(cluster, built)
    built.files["README.md"] = readme(cluster, built)
    return built


def _trace(built: Built) -> None:
    """Gives each object that has no origin yet that of its component."""
    for component in built.components:
        origin = Origin(component.path)
        component.objects = [
            obj if isinstance(obj, TracedObject) else TracedObject(obj, origin)
            for obj in component.objects
        ]
