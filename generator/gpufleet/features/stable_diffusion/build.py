"""Stable Diffusion: leejet/stable-diffusion.cpp's server, and a checksummed model download."""

import re
from typing import Any

from gpufleet.extension import pods
from gpufleet.extension.building import proxy_env
from gpufleet.extension.descriptors import Download
from gpufleet.extension.endpoints import endpoints
from gpufleet.extension.pods import claim_name, container_env, gpu_template, new_claim
from gpufleet.features.stable_diffusion.fields import StableDiffusionFields
from gpufleet.kube.objects import Object, env_list
from gpufleet.model.cluster import Cluster, Workload

MODEL_URL = (
    "https://huggingface.co/stable-diffusion-v1-5/stable-diffusion-v1-5"
    "/resolve/main/v1-5-pruned-emaonly.safetensors"
)
MODEL_SHA256 = "6ce0161689b3853acaa03779ec93eafe75a02f4ced659bee03f50797806fa2fa"
MODEL_BYTES = 4_265_146_304
PORT = 7860
_USER = 1000

# The file gets its name only once it is verified. The lock is for replicas on one claim.
_DOWNLOAD = """\
set -eu
mkdir -p "${MODEL_FILE%/*}"
exec 9>"$MODEL_FILE.lock"
flock 9
if [ -f "$MODEL_FILE" ]; then exit 0; fi
if [ -n "${PROXY_CA:-}" ]; then
  cat "${CURL_CA_BUNDLE:-/etc/ssl/certs/ca-certificates.crt}" "$PROXY_CA"/* >/tmp/ca.pem
  export CURL_CA_BUNDLE=/tmp/ca.pem
fi
curl --fail --location --globoff --no-progress-meter --retry 5 \\
  --output "$MODEL_FILE.part" --url "$MODEL_URL"
if ! echo "$MODEL_SHA256  $MODEL_FILE.part" | sha256sum -c; then
  echo "The download does not match model.sha256." >&2
  rm "$MODEL_FILE.part"
  exit 1
fi
mv "$MODEL_FILE.part" "$MODEL_FILE"
"""


def downloads(spec: StableDiffusionFields) -> list[Download]:
    url, sha256 = spec.model.url, (spec.model.sha256 or MODEL_SHA256).lower()
    copy_of = ("1.5", MODEL_URL) if url and sha256 == MODEL_SHA256 else None
    return [Download("model", ("model", "url"), url or MODEL_URL, copy_of)]


def model_file_name(url: str) -> str:
    name = re.split("[?#]", url)[0].rpartition("/")[2]
    return name if re.fullmatch(r"\w[-\w.]{0,200}", name, re.ASCII) else "model.safetensors"


def stable_diffusion(cluster: Cluster, workload: Workload) -> list[Object]:
    spec = workload.fields(StableDiffusionFields)
    url, sha256 = spec.model.url or MODEL_URL, (spec.model.sha256 or MODEL_SHA256).lower()
    file = f"/models/{sha256[:12]}/{model_file_name(url)}"
    claim = {"claimName": claim_name(workload, "models")}
    volumes: list[dict[str, Any]] = [{"name": "models", "persistentVolumeClaim": claim}]
    certificates = cluster.spec.proxy.ca_config_map if cluster.spec.proxy else None
    if certificates:
        volumes.append({"name": "proxy-ca", "configMap": {"name": certificates}})
    # The image names no user. OpenShift gives each namespace its own, and refuses any other.
    user = {} if cluster.is_openshift else {"runAsUser": _USER, "fsGroup": _USER}
    context = {"runAsNonRoot": True, **user, "seccompProfile": {"type": "RuntimeDefault"}}
    pod = gpu_template(
        cluster,
        workload,
        _server(cluster, workload, file),
        securityContext=None if workload.needs_privilege else context,
        initContainers=[_download(cluster, url, sha256, file, trusts_proxy=bool(certificates))],
        volumes=volumes,
    )
    return [
        new_claim(workload, "models", spec.claim, spec.claim.size or "20Gi"),
        pods.deployment(workload, pod, holds_claim=True),
        # A request returns only when its image is done.
        *endpoints(cluster, workload, PORT, timeout=600),
    ]


def _server(cluster: Cluster, workload: Workload, file: str) -> dict[str, Any]:
    spec = workload.fields(StableDiffusionFields)
    flags = {
        "--listen-ip": "0.0.0.0",
        "--listen-port": str(PORT),
        "--model": file,
        "--type": "f16",
        # Otherwise a pod without a usable GPU runs on the CPU, and looks healthy.
        "--backend": "cuda0",
        # Otherwise the server searches all of / for LoRAs, and the web page's calls fail.
        "--lora-model-dir": "/models/lora",
    }
    ours = [] if spec.command else [word for pair in flags.items() for word in pair]

    path, startup = pods.probe_settings(workload, "/v1/models", 900)

    def probe(period: int, failures: int) -> dict[str, Any]:
        timing = {"periodSeconds": period, "timeoutSeconds": 5, "failureThreshold": failures}
        return {"httpGet": {"path": path, "port": PORT}, **timing}

    return {
        "image": spec.image or cluster.stack.images["stableDiffusion"],
        "command": list(spec.command) or ["/sd-server"],
        "args": [*ours, *spec.args],
        # Most cards compile the kernels on first use; the cache spares each later start.
        "env": container_env({"CUDA_CACHE_PATH": "/models/cuda-cache", **spec.env}),
        "ports": [{"name": "http", "containerPort": PORT}],
        "startupProbe": probe(10, -(-startup // 10)),
        "readinessProbe": probe(10, 3),
        "livenessProbe": probe(30, 10),
        "securityContext": pods.restricted(),
        "volumeMounts": [{"name": "models", "mountPath": "/models"}],
    }


def _download(
    cluster: Cluster, url: str, sha256: str, file: str, *, trusts_proxy: bool
) -> dict[str, Any]:
    # The kubelet expands $(NAME) in a variable's value, and $$ is its escape.
    env = {"MODEL_URL": url.replace("$", "$$"), "MODEL_SHA256": sha256, "MODEL_FILE": file}
    mounts = [{"name": "models", "mountPath": "/models"}]
    if trusts_proxy:
        env["PROXY_CA"] = "/proxy-ca"
        mounts.append({"name": "proxy-ca", "mountPath": "/proxy-ca"})
    return {
        "name": "download",
        "image": cluster.stack.images["download"],
        "command": ["sh", "-c", _DOWNLOAD],
        "env": env_list(env | proxy_env(cluster)),
        "securityContext": pods.restricted(),
        "volumeMounts": mounts,
    }
