"""A Deployment or a Job of one container."""

from typing import Any

from gpufleet.extension.endpoints import endpoints
from gpufleet.extension.pods import (
    container_env,
    deployment,
    gpu_template,
    http_probes,
    probe_settings,
    top_object,
)
from gpufleet.features.containers.fields import DeploymentFields, JobFields
from gpufleet.kube.objects import Object, dig_maps
from gpufleet.model.cluster import Cluster, Workload


def _container(workload: Workload, port: int | None = None) -> dict[str, Any]:
    spec = workload.spec
    return {
        "image": spec.image,
        "command": list(spec.command),
        "args": list(spec.args),
        "env": container_env(spec.env),
        "ports": [{"name": "http", "containerPort": port}] if port else None,
    }


def _probes(cluster: Cluster, workload: Workload) -> dict[str, Any]:
    """No liveness probe: a busy server that answers late would be killed."""
    spec = workload.fields(DeploymentFields)
    if spec.probe:
        path, startup = probe_settings(workload, "/", 600)
        return http_probes(path, "http", startup)
    # A container can have only one handler, so one from `pod` must find none of ours.
    has_own = any(
        "readinessProbe" in each
        for each in dig_maps(spec.pod, "containers")
        if each.get("name") == "main"
    )
    if spec.port and cluster.stack.defaults.ready_on_port and not has_own:
        return {"readinessProbe": {"tcpSocket": {"port": "http"}, "periodSeconds": 10}}
    return {}


def service(cluster: Cluster, workload: Workload) -> list[Object]:
    spec = workload.fields(DeploymentFields)
    pod = gpu_template(
        cluster, workload, _container(workload, spec.port) | _probes(cluster, workload)
    )
    holds_claim = any(v.size and "Once" in v.access_mode for v in spec.volumes.values())
    exposing = endpoints(cluster, workload, spec.port) if spec.port else []
    return [deployment(workload, pod, holds_claim=holds_claim), *exposing]


def job(cluster: Cluster, workload: Workload) -> list[Object]:
    pod = gpu_template(cluster, workload, _container(workload), restartPolicy="Never")
    # No TTL: the engine would create a deleted Job again, for ever.
    spec = {
        "parallelism": workload.pods,
        "completions": workload.pods,
        "backoffLimit": 3,
        "template": pod,
    }
    return [top_object("batch/v1", "Job", workload, spec, workload.fields(JobFields).run)]
