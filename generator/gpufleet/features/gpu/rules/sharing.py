"""Time-slicing and MPS: what the device plugin refuses, and what a share can hold."""

from collections.abc import Iterator

from gpufleet.extension.inheritance import no_effect
from gpufleet.extension.rules import SCHEDULED, Problem, checks_model, error
from gpufleet.extension.shared_rules import MEMORY_AT_RISK, NO_EFFECT
from gpufleet.features.gpu.rules.mig import has_mig_hardware
from gpufleet.findings import listing, suggest
from gpufleet.kube.quantities import amount, format_bytes
from gpufleet.model.cluster import WHOLE, Cluster, Pool, Workload

_MPS_DAEMON = "NVIDIA/k8s-device-plugin cmd/mps-control-daemon/mps/"

MPS_ON_MIG = error(
    "mps-on-mig",
    reason="The device plugin does not start with MPS on a node that has MIG instances.",
    fix="Use `mode: time-slicing`, which works on MIG instances, or remove `mig`.",
    source="NVIDIA/k8s-device-plugin cmd/nvidia-device-plugin/main.go",
)
TOO_MANY_CLIENTS = error(
    "mps-too-many-replicas",
    reason="An MPS server takes 48 clients, or 16 below compute capability 7.5.",
    fix="Lower `replicas`, or use time-slicing, which has no such limit.",
    source=f"{_MPS_DAEMON}device.go",
)
NOTHING_TO_SHARE = error(
    "sharing-profile-not-offered",
    reason="The device plugin passes over a resource that the node lacks, so nothing is shared.",
    fix="Name profiles that the pool's `mig` creates, or `gpu` for whole GPUs.",
    source="NVIDIA/k8s-device-plugin internal/rm/device_map.go",
    consequences=("capacity",),
)
TOO_LITTLE_MEMORY = error(
    "gpu-memory-too-small",
    reason="A card, a MIG instance and an MPS share each have a hard memory limit.",
    fix="Use a larger profile or card, or fewer MPS replicas.",
    source=f"{_MPS_DAEMON}daemon.go",
)
SHM_ON_MPS = error(
    "shm-on-mps",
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


def unit_memory(workload: Workload) -> tuple[str, int]:
    """What one unit of the workload is, and the bytes that it can use at most."""
    offer, card = workload.offer, workload.pool.gpu_id
    device = f"a {card}" if offer.key == WHOLE else f"a {offer.key} instance"
    if offer.sharing == "mps":
        return f"one of {offer.replicas} MPS shares of {device}", offer.memory // offer.replicas
    return device, offer.memory


@checks_model(TOO_LITTLE_MEMORY, on=SCHEDULED)
def units_hold_the_memory(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads.values():
        needs, (unit, has) = amount(workload.spec.gpu_memory), unit_memory(workload)
        if needs and needs > has:
            message = f"{unit} holds {format_bytes(has)}, not {workload.spec.gpu_memory}"
            fix = how_to_get_memory(workload, needs)
            yield Problem((*workload.path, "gpuMemory"), message, fix, about=workload.pool.path)


def how_to_get_memory(workload: Workload, needs: int) -> str:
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
        spec, offer, (unit, has) = workload.spec, workload.offer, unit_memory(workload)
        needs, average = amount(spec.gpu_memory), offer.memory // offer.replicas
        if needs and average < needs <= has:
            message = (
                f"{offer.replicas} time slices of {unit} average {format_bytes(average)} each, "
                f"and {workload.name} needs {spec.gpu_memory}"
            )
            fix = how_to_get_memory(workload, needs)
            yield Problem((*workload.path, "gpuMemory"), message, fix, about=workload.pool.path)


@checks_model(SHM_ON_MPS)
def mps_keeps_its_shm(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads.values():
        if workload.spec.shm and workload.offer.sharing == "mps":
            message = f"pool {workload.pool.name} uses MPS, so `shm` cannot be set"
            yield Problem((*workload.path, "shm"), message)


def refuses_several_shares(cluster: Cluster, pool: Pool) -> bool:
    sharing = pool.spec.sharing
    if sharing and sharing.allow_multiple:
        return sharing.mode == "mps" and not cluster.stack.allows_multiple_mps_shares
    return sharing is not None


@checks_model(NO_EFFECT)
def several_shares_can_be_allowed(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values():
        sharing = pool.spec.sharing
        if sharing and sharing.allow_multiple and refuses_several_shares(cluster, pool):
            path = (*pool.path, "sharing", "allowMultiple")
            yield from no_effect(cluster, path, f"with MPS on stack {cluster.spec.stack}")
