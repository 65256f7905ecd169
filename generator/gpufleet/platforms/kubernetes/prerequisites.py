"""What a cluster needs that no manifest of ours can provide, as lines of Markdown."""

from collections.abc import Iterator
from typing import Any

import msgspec

from gpufleet.extension.built import Built
from gpufleet.kube.objects import Object, describe, dig, dig_map, dig_maps
from gpufleet.markdown import code, codes
from gpufleet.model.cluster import Cluster
from gpufleet.platforms.kubernetes.engines import engine_namespace, root_name
from gpufleet.spec.types import GitOps, Served
from gpufleet.spec.types.workloads import Expose

_IS_DEFAULT = "storageclass.kubernetes.io/is-default-class"
# It wins over the field (kubernetes/component-helpers storage/volume/helpers.go).
_LEGACY_CLASS = "volume.beta.kubernetes.io/storage-class"


def prerequisites(cluster: Cluster, built: Built) -> Iterator[str]:
    if cluster.spec.gitops:
        yield from _engine(cluster, cluster.spec.gitops)
    for key, operator in cluster.operators.items():
        if not operator.installed:
            what = "installed" if operator.configured else "installed and configured"
            yield f"The {key} operator, {what} by someone else in {code(operator.namespace)}."
    for feature in cluster.features.all:
        if feature.prerequisites:
            yield from feature.prerequisites(cluster, built)
    for name, users in missing_classes(built).items():
        what = "A default StorageClass" if name is None else f"The StorageClass {code(name)}"
        yield f"{what}, for {codes(map(describe, users))}."
    yield from _named_objects(cluster)
    yield from _workloads(cluster)


def _engine(cluster: Cluster, gitops: GitOps) -> Iterator[str]:
    where = f"in the namespace {code(engine_namespace(cluster))}"
    if gitops.engine == "argocd":
        product = "Argo CD 3.2 (OpenShift GitOps 1.20)" if cluster.is_openshift else "Argo CD 3.2"
        if gitops.hub:
            yield f"This cluster, registered with the hub's Argo CD as {code(cluster.name)}."
        else:
            yield f"{product} or newer {where}, able to read {code(gitops.repo)}."
        is_moved = gitops.namespace not in (None, "openshift-gitops")
        if cluster.is_openshift and is_moved and not gitops.hub:
            yield (
                "That namespace in the GitOps operator's `ARGOCD_CLUSTER_CONFIG_NAMESPACES`, and "
                "an instance of the same name: `bootstrap/` binds that one's controller."
            )
        if gitops.project:
            yield (
                f"The AppProject {code(gitops.project)}, which must allow every source in `sync/`, "
                "every namespace and cluster-scoped kinds."
            )
    elif gitops.source:
        target = f", pointing at {code(gitops.repo)}" if gitops.repo else ""
        yield f"Flux 2.7 or newer, and the GitRepository {code(gitops.source)}{target}, {where}."
    else:
        yield (
            f"Flux 2.7 or newer {where}. For a private repository, set `gitops.source`, or patch "
            f"a `secretRef` into the GitRepository {code(root_name(cluster))}."
        )


def _named_objects(cluster: Cluster) -> Iterator[str]:
    spec, drivers, compilers = cluster.spec, [], []
    for key, operator in cluster.operators.items():
        if compiles_driver := cluster.features.operators[key].compiles_driver:
            drivers.append(operator.namespace)
            if operator.configured and compiles_driver(cluster):
                compilers.append(operator.namespace)
    if spec.pull_secrets:
        names = codes(spec.pull_secrets)
        yield f"The pull secrets {names}, in each operator's and workload's namespace."
    if spec.airgap and spec.airgap.package_repo_config and compilers:
        name = code(spec.airgap.package_repo_config)
        yield f"The ConfigMap {name}, with the package mirror's files, in {codes(compilers)}."
    if spec.proxy and spec.proxy.ca_config_map:
        workloads = cluster.workloads.values()
        downloads = [each.namespace for each in workloads if any(each.type.downloads(each.spec))]
        name = code(spec.proxy.ca_config_map)
        yield f"The ConfigMap {name}, with the proxy's CA, in {codes(drivers + downloads)}."


def _workloads(cluster: Cluster) -> Iterator[str]:
    for workload in cluster.workloads.values():
        spec = workload.spec
        secrets = [value.secret for value in spec.env.values() if not isinstance(value, str)]
        claims = [volume.claim for volume in spec.volumes.values() if volume.claim]
        needs = [f"the Secret {code(name)}" for name in dict.fromkeys(secrets + spec.pull_secrets)]
        needs += [f"the claim {code(name)}" for name in claims]
        if spec.namespace:
            level = ", at the Pod Security level `privileged`" if workload.needs_privilege else ""
            needs.insert(0, f"the namespace {code(spec.namespace)}{level}")
        needs += workload.type.prerequisites(spec)
        if isinstance(spec, Served) and spec.expose:
            needs += _way_in(cluster, spec.expose)
        if needs:
            yield f"For workload {workload.name}: {'; '.join(needs)}."


def _way_in(cluster: Cluster, expose: Expose) -> Iterator[str]:
    if expose.gateway:
        yield f"the Gateway {code(expose.gateway)}, which must allow routes from its namespace"
    elif expose.class_name:
        yield f"the IngressClass {code(expose.class_name)}"
    elif not cluster.is_openshift:
        yield "a default IngressClass"
    if expose.tls:
        yield f"the TLS Secret {code(expose.tls)}"


def missing_classes(built: Built) -> dict[str | None, list[Object]]:
    """The objects whose claims wait for each class. None stands for the default class."""
    carried: set[str | None] = set()
    for obj in built.objects("StorageClass"):
        carried.add(obj["metadata"]["name"])
        if dig(obj, "metadata", "annotations", _IS_DEFAULT) == "true":
            carried.add(None)
    missing: dict[str | None, list[Object]] = {}
    # Few objects hold claims, and a look at their text is much quicker than a walk.
    objects = list(built.objects())
    for obj in filter(_may_claim, objects) if _may_claim(objects) else ():
        for name in dict.fromkeys(_classes(obj)):
            if name not in carried:
                missing.setdefault(name, []).append(obj)
    return missing


def _may_claim(value: Object | list[Object]) -> bool:
    return b"olumeClaim" in msgspec.json.encode(value)


def _classes(obj: Object) -> Iterator[str | None]:
    claims = [obj] if obj["kind"] == "PersistentVolumeClaim" else _templates(obj)
    for claim in claims:
        spec = dig_map(claim, "spec")
        annotations = dig_map(claim, "metadata", "annotations")
        name = annotations.get(_LEGACY_CLASS, spec.get("storageClassName"))
        # An empty class or a volume's name asks for a volume that exists, not for a new one.
        if spec and name != "" and not spec.get("volumeName"):
            yield None if name is None else str(name)


def _templates(obj: Object) -> Iterator[dict[str, Any]]:
    """At any depth: StatefulSets, ephemeral volumes and other operators' kinds use these keys."""
    pending: list[Any] = [obj.get("spec")]
    for value in pending:
        if isinstance(value, list):
            pending += value
        elif isinstance(value, dict):
            if "volumeClaimTemplate" in value:
                yield dig_map(value, "volumeClaimTemplate")
            if "volumeClaimTemplates" in value:
                yield from dig_maps(value, "volumeClaimTemplates")
            pending += value.values()
