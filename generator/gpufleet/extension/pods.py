"""What workloads of any type are made of: the pod with the GPUs, and the objects around it."""

from typing import Any

from gpufleet.extension.built import Built
from gpufleet.extension.nccl import pod_nccl_env
from gpufleet.findings import KeyPath
from gpufleet.kube.kinds import kinds
from gpufleet.kube.merging import merge_pod
from gpufleet.kube.objects import (
    Object,
    copy,
    dig_maps,
    env_list,
    make,
    pod_templates,
    present,
    put,
)
from gpufleet.kube.quantities import pod_requests, seconds
from gpufleet.kube.selectors import REQUIRED
from gpufleet.model.cluster import Cluster, Workload
from gpufleet.model.pools import GPU_RESOURCE, MIG_STATE_LABEL, is_gpu_resource
from gpufleet.spec import types
from gpufleet.spec.types import Served
from gpufleet.spec.types.workloads import Probe

NAME_LABEL = "gpufleet.io/workload"
NETWORKS_ANNOTATION = "k8s.v1.cni.cncf.io/networks"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
RUN_ANNOTATION = "gpufleet.io/run"


def own_labels(workload: Workload) -> dict[str, str]:
    """Selectors are immutable, so they use these alone, and a user's labels cannot replace them."""
    return {NAME_LABEL: workload.name}


def top_object(
    api_version: str, kind: str, workload: Workload, spec: dict[str, Any], run: str | None = None
) -> Object:
    return make(
        api_version,
        kind,
        workload.name,
        workload.namespace,
        labels=workload.spec.labels | own_labels(workload),
        annotations=workload.spec.annotations | ({RUN_ANNOTATION: run} if run else {}),
        spec=spec,
    )


def container_env(variables: dict[str, str | types.SecretKey]) -> list[dict[str, Any]]:
    return [
        {"name": name, "value": value}
        if isinstance(value, str)
        else {"name": name, "valueFrom": {"secretKeyRef": {"name": value.secret, "key": value.key}}}
        for name, value in variables.items()
    ]


def probe_settings(workload: Workload, path: str, startup_seconds: int) -> tuple[str, int]:
    """Those of its `probe`, or else these."""
    probe = workload.fields(Served).probe or Probe()
    return probe.path or path, seconds(probe.startup) if probe.startup else startup_seconds


def http_probes(path: str, port: str | int, startup_seconds: int) -> dict[str, Any]:
    def probe(failures: int) -> dict[str, Any]:
        timing = {"periodSeconds": 10, "timeoutSeconds": 5, "failureThreshold": failures}
        return {"httpGet": {"path": path, "port": port}, **timing}

    return {"startupProbe": probe(-(-startup_seconds // 10)), "readinessProbe": probe(3)}


def restricted() -> dict[str, Any]:
    return {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}


def claim_name(workload: Workload, volume: str) -> str:
    return f"{workload.name}-{volume}"


def new_claim(workload: Workload, volume: str, storage: types.Storage, size: str) -> Object:
    spec = {
        "accessModes": [storage.access_mode],
        "storageClassName": storage.storage_class,
        "resources": {"requests": {"storage": size}},
    }
    name = claim_name(workload, volume)
    return make("v1", "PersistentVolumeClaim", name, workload.namespace, spec=present(spec))


def service_account(cluster: Cluster, workload: Workload) -> str | None:
    """On OpenShift the SCC goes to an account of the workload's own, never to `default`."""
    return workload.name if cluster.is_openshift and workload.needs_privilege else None


def template(
    cluster: Cluster, workload: Workload, container: dict[str, Any], **settings: Any
) -> dict[str, Any]:
    """What a GPU pod and an MPI launcher have in common."""
    secrets = dict.fromkeys([*cluster.spec.pull_secrets, *workload.spec.pull_secrets])
    spec = {
        "nodeSelector": dict(workload.pool.selector),
        "tolerations": [taint.toleration() for taint in workload.pool.taints],
        "enableServiceLinks": None if cluster.stack.defaults.service_links else False,
        "serviceAccountName": service_account(cluster, workload),
        "imagePullSecrets": [{"name": name} for name in secrets],
        **settings,
        "containers": [present({"name": "main", **container})],
    }
    # Karpenter then replaces the job's nodes only once it has ended.
    is_spared = workload.pool.node_class and not isinstance(workload.spec, Served)
    metadata = {
        "labels": workload.spec.labels | own_labels(workload),
        "annotations": ({DO_NOT_DISRUPT: "true"} if is_spared else {}) | workload.spec.annotations,
    }
    return {"metadata": present(metadata), "spec": present(spec)}


def gpu_template(
    cluster: Cluster,
    workload: Workload,
    container: dict[str, Any],
    *,
    needs_shm: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """No `runtimeClassName`: under CDI, a pod that requests a GPU gets it."""
    volumes, mounts = _volumes(workload, needs_shm=needs_shm or cluster.stack.defaults.shm_for_all)
    container = {**container, "resources": _resources(workload)}
    if not workload.type.is_distributed and (nccl := pod_nccl_env(cluster, workload)):
        derived = {name: value for name, value in nccl.items() if name not in workload.spec.env}
        container["env"] = [*env_list(derived), *container.get("env", ())]
    container["volumeMounts"] = [*container.get("volumeMounts", ()), *mounts]
    if workload.needs_privilege:
        container["securityContext"] = _root_context(workload)
    settings["volumes"] = [*settings.get("volumes", ()), *volumes]
    pod = template(cluster, workload, container, **settings)
    is_cut = workload.pool.has_mig and not cluster.has_googles_plugin
    if is_cut and workload.offer.resource.startswith(GPU_RESOURCE):
        _wait_for_mig(workload, pod["spec"])
    if workload.fabric and workload.networks:
        namespace = workload.fabric.spec.namespace
        networks = ",".join(f"{namespace}/{network.name}" for network in workload.networks)
        annotations = pod["metadata"].setdefault("annotations", {})
        theirs = annotations.get(NETWORKS_ANNOTATION)
        annotations[NETWORKS_ANNOTATION] = f"{networks},{theirs}" if theirs else networks
    if workload.spec.pod:
        pod["spec"] = merge_pod(pod["spec"], workload.spec.pod)
    return pod


def _wait_for_mig(workload: Workload, spec: dict[str, Any]) -> None:
    """Until MIG is set up, the node offers its uncut GPUs under the same name."""
    if not workload.pool.spec.autoscale:
        spec["nodeSelector"][MIG_STATE_LABEL] = "success"
        return
    # An autoscaler launches nothing for a pod that needs a label which comes later
    # (kubernetes-sigs/karpenter pkg/scheduling/requirements.go, Compatible).
    test = {
        "key": MIG_STATE_LABEL,
        "operator": "NotIn",
        "values": ["pending", "rebooting", "failed"],
    }
    require_of_nodes(spec, test)


def _resources(workload: Workload) -> dict[str, Any]:
    # Each VF is requested here too, since no injector adds it under Helm.
    spec = workload.spec
    limits = {**workload.requests, "memory": spec.memory}
    requests = {"cpu": spec.cpus, "memory": spec.memory}
    return present({"limits": present(limits), "requests": present(requests)})


def _root_context(workload: Workload) -> dict[str, Any]:
    """Never `privileged`: NCCL would then also see the ports and other pods' VFs."""
    # IPC_LOCK lifts the memlock limit, for root only.
    capabilities = [*(["IPC_LOCK"] if workload.fabric else []), *workload.type.capabilities]
    return {"runAsUser": 0, "capabilities": {"add": capabilities}}


def _volumes(
    workload: Workload, *, needs_shm: bool
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    spec = workload.spec
    volumes: list[dict[str, Any]] = []
    mounts = []
    needs_shm |= bool(spec.shm) or workload.type.is_distributed or spec.gpus > 1
    # On MPS pools the device plugin mounts a /dev/shm of its own.
    if needs_shm and workload.offer.sharing != "mps":
        memory = present({"medium": "Memory", "sizeLimit": spec.shm})
        volumes.append({"name": "dev-shm", "emptyDir": memory})
        mounts.append({"name": "dev-shm", "mountPath": "/dev/shm"})
    for name, volume in spec.volumes.items():
        claim = volume.claim or claim_name(workload, name)
        volumes.append({"name": name, "persistentVolumeClaim": {"claimName": claim}})
        mount = {"name": name, "mountPath": volume.mount_path, "readOnly": volume.read_only or None}
        mounts.append(present(mount))
    return volumes, mounts


def deployment(workload: Workload, pod: dict[str, Any], *, holds_claim: bool) -> Object:
    # A surge pod would wait for a GPU that only the old pod can free, or for its volume.
    rolling = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": "25%"}}
    spec = {
        "replicas": workload.pods,
        "strategy": {"type": "Recreate"} if holds_claim else rolling,
        "selector": {"matchLabels": own_labels(workload)},
        "template": pod,
    }
    return top_object("apps/v1", "Deployment", workload, spec)


def require_of_nodes(spec: dict[str, Any], test: dict[str, Any]) -> None:
    """Adds a test to each term of a pod's required node affinity."""
    path = ("affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")
    terms = dig_maps(spec, *path) or [{}]
    for term in terms:
        term["matchExpressions"] = [*dig_maps(term, "matchExpressions"), copy(test)]
    put(spec, path, terms)


def gpu_templates(obj: Object) -> list[dict[str, Any]]:
    return [t for t, _ in pod_templates(obj) if any(map(is_gpu_resource, pod_requests(t)))]


def workload_of(cluster: Cluster, path: KeyPath) -> Workload | None:
    """The workload behind an origin or a demand, if it comes from one."""
    return cluster.workloads.get(str(path[1])) if path[:1] == ("workloads",) else None


def is_gang(cluster: Cluster, built: Built, obj: Object) -> bool:
    """Whether an object's pods are of use only if all of them run."""
    workload = workload_of(cluster, built.origin(obj).path)
    return obj["kind"] in kinds("gang") or bool(workload and workload.type.is_distributed)
