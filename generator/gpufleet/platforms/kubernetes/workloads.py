"""One component for each workload."""

from collections.abc import Iterable

from msgspec.structs import replace

from gpufleet.extension.built import Component, Origin, TracedObject, edit_between
from gpufleet.extension.descriptors import NAMESPACES, WorkloadType
from gpufleet.extension.pods import new_claim, service_account
from gpufleet.kube.objects import Object, binding, make
from gpufleet.model.cluster import Cluster, Workload


def awaited_components(
    cluster: Cluster, of_types: Iterable[WorkloadType], *, on_fabric: bool
) -> tuple[str, ...]:
    """What must be ready before workloads of these types start."""
    operators, components = cluster.features.operators, cluster.features.components.values()
    names = [NAMESPACES, *(each.name for each in components if each.awaited_by == "all")]
    names += [operators[each.operator].component for each in of_types if each.operator]
    names += [each.name for each in components if on_fabric and each.awaited_by == "on-fabric"]
    return tuple(dict.fromkeys(names))


def workload_component(cluster: Cluster, workload: Workload) -> Component:
    objects = _privileges(cluster, workload)
    for key, volume in workload.spec.volumes.items():
        if volume.size:
            objects.append(new_claim(workload, key, volume, volume.size))
    objects += _own_objects(cluster, workload)
    waits_for = awaited_components(cluster, [workload.type], on_fabric=bool(workload.fabric))
    name = f"workload-{workload.name}"
    return Component(name, objects, waits_for, cascades=True, path=workload.path)


def _own_objects(cluster: Cluster, workload: Workload) -> list[Object]:
    """What `pod` changed is the difference from a build without it."""
    objects = workload.type.build(cluster, workload)
    if not workload.spec.pod:
        return objects
    plain = replace(workload, spec=replace(workload.spec, pod={}))
    by = (*workload.path, "pod")
    return [
        TracedObject(new, Origin(workload.path, edits=(edit_between(old, new, by),)))
        for old, new in zip(workload.type.build(cluster, plain), objects, strict=True)
    ]


def _privileges(cluster: Cluster, workload: Workload) -> list[Object]:
    account, namespace = service_account(cluster, workload), workload.namespace
    if account is None:
        return []
    subject = {"kind": "ServiceAccount", "name": account, "namespace": namespace}
    return [
        make("v1", "ServiceAccount", account, namespace),
        binding(f"{account}-scc", namespace, "system:openshift:scc:privileged", [subject]),
    ]
