"""An MPI workload's program and transport."""

from __future__ import annotations

from collections.abc import Iterator

from gpufleet.extension.rules import Problem, checks_model, declare
from gpufleet.features.mpi.fields import MpiFields
from gpufleet.findings import listing
from gpufleet.kube.objects import dig_maps
from gpufleet.model.cluster import Cluster

_NCCL = "NVIDIA/nccl docs/userguide/source/env.rst"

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


@checks_model(MPIRUN_TWICE)
def ranks_are_left_to_gpufleet(cluster: Cluster) -> Iterator[Problem]:
    for load in cluster.workloads_of(MpiFields):
        program = "".join(load.spec.command[:1]).rpartition("/")[2]
        if program in ("mpirun", "mpiexec", "horovodrun"):
            yield Problem((*load.path, "command"), f"every rank would start {program} again")
        for flag in {"-n", "-np", "--n", "--np", "-c"}.intersection(
            load.fields(MpiFields).mpirun_args
        ):
            message = f"{flag} would overrule the {load.pods * load.spec.gpus} derived ranks"
            yield Problem((*load.path, "mpirunArgs"), message, f"Remove {flag} and its number.")


@checks_model(NOT_FOR_RANKS)
def workers_run_sshd(cluster: Cluster) -> Iterator[Problem]:
    for load in cluster.workloads_of(MpiFields):
        for main in (c for c in dig_maps(load.spec.pod, "containers") if c.get("name") == "main"):
            # Someone who starts sshd their own way knows how the container is used.
            if "sshd" not in repr([main.get("command"), main.get("args")]):
                keys = [
                    f"`{key}`" for key in ("command", "args", "env", "envFrom") if main.get(key)
                ]
                if keys:
                    message = f"the worker's {listing(keys)} would not reach the ranks"
                    yield Problem((*load.path, "pod"), message)


@checks_model(OVER_TCP)
def mpi_uses_the_fabric(cluster: Cluster) -> Iterator[Problem]:
    for load in cluster.workloads_of(MpiFields):
        if not load.fabric and (fabrics := list(load.pool.spec.fabrics)):
            message = (
                f"{load.name} uses TCP, although pool {load.pool.name} is on {listing(fabrics)}"
            )
            yield Problem(load.path, message, f"Add `fabric: {fabrics[0]}`.")


@checks_model(CROSSES_RAILS)
def workers_stay_on_their_rails(cluster: Cluster) -> Iterator[Problem]:
    for load in cluster.workloads_of(MpiFields):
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
