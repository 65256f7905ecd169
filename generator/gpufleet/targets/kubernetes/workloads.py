"""One component for each workload."""

from __future__ import annotations

from typing import Any

from gpufleet.model.cluster import Cluster, Workload
from gpufleet.targets.built import Component, Object
from gpufleet.targets.kubernetes.mpi import mpi_job
from gpufleet.targets.kubernetes.objects import binding, make
from gpufleet.targets.kubernetes.pods import (
    container_env,
    gpu_template,
    new_claim,
    service_account,
    top_object,
)
from gpufleet.targets.kubernetes.serving import deployment, endpoints
from gpufleet.targets.kubernetes.stable_diffusion import stable_diffusion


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
        *_BUILDERS[workload.spec.type](cluster, workload),
    ]
    after = ["namespaces", "gpu-policy"]
    if workload.spec.type == "mpi":
        after.append("mpi-operator")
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


def _container(workload: Workload) -> dict[str, Any]:
    spec = workload.spec
    return {
        "image": spec.image,
        "command": list(spec.command),
        "args": list(spec.args),
        "env": container_env(spec.env),
        "ports": [{"name": "http", "containerPort": spec.port}] if spec.port else None,
    }


def _deployment(cluster: Cluster, workload: Workload) -> list[Object]:
    spec = workload.spec
    pod = gpu_template(cluster, workload, _container(workload))
    holds_claim = any(v.size and "Once" in v.access_mode for v in spec.volumes.values())
    return [
        deployment(workload, pod, holds_claim=holds_claim),
        *(endpoints(cluster, workload, spec.port) if spec.port else ()),
    ]


def _job(cluster: Cluster, workload: Workload) -> list[Object]:
    pod = gpu_template(cluster, workload, _container(workload), restartPolicy="Never")
    # No TTL: the engine would create a deleted Job again, for ever.
    spec = {
        "parallelism": workload.pods,
        "completions": workload.pods,
        "backoffLimit": 3,
        "template": pod,
    }
    return [top_object("batch/v1", "Job", workload, spec)]


_BUILDERS = {
    "deployment": _deployment,
    "job": _job,
    "mpi": mpi_job,
    "stable-diffusion": stable_diffusion,
}
