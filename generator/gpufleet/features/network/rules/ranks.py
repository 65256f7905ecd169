"""The GPUs and the transport of a job whose ranks work together, whatever starts them."""

from collections.abc import Iterator

from gpufleet.extension import shared_rules
from gpufleet.extension.inheritance import no_effect
from gpufleet.extension.rules import (
    SCHEDULED,
    Outcome,
    Problem,
    checks_model,
    checks_outcome,
    error,
    warning,
)
from gpufleet.features.gpu.rules.drivers import required_module
from gpufleet.features.gpu.rules.final_drivers import final_drivers
from gpufleet.findings import count, listing
from gpufleet.model.cluster import WHOLE, Cluster, Workload
from gpufleet.model.machine_fabrics import BY_HAND_ON_GKE, GKE_NETWORKS
from gpufleet.spec.types import Distributed

_NCCL = "NVIDIA/nccl docs/userguide/source/env.rst"

OVER_TCP = warning(
    "mpi-without-fabric",
    reason="Without `fabric`, NCCL uses TCP over the pod network although the nodes have RDMA.",
    fix="Add `fabric`.",
    source=_NCCL,
)
CROSSES_RAILS = warning(
    "mpi-may-cross-rails",
    reason="NCCL picks the port nearest to each GPU. Workers that hold different GPUs of their "
    "nodes may pair different rails, and unrouted RoCE rails then time out.",
    fix="Give each worker all of a node's GPUs, choose one rail in `rails`, or route the fabric.",
    source=_NCCL,
)
NO_GPUDIRECT = warning(
    "gpudirect-unavailable",
    reason="DMA-BUF needs the open kernel module. Without it or `peermem`, NCCL copies through "
    "host memory in silence.",
    fix="Set `driver.peermem: true`, use the open module, or set `gpuDirect: false`.",
    source="NVIDIA/cloud-native-docs gpu-operator/gpu-operator-rdma.rst",
)
RANKS_SHARE_A_GPU = error(
    "mpi-on-shared-gpus",
    reason="Two shares can lie on one GPU, and NCCL refuses two ranks on one GPU.",
    fix="Run the job on a pool of whole GPUs.",
    source="NVIDIA/nccl, its check for a duplicate GPU",
    consequences=("capacity", "shares"),
)
RANKS_ON_MIG = warning(
    "mpi-on-mig",
    reason="NCCL on MIG is experimental at best, and instances cannot reach each other's memory.",
    fix="Run the job on whole GPUs, unless its ranks talk through MPI alone.",
    source="NVIDIA/nccl issue 1716",
)


@checks_model(OVER_TCP)
def jobs_use_the_fabric(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads_of(Distributed):
        # One node of PyTorch is the usual way to run on one machine.
        if workload.keeps_to_a_rack or not (workload.spans_nodes or workload.type.operator):
            continue
        if not workload.fabric and (fabrics := list(workload.pool.spec.fabrics)):
            although = f"although pool {workload.pool.name} is on {listing(fabrics)}"
            message = f"{workload.name} uses TCP, {although}"
            yield Problem(workload.path, message, f"Add `fabric: {fabrics[0]}`.")
        elif not workload.fabric and workload.pods > 1 and (machine := workload.pool.machine):
            is_by_hand = "NCCL_NET" in workload.spec.env
            if machine.link in GKE_NETWORKS and not is_by_hand:
                lacks = f"gpufleet does not set up {GKE_NETWORKS[machine.link]}"
                yield Problem(workload.path, f"{workload.name} uses TCP: {lacks}", BY_HAND_ON_GKE)


@checks_model(CROSSES_RAILS)
def workers_stay_on_their_rails(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads_of(Distributed):
        fabric = workload.fabric.spec if workload.fabric else None
        if not fabric or fabric.link != "ethernet" or fabric.mode == "existing" or fabric.gateways:
            continue
        gpus, per_node = workload.spec.gpus, workload.pool.spec.gpus_per_node
        if fabric.per_rail and len(workload.networks) > 1 and workload.pods > 1 and gpus < per_node:
            holds = f"each worker of {workload.name} holds {gpus} of a node's {per_node} GPUs"
            message = f"{holds}, on {len(workload.networks)} unrouted rails"
            yield Problem((*workload.path, "gpus"), message)


@checks_outcome(NO_GPUDIRECT)
def gpudirect_has_a_way(outcome: Outcome) -> Iterator[Problem]:
    cluster = outcome.cluster
    without = {
        pool.name
        for _, _, pool, driver in final_drivers(outcome)
        if not driver.peermem and (required_module(pool) or driver.kernel_module) == "proprietary"
    }
    for workload in cluster.workloads_of(Distributed):
        pool = workload.pool.name
        if workload.fabric and workload.fields(Distributed).gpu_direct and pool in without:
            why = f"pool {pool} has the proprietary module and no `peermem`"
            yield Problem((*workload.path, "fabric"), f"{workload.name} gets no GPUDirect: {why}")


def _several_ranks(cluster: Cluster) -> Iterator[tuple[Workload, str]]:
    for workload in cluster.workloads_of(Distributed):
        if (ranks := workload.pods * workload.spec.gpus) > 1:
            yield workload, f"{workload.name} runs {count(ranks, 'rank')}"


@checks_model(RANKS_SHARE_A_GPU, on=SCHEDULED)
def ranks_have_their_own_gpus(cluster: Cluster) -> Iterator[Problem]:
    for workload, runs in _several_ranks(cluster):
        if workload.offer.sharing:
            yield Problem(workload.path, f"{runs} on shared GPUs of pool {workload.pool.name}")


@checks_model(RANKS_ON_MIG, on=SCHEDULED)
def ranks_have_whole_gpus(cluster: Cluster) -> Iterator[Problem]:
    for workload, runs in _several_ranks(cluster):
        if workload.offer.key != WHOLE and not workload.offer.sharing:
            yield Problem(workload.path, f"{runs} on {workload.offer.key} instances")


@checks_model(shared_rules.NO_EFFECT)
def gpudirect_has_a_fabric(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads_of(Distributed):
        if workload.fields(Distributed).gpu_direct and not workload.fabric:
            yield from no_effect(cluster, (*workload.path, "gpuDirect"), "without `fabric`")
