"""An MPI workload's name and program."""

import re
from collections.abc import Iterator

from gpufleet.extension import shared_rules
from gpufleet.extension.inheritance import no_effect
from gpufleet.extension.rules import (
    SCHEDULED,
    Problem,
    checks_model,
    error,
    warning,
)
from gpufleet.features.mpi.fields import MpiFields
from gpufleet.kube.containers import option_in, words_of
from gpufleet.model.cluster import Cluster, Workload

# Open MPI 4 copies a host name, up to its first digit, into 50 bytes.
NAME_LENGTH = 40

MPIRUN_TWICE = error(
    "mpirun-given-twice",
    reason="gpufleet starts mpirun, with one rank for each GPU of each worker.",
    fix="Give only the program of a rank in `command`; `workers` and `gpus` set the ranks.",
    source="open-mpi/ompi, which refuses an mpirun under mpirun",
)
MARK_UNREACHABLE = warning(
    "bandwidth-out-of-reach",
    reason="Bus bandwidth is 0 with one rank, a fraction of its peak with small messages, and "
    "across "
    "many nodes less than the sum of one node's rails. The test would fail on sound hardware.",
    fix="Lower `minBandwidth`, or remove it.",
    source="NVIDIA/nccl-tests doc/PERFORMANCE.md",
)


@checks_model(MPIRUN_TWICE, on=SCHEDULED)
def ranks_are_left_to_gpufleet(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads_of(MpiFields):
        program = "".join(workload.spec.command[:1]).rpartition("/")[2]
        if program in ("mpirun", "mpiexec", "horovodrun"):
            yield Problem((*workload.path, "command"), f"every rank would start {program} again")
        spec = workload.fields(MpiFields)
        for flag in {"-n", "-np", "--n", "--np", "-c"}.intersection(spec.mpirun_args):
            message = f"{flag} would overrule the {workload.pods * spec.gpus} derived ranks"
            yield Problem((*workload.path, "mpirunArgs"), message, f"Remove {flag} and its number.")


@checks_model(shared_rules.NAME_TOO_LONG)
def names_fit_open_mpi(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads_of(MpiFields):
        yield from shared_rules.hashed_name_too_long(workload, "MPIJob", NAME_LENGTH)


@checks_model(shared_rules.NOT_A_HOST_NAME)
def open_mpi_can_read_the_numbers(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads_of(MpiFields):
        # A name that starts with a digit is reported for its Service.
        if re.match("[^0-9].*[0-9]{10}", workload.name):
            yield Problem(workload.path, f"Open MPI cannot read the number in {workload.name}")


@checks_model(shared_rules.NO_EFFECT)
def bandwidth_is_measured(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads_of(MpiFields):
        if workload.spec.command and not workload.spec.command[0].endswith("_perf"):
            yield from no_effect(
                cluster, (*workload.path, "minBandwidth"), "for a program of your own"
            )


def _rails_gbytes(workload: Workload) -> int | None:
    """What all of a node's rails carry together, where its machine tells."""
    machine = workload.pool.machine
    return (machine and machine.rail_gbps and machine.rail_gbps * len(machine.rails) // 8) or None


@checks_model(MARK_UNREACHABLE)
def marks_can_be_reached(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads_of(MpiFields):
        spec, path = workload.fields(MpiFields), (*workload.path, "minBandwidth")
        if not (mark := spec.min_bandwidth):
            continue
        _, smallest = option_in(words_of([*spec.command, *spec.args]), "-b", "--minbytes") or (
            "",
            "1G",
        )
        # Two nodes can exceed the sum of their rails.
        most = _rails_gbytes(workload) if spec.workers > 2 and not workload.uses_nvlink else None
        if spec.workers * spec.gpus == 1:
            yield Problem(path, f"{workload.name} has one rank, whose bus bandwidth is 0")
        elif re.fullmatch("[0-9]{1,6}|[0-9]{1,3}[Kk]", smallest):
            message = f"{workload.name} is judged by its average over all sizes from {smallest} on"
            yield Problem(path, message, "Start at a large size, such as -b 512M.")
        elif most and mark > most:
            yield Problem(
                path, f"{workload.name} must reach {mark} GB/s, and a node's rails carry {most}"
            )
