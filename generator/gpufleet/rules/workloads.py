"""A workload's image, model, volumes, host name and transport."""

from __future__ import annotations

from collections.abc import Iterator

from gpufleet.findings import KeyPath, count, listing
from gpufleet.model.cluster import Cluster, Workload
from gpufleet.rules.engine import Problem, checks_model, declare
from gpufleet.spec import types
from gpufleet.spec.quantities import amount
from gpufleet.spec.validation import MISSING_KEY
from gpufleet.targets.kubernetes.objects import dig_maps
from gpufleet.targets.kubernetes.pods import NAME_LABEL
from gpufleet.targets.kubernetes.stable_diffusion import MODEL_BYTES, MODEL_SHA256, MODEL_URL

_VOLUMES = "Kubernetes' access modes of persistent volumes"
_NCCL = "NVIDIA/nccl docs/userguide/source/env.rst"

WRONG_ARCHITECTURE = declare(
    "image-not-for-arm",
    "error",
    reason="The default Stable Diffusion image is for amd64 alone, and Grace nodes are arm64.",
    fix="Name an arm64 build in `image`, or use another pool.",
    source="leejet/stable-diffusion.cpp docker/Dockerfile.cuda",
)
MODEL_UNVERIFIED = declare(
    "model-checksum-missing",
    "warning",
    reason="The download is checked against `sha256`, whose default is the default model's. With "
    "any other file the pod never starts.",
    fix="Add `sha256`; `sha256sum FILE` prints it.",
    source="gpufleet's spec format",
)
MODEL_TOO_LARGE = declare(
    "model-does-not-fit",
    "error",
    reason="The download fills the claim, and the pod never starts.",
    fix="Set `storage.size` to 5Gi or more, or remove it.",
    source="the size of the default model's file",
)
MPIRUN_TWICE = declare(
    "mpirun-given-twice",
    "error",
    reason="gpufleet starts mpirun, with one rank for each GPU of each worker.",
    fix="Give only the program of a rank in `command`; `workers` and `gpus` set the ranks.",
    source="open-mpi/ompi, which refuses an mpirun under mpirun",
)
NOT_FOR_RANKS = declare(
    "mpi-pod-misses-the-ranks",
    "error",
    reason="A worker's container runs sshd, and ranks start under that. Another command leaves the "
    "launcher nothing to reach, and no rank sees the container's variables.",
    fix="Use the workload's own `command`, `args` and `env`.",
    source="kubeflow/mpi-operator pkg/controller/mpi_job_controller.go",
)
CLAIM_UNUSABLE = declare(
    "claim-cannot-be-shared",
    "error",
    reason="A ReadWriteOnce claim serves one node, ReadWriteOncePod one pod, and nothing can fill "
    "a new ReadOnlyMany claim.",
    fix="Use `accessMode: ReadWriteMany`, with a storage class that has it.",
    source=_VOLUMES,
)
CLAIM_AT_RISK = declare(
    "claim-on-several-nodes",
    "warning",
    reason="The scheduler spreads replicas, and a ReadWriteOnce volume attaches to one node. The "
    "others hold their GPUs and never start.",
    fix="Use `accessMode: ReadWriteMany`, or one replica.",
    source=_VOLUMES,
)
HOST_TWICE = declare(
    "host-exposed-twice",
    "error",
    reason="A router sends a host name to one Service, and passes over the other.",
    fix="Give each workload its own `expose.host`.",
    source="OpenShift's router and Ingress controllers",
)
LABEL_TAKEN = declare(
    "workload-label-reserved",
    "error",
    reason="Selectors find a workload's pods by this label, so gpufleet's value wins.",
    fix="Remove the label, or rename the workload.",
    source="gpufleet's spec format",
)
OVER_TCP = declare(
    "mpi-without-fabric",
    "warning",
    reason="Without `fabric`, NCCL uses TCP over the pod network although the nodes have RDMA.",
    fix="Add `fabric`.",
    source=_NCCL,
)
CROSSES_RAILS = declare(
    "mpi-may-cross-rails",
    "warning",
    reason="NCCL picks the port nearest to each GPU. Workers that hold different GPUs of their "
    "nodes may pair different rails, and unrouted RoCE rails then time out.",
    fix="Give each worker all of a node's GPUs, choose one rail in `rails`, or route the fabric.",
    source=_NCCL,
)


def _of_type(cluster: Cluster, kind: str) -> Iterator[Workload]:
    return (load for load in cluster.workloads.values() if load.spec.type == kind)


@checks_model(WRONG_ARCHITECTURE)
def default_images_run_on_the_nodes(cluster: Cluster) -> Iterator[Problem]:
    for load in _of_type(cluster, "stable-diffusion"):
        if load.pool.gpu.arch != "amd64" and not load.spec.image:
            message = f"the default image is for amd64, and a {load.pool.gpu_id} node is arm64"
            yield Problem(load.path, message)


@checks_model(MODEL_UNVERIFIED)
def models_have_their_checksums(cluster: Cluster) -> Iterator[Problem]:
    default_file = MODEL_URL.rpartition("/")[2]
    for load in _of_type(cluster, "stable-diffusion"):
        model = load.spec.model
        # A mirror of the default model keeps its file's name.
        if model.url and not model.sha256 and default_file not in model.url:
            message = "this does not look like the default model, so it needs `sha256`"
            yield Problem((*load.path, "model", "url"), message)


@checks_model(MISSING_KEY)
def checksums_have_their_models(cluster: Cluster) -> Iterator[Problem]:
    for load in _of_type(cluster, "stable-diffusion"):
        model, path = load.spec.model, (*load.path, "model", "sha256")
        if not model.url and (model.sha256 or MODEL_SHA256).lower() != MODEL_SHA256:
            yield Problem(path, "this is not the default model's, so it needs `url`", "Add `url`.")


@checks_model(MODEL_TOO_LARGE)
def the_default_model_fits_its_claim(cluster: Cluster) -> Iterator[Problem]:
    for load in _of_type(cluster, "stable-diffusion"):
        model, size = load.spec.model, load.spec.storage.size
        is_default = model.sha256.lower() == MODEL_SHA256 if model.sha256 else not model.url
        if is_default and (amount(size) or MODEL_BYTES) < MODEL_BYTES:
            message = f"the model has {MODEL_BYTES / 1e9:.1f} GB, and the claim {size}"
            yield Problem((*load.path, "storage", "size"), message)


@checks_model(MPIRUN_TWICE)
def ranks_are_left_to_gpufleet(cluster: Cluster) -> Iterator[Problem]:
    for load in _of_type(cluster, "mpi"):
        program = "".join(load.spec.command[:1]).rpartition("/")[2]
        if program in ("mpirun", "mpiexec", "horovodrun"):
            yield Problem((*load.path, "command"), f"every rank would start {program} again")
        for flag in {"-n", "-np", "--n", "--np", "-c"}.intersection(load.spec.mpirun_args):
            message = f"{flag} would overrule the {load.pods * load.spec.gpus} derived ranks"
            yield Problem((*load.path, "mpirunArgs"), message, f"Remove {flag} and its number.")


@checks_model(NOT_FOR_RANKS)
def workers_run_sshd(cluster: Cluster) -> Iterator[Problem]:
    for load in _of_type(cluster, "mpi"):
        for main in (c for c in dig_maps(load.spec.pod, "containers") if c.get("name") == "main"):
            # Someone who starts sshd their own way knows how the container is used.
            if "sshd" not in repr([main.get("command"), main.get("args")]):
                keys = [
                    f"`{key}`" for key in ("command", "args", "env", "envFrom") if main.get(key)
                ]
                if keys:
                    message = f"the worker's {listing(keys)} would not reach the ranks"
                    yield Problem((*load.path, "pod"), message)


def _new_claims(cluster: Cluster) -> Iterator[tuple[Workload, KeyPath, types.Storage]]:
    for load in cluster.workloads.values():
        if load.spec.type == "stable-diffusion":
            yield load, (*load.path, "storage", "accessMode"), load.spec.storage
        for name, volume in load.spec.volumes.items():
            if volume.size:
                yield load, (*load.path, "volumes", name, "accessMode"), volume


def _needs_several_nodes(load: Workload) -> bool:
    """Whether pods that must all run at once cannot lie on one node."""
    too_many = load.pods * load.spec.gpus > load.offer.count
    return load.spec.type == "mpi" and too_many and load.pods > 1


@checks_model(CLAIM_UNUSABLE)
def claims_serve_their_pods(cluster: Cluster) -> Iterator[Problem]:
    for load, path, storage in _new_claims(cluster):
        mode = storage.access_mode
        if mode == "ReadOnlyMany" and path[2] == "storage":
            yield Problem(path, "the model cannot be downloaded into a ReadOnlyMany claim")
        elif mode == "ReadWriteOncePod" and load.pods > 1:
            yield Problem(path, f"{count(load.pods, 'pod')} would share a {mode} claim")
        elif mode == "ReadWriteOnce" and _needs_several_nodes(load):
            yield Problem(path, f"workers on several nodes would share a {mode} claim")


@checks_model(CLAIM_AT_RISK)
def replicas_can_share_their_claims(cluster: Cluster) -> Iterator[Problem]:
    for load, path, storage in _new_claims(cluster):
        may_spread = load.pods > 1 and load.pool.node_count > 1 and not _needs_several_nodes(load)
        if may_spread and storage.access_mode == "ReadWriteOnce":
            pods, nodes = count(load.pods, "pod"), count(load.pool.node_count, "node")
            yield Problem(path, f"{pods} of {load.name} on {nodes} share a ReadWriteOnce claim")


@checks_model(HOST_TWICE)
def hosts_lead_to_one_workload(cluster: Cluster) -> Iterator[Problem]:
    owners: dict[str, str] = {}
    for load in cluster.workloads.values():
        host = load.spec.expose.host if load.spec.expose else None
        if host and (owner := owners.setdefault(host, load.name)) != load.name:
            yield Problem((*load.path, "expose", "host"), f"{host} leads to {owner} already")


@checks_model(LABEL_TAKEN)
def labels_leave_ours_alone(cluster: Cluster) -> Iterator[Problem]:
    for load in cluster.workloads.values():
        if load.spec.labels.get(NAME_LABEL, load.name) != load.name:
            message = f"gpufleet sets {NAME_LABEL} to {load.name}"
            yield Problem((*load.path, "labels", NAME_LABEL), message)


@checks_model(OVER_TCP)
def mpi_uses_the_fabric(cluster: Cluster) -> Iterator[Problem]:
    for load in _of_type(cluster, "mpi"):
        if not load.fabric and (fabrics := list(load.pool.spec.fabrics)):
            message = (
                f"{load.name} uses TCP, although pool {load.pool.name} is on {listing(fabrics)}"
            )
            yield Problem(load.path, message, f"Add `fabric: {fabrics[0]}`.")


@checks_model(CROSSES_RAILS)
def workers_stay_on_their_rails(cluster: Cluster) -> Iterator[Problem]:
    for load in _of_type(cluster, "mpi"):
        fabric = load.fabric.spec if load.fabric else None
        if not fabric or fabric.link != "ethernet" or fabric.mode == "existing" or fabric.gateways:
            continue
        is_partial = load.spec.gpus < load.pool.spec.gpus_per_node
        if fabric.per_rail and len(load.networks) > 1 and load.pods > 1 and is_partial:
            message = (
                f"each worker of {load.name} holds {load.spec.gpus} of a node's "
                f"{load.pool.spec.gpus_per_node} GPUs, on {len(load.networks)} unrouted rails"
            )
            yield Problem((*load.path, "gpus"), message)
