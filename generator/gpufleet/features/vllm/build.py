"""The server's Deployment and its storage. Paths without a repository are vllm-project/vllm's."""

from collections.abc import Iterator
from math import ceil
from typing import Any

from gpufleet.extension import pods
from gpufleet.extension.building import proxy_env
from gpufleet.extension.descriptors import Download
from gpufleet.extension.endpoints import endpoints
from gpufleet.features.vllm import scaling
from gpufleet.features.vllm.arguments import SHUTDOWN_SECONDS, arguments
from gpufleet.features.vllm.configs import Found, find_model
from gpufleet.features.vllm.fields import VllmFields
from gpufleet.kube.objects import Object, present
from gpufleet.markdown import code
from gpufleet.model.cluster import Cluster, Workload
from gpufleet.spec.types import SecretKey

PORT = 8000
# The key guards nothing else: /invocations runs the model without it.
API_PATH = "/v1"
HOME = "/home/vllm"
# The image's own user.
_USER = 2000
# Until the Service has stopped sending requests.
_LINGER_SECONDS = 10


def uses_the_hub(variables: dict[str, Any]) -> bool:
    """False with a mirror of it, or with a cache that is filled already."""
    return variables.keys().isdisjoint(("HF_ENDPOINT", "HF_HUB_OFFLINE", "VLLM_USE_MODELSCOPE"))


def downloads(spec: VllmFields) -> list[Download]:
    url = f"https://huggingface.co/{spec.model}"
    return [Download("model", ("model",), url, None)] if not spec.is_local else []


def prerequisites(spec: VllmFields) -> Iterator[str]:
    for secret in filter(None, (spec.token, spec.api_key)):
        yield f"the Secret {code(secret.secret)}, in which {code(secret.key)} is not empty"
    if spec.is_local:
        yield f"the model's files in {code(spec.model)}"
    elif spec.storage is None:
        yield "room for the model on its node's disk"


def download_gib(spec: VllmFields, found: Found | None) -> float | None:
    """None if that is not known."""
    return 0 if spec.is_local else found.model.weights_gib if found and found.model else None


def startup_seconds(cluster: Cluster, workload: Workload) -> int:
    """Half an hour, and a minute for each 2 GiB to fetch or read."""
    found = find_model(cluster, workload.fields(VllmFields).model)
    minutes = 30 + (ceil(found.model.weights_gib / 2) if found and found.model else 30)
    return pods.probe_settings(workload, "", 60 * minutes)[1]


def server(cluster: Cluster, workload: Workload) -> list[Object]:
    spec, startup = workload.fields(VllmFields), startup_seconds(cluster, workload)
    found = find_model(cluster, spec.model)
    claims, home = [], dict[str, Any](emptyDir={})
    if spec.storage:
        gib = download_gib(spec, found)
        size = spec.storage.size or f"{200 if gib is None else 10 * ceil(gib / 9 + 1)}Gi"
        claims = [pods.new_claim(workload, "models", spec.storage, size)]
        home = {"persistentVolumeClaim": {"claimName": pods.claim_name(workload, "models")}}
    container = _container(cluster, workload, found, startup)
    settings: dict[str, Any] = {"volumes": [{"name": "home", **home}]}
    if cluster.spec.proxy and cluster.spec.proxy.ca_config_map and not spec.is_local:
        _trust_the_proxy(cluster.spec.proxy.ca_config_map, container, settings)
    pod = pods.gpu_template(
        cluster,
        workload,
        container,
        needs_shm=True,
        # A Service called vllm would set VLLM_PORT, on which the server stops (vllm/envs.py).
        enableServiceLinks=False,
        securityContext=None if workload.needs_privilege else _user(cluster, spec),
        terminationGracePeriodSeconds=SHUTDOWN_SECONDS + 3 * _LINGER_SECONDS,
        **settings,
    )
    holds_claim = bool(spec.storage and "Once" in spec.storage.access_mode)
    holds_claim |= any(v.size and "Once" in v.access_mode for v in spec.volumes.values())
    deployment = pods.deployment(workload, pod, holds_claim=holds_claim)
    deployment["spec"]["progressDeadlineSeconds"] = startup + 600
    if not holds_claim:
        deployment["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"] = 1
    if spec.autoscale:
        # Each sync would set it back.
        del deployment["spec"]["replicas"]
    service, *exposing = endpoints(cluster, workload, PORT, timeout=600, path=API_PATH)
    service["metadata"]["labels"] = spec.labels | pods.own_labels(workload)
    return [*claims, deployment, service, *exposing, *scaling.objects(cluster, workload)]


def _user(cluster: Cluster, spec: VllmFields) -> dict[str, Any]:
    """OpenShift gives each namespace its own user, and refuses any other."""
    own: dict[str, Any] = {} if cluster.is_openshift else {"runAsUser": _USER}
    if spec.storage and not cluster.is_openshift:
        own["fsGroup"] = _USER
    if spec.storage:
        # Otherwise every start visits each file of the cache.
        own["fsGroupChangePolicy"] = "OnRootMismatch"
    return {"runAsNonRoot": True, **own, "seccompProfile": {"type": "RuntimeDefault"}}


def _container(
    cluster: Cluster, workload: Workload, found: Found | None, startup: int
) -> dict[str, Any]:
    spec = workload.fields(VllmFields)
    image = spec.image or cluster.stack.images["vllm"]
    env: dict[str, str | SecretKey | None] = {
        # Every cache hangs from here, and the entry point gives no other user a home or a name.
        "HOME": HOME,
        **dict.fromkeys(("USER", "LOGNAME"), "vllm"),
        "VLLM_ENGINE_READY_TIMEOUT_S": str(startup),
        "VLLM_NO_USAGE_STATS": "1",
        "HF_HUB_OFFLINE": "1" if spec.is_local and cluster.spec.airgap else None,
        "HF_TOKEN": spec.token,
        "VLLM_API_KEY": spec.api_key,
        **({} if spec.is_local else proxy_env(cluster)),
    }
    path, _ = pods.probe_settings(workload, "/health", startup)
    probes = pods.http_probes(path, "http", startup)
    # It fails only once the engine has died.
    probes["livenessProbe"] = pods.http_probes(path, "http", 60)["startupProbe"]
    own = (
        list(spec.args)
        if spec.command
        else arguments(spec, found, workload.pool, workload.offer, image)
    )
    return {
        "image": image,
        "command": list(spec.command),
        "args": own,
        "env": pods.container_env(present(env) | spec.env),
        "ports": [{"name": "http", "containerPort": PORT}],
        **probes,
        "lifecycle": {"preStop": {"exec": {"command": ["sleep", str(_LINGER_SECONDS)]}}},
        "securityContext": pods.restricted(),
        "volumeMounts": [{"name": "home", "mountPath": HOME}],
    }


def _trust_the_proxy(config_map: str, container: dict[str, Any], settings: dict[str, Any]) -> None:
    """The hub's client takes one file of certificates, in place of the system's."""
    bundle, mount = "/trusted/ca.pem", {"name": "trusted", "mountPath": "/trusted"}
    join = {
        "name": "certificates",
        "image": container["image"],
        "command": ["sh", "-c", f"cat /etc/ssl/certs/ca-certificates.crt /proxy-ca/* >{bundle}"],
        "securityContext": pods.restricted(),
        "volumeMounts": [{"name": "proxy-ca", "mountPath": "/proxy-ca"}, dict(mount)],
    }
    settings["initContainers"] = [join]
    settings["volumes"] += [
        {"name": "proxy-ca", "configMap": {"name": config_map}},
        {"name": "trusted", "emptyDir": {}},
    ]
    container["volumeMounts"].append(mount)
    given = {each["name"] for each in container["env"]}
    names = (name for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE") if name not in given)
    container["env"] += [{"name": name, "value": bundle} for name in names]
