"""Time-slicing and MPS: what the device plugin refuses, and what a share can hold."""

from __future__ import annotations

from collections.abc import Iterator

from gpufleet.extension.rules import SCHEDULED, Problem, checks_model, declare
from gpufleet.features.gpu.rules.mig import has_mig_hardware
from gpufleet.features.stable_diffusion.fields import StableDiffusionFields
from gpufleet.findings import count, listing, suggest
from gpufleet.kube.quantities import amount, format_bytes
from gpufleet.model.cluster import WHOLE, Cluster, Workload

_MPS_DAEMON = "NVIDIA/k8s-device-plugin cmd/mps-control-daemon/mps/"
# leejet/stable-diffusion.cpp docs/quantization_and_gguf.md: SD 1.x at 512x512.
_DEFAULT_MODEL_BYTES = 2_300_000_000

MPS_ON_MIG = declare(
    "mps-on-mig",
    "error",
    reason="The device plugin does not start with MPS on a node that has MIG instances.",
    fix="Use `mode: time-slicing`, which works on MIG instances, or remove `mig`.",
    source="NVIDIA/k8s-device-plugin cmd/nvidia-device-plugin/main.go",
)
TOO_MANY_CLIENTS = declare(
    "mps-too-many-replicas",
    "error",
    reason="An MPS server takes 48 clients, or 16 below compute capability 7.5.",
    fix="Lower `replicas`, or use time-slicing, which has no such limit.",
    source=f"{_MPS_DAEMON}device.go",
)
NOTHING_TO_SHARE = declare(
    "sharing-profile-not-offered",
    "error",
    reason="The device plugin passes over a resource that the node lacks, so nothing is shared.",
    fix="Name profiles that the pool's `mig` creates, or `gpu` for whole GPUs.",
    source="NVIDIA/k8s-device-plugin internal/rm/device_map.go",
)
TOO_LITTLE_MEMORY = declare(
    "gpu-memory-too-small",
    "error",
    reason="A card, a MIG instance and an MPS share each have a hard memory limit.",
    fix="Use a larger profile or card, or fewer MPS replicas.",
    source=f"{_MPS_DAEMON}daemon.go",
)
MEMORY_AT_RISK = declare(
    "gpu-memory-at-risk",
    "warning",
    reason="Time slices share a card's memory without limits, so a pod that needs more than its "
    "part fails once the others use theirs. The default Stable Diffusion model needs about 2.3 GB.",
    fix="Lower the pool's `sharing.replicas`, or use a pool of whole GPUs or MIG instances.",
    source="NVIDIA/cloud-native-docs gpu-operator/gpu-sharing.rst",
)
RANKS_SHARE_A_GPU = declare(
    "mpi-on-shared-gpus",
    "error",
    reason="Two shares can lie on one GPU, and NCCL refuses two ranks on one GPU.",
    fix="Run the job on a pool of whole GPUs.",
    source="NVIDIA/nccl, its check for a duplicate GPU",
)
RANKS_ON_MIG = declare(
    "mpi-on-mig",
    "warning",
    reason="NCCL on MIG is experimental at best, and instances cannot reach each other's memory.",
    fix="Run the job on whole GPUs, unless its ranks talk through MPI alone.",
    source="NVIDIA/nccl issue 1716",
)
SHM_ON_MPS = declare(
    "shm-on-mps",
    "error",
    reason="The device plugin mounts the MPS daemon's own /dev/shm into each pod.",
    fix="Remove `shm`, and any volume at /dev/shm.",
    source="NVIDIA/k8s-device-plugin internal/plugin/mps.go",
)


@checks_model(MPS_ON_MIG)
def mps_has_whole_gpus(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values():
        if pool.uses_mps and pool.has_mig and has_mig_hardware(pool):
            yield Problem((*pool.path, "sharing", "mode"), f"pool {pool.name} has both MPS and MIG")


@checks_model(TOO_MANY_CLIENTS, on=SCHEDULED)
def mps_replicas_are_served(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values():
        sharing, limit = pool.spec.sharing, pool.gpu.mps_limit
        if sharing and sharing.mode == "mps" and sharing.replicas > limit:
            message = f"a {pool.gpu_id} takes {limit} MPS clients, not {sharing.replicas}"
            fix = f"Use at most {limit} replicas, or time-slicing, which has no such limit."
            yield Problem((*pool.path, "sharing", "replicas"), message, fix)


@checks_model(NOTHING_TO_SHARE)
def shared_profiles_exist(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values():
        named = pool.spec.sharing.profiles if pool.spec.sharing else None
        path, offered = (*pool.path, "sharing", "profiles"), [offer.key for offer in pool.offers]
        if named == []:
            fix = "Name a profile, or remove `profiles` to share everything."
            yield Problem(path, f"pool {pool.name} has `sharing`, but shares no profile", fix)
        for index, profile in enumerate(named or ()):
            if profile not in offered:
                message = f"pool {pool.name} offers {listing(offered)}, but not {profile}"
                yield Problem((*path, index), message, suggest(profile, offered))


def _unit(workload: Workload) -> tuple[str, int]:
    """What one unit of the workload is, and the bytes that it can use at most."""
    offer, card = workload.offer, workload.pool.gpu_id
    device = f"a {card}" if offer.key == WHOLE else f"a {offer.key} instance"
    if offer.sharing == "mps":
        return f"one of {offer.replicas} MPS shares of {device}", offer.memory // offer.replicas
    return device, offer.memory


@checks_model(TOO_LITTLE_MEMORY, on=SCHEDULED)
def units_hold_the_memory(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads.values():
        needs, (unit, has) = amount(workload.spec.gpu_memory), _unit(workload)
        if needs and needs > has:
            message = f"{unit} holds {format_bytes(has)}, not {workload.spec.gpu_memory}"
            fix = _more_memory(workload, needs)
            yield Problem((*workload.path, "gpuMemory"), message, fix, about=workload.pool.path)


def _more_memory(workload: Workload, needs: int) -> str:
    shares = workload.offer.memory // needs
    if shares > 1:
        return f"Set the pool's `sharing.replicas` to {shares} or less."
    if shares:
        return "Use a pool that does not share its GPUs."
    larger = [offer.key for offer in workload.pool.offers if offer.memory >= needs]
    return f"Use the `profile` {listing(larger)}." if larger else "Use a larger profile or card."


@checks_model(MEMORY_AT_RISK, on=SCHEDULED)
def shares_leave_enough_memory(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads.values():
        spec, offer, (unit, has) = workload.spec, workload.offer, _unit(workload)
        needs, average = amount(spec.gpu_memory), offer.memory // offer.replicas
        is_default_model = isinstance(spec, StableDiffusionFields) and not (
            spec.model.url or spec.image
        )
        if needs and average < needs <= has:
            message = (
                f"{offer.replicas} time slices of {unit} average {format_bytes(average)} each, "
                f"and {workload.name} needs {spec.gpu_memory}"
            )
            fix = _more_memory(workload, needs)
            yield Problem((*workload.path, "gpuMemory"), message, fix, about=workload.pool.path)
        elif not needs and is_default_model and has < _DEFAULT_MODEL_BYTES:
            message = f"{unit} holds {format_bytes(has)}, and the model needs about 2.3 GB"
            fix = _more_memory(workload, _DEFAULT_MODEL_BYTES)
            yield Problem(workload.path, message, fix, about=workload.pool.path)


def _several_ranks(cluster: Cluster) -> Iterator[tuple[Workload, str]]:
    for workload in cluster.workloads.values():
        if workload.spec.type == "mpi" and (ranks := workload.pods * workload.spec.gpus) > 1:
            yield workload, f"{workload.name} runs {count(ranks, 'rank')}"


@checks_model(RANKS_SHARE_A_GPU)
def ranks_have_their_own_gpus(cluster: Cluster) -> Iterator[Problem]:
    for workload, runs in _several_ranks(cluster):
        if workload.offer.sharing:
            yield Problem(workload.path, f"{runs} on shared GPUs of pool {workload.pool.name}")


@checks_model(RANKS_ON_MIG)
def ranks_have_whole_gpus(cluster: Cluster) -> Iterator[Problem]:
    for workload, runs in _several_ranks(cluster):
        if workload.offer.key != WHOLE and not workload.offer.sharing:
            yield Problem(workload.path, f"{runs} on {workload.offer.key} instances")


@checks_model(SHM_ON_MPS)
def mps_keeps_its_shm(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads.values():
        if workload.spec.shm and workload.offer.sharing == "mps":
            message = f"pool {workload.pool.name} uses MPS, so `shm` cannot be set"
            yield Problem((*workload.path, "shm"), message)
