"""One component for each workload."""

from __future__ import annotations

from gpufleet.extension.built import Component
from gpufleet.extension.pods import (
    new_claim,
    service_account,
)
from gpufleet.kube.objects import Object, binding, make
from gpufleet.model.cluster import Cluster, Workload


def workloads(cluster: Cluster) -> list[Component]:
    return [_component(cluster, workload) for workload in cluster.workloads.values()]


def _component(cluster: Cluster, workload: Workload) -> Component:
    objects = [
        *_privileges(cluster, workload),
        *(
            new_claim(workload, name, volume, volume.size)
            for name, volume in workload.spec.volumes.items()
            if volume.size
        ),
        *workload.type.build(cluster, workload),
    ]
    after = ["namespaces", "gpu-policy"]
    if workload.type.operator:
        after.append(f"{workload.type.operator}-operator")
    if workload.fabric:
        after.append("fabrics")
    name = f"workload-{workload.name}"
    return Component(name, objects, tuple(after), cascades=True, path=workload.path)


def _privileges(cluster: Cluster, workload: Workload) -> list[Object]:
    account, namespace = service_account(cluster, workload), workload.namespace
    if account is None:
        return []
    subject = {"kind": "ServiceAccount", "name": account, "namespace": namespace}
    return [
        make("v1", "ServiceAccount", account, namespace),
        binding(f"{account}-scc", namespace, "system:openshift:scc:privileged", [subject]),
    ]
