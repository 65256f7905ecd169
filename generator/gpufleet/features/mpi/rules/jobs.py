"""Patched or carried MPIJobs. The operator has no webhook, so a bad job just never starts."""

import re
from collections.abc import Iterator

from gpufleet.extension.inspection import blame, edited
from gpufleet.extension.object_checks import ADDED_VOLUMES, Flaw, checks_edited
from gpufleet.extension.rules import Outcome, Problem, checks_outcome, error, warning
from gpufleet.extension.shared_rules import LABEL_LENGTH, NOT_IN_TREE
from gpufleet.features.mpi import build as mpi
from gpufleet.kube.objects import Object, describe, dig, dig_map, dig_maps

_COUNTS = ("ttlSecondsAfterFinished", "activeDeadlineSeconds", "backoffLimit")
ADDED_VOLUMES["MPIJob"] = ("ssh-auth", "mpi-job-config")

INVALID_JOB = error(
    "mpijob-invalid",
    reason="The API server stores such a job, and the operator gives it one event and no status.",
    fix="Correct the job, or make it a workload of the type `mpi`.",
    source="kubeflow/mpi-operator pkg/apis/kubeflow/validation/validation.go",
)
KEEPS_GPUS = warning(
    "mpijob-keeps-gpus",
    reason="By default the workers of a finished MPIJob keep running, and keep their GPUs.",
    fix="Set `runPolicy.cleanPodPolicy: Running`.",
    source="kubeflow/mpi-operator pkg/controller/mpi_job_controller.go",
)


def _flaws(obj: Object, *, is_carried: bool) -> Iterator[Flaw]:
    spec = dig_map(obj, "spec")
    roles, policy = dig_map(spec, "mpiReplicaSpecs"), dig_map(spec, "runPolicy")
    workers = dig(roles, "Worker", "replicas")
    if "Launcher" not in roles or dig(roles, "Launcher", "replicas") not in (None, 1):
        yield "Launcher", "needs exactly one Launcher"
    if "Worker" in roles and not (isinstance(workers, int) and workers > 0):
        yield "replicas", "needs Worker replicas of 1 or more"
    elif is_carried and workers:
        host = f"{obj['metadata']['name']}-worker-{workers - 1}"
        if len(host) > LABEL_LENGTH or not re.fullmatch("[a-z][-a-z0-9]*", host):
            yield "name", f"has a worker {host}, which is not a host name of up to 63 characters"
    for name, role in roles.items():
        if not dig_maps(role, "template", "spec", "containers"):
            yield name, f"has no container for its {name}"
        if dig(role, "restartPolicy") not in (None, "Never", "OnFailure"):
            yield "restartPolicy", f"needs the restartPolicy Never or OnFailure for its {name}"
    if policy.get("cleanPodPolicy") not in (None, "None", "Running", "All"):
        yield "cleanPodPolicy", "needs the cleanPodPolicy None, Running or All"
    numbers = {key: policy.get(key) for key in _COUNTS}
    numbers["slotsPerWorker"] = spec.get("slotsPerWorker")
    for key, number in numbers.items():
        if isinstance(number, int) and number < 0:
            yield key, f"has a negative {key}"


@checks_edited(INVALID_JOB, "MPIJob")
def jobs_are_valid(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    if obj["apiVersion"] == mpi.API:
        yield from _flaws(obj, is_carried=outcome.built.origin(obj).place is not None)
    elif outcome.cluster.installs("mpi"):
        yield "apiVersion", f"is {obj['apiVersion']}, and the operator serves {mpi.API}"


@checks_outcome(KEEPS_GPUS)
def finished_jobs_free_their_gpus(outcome: Outcome) -> Iterator[Problem]:
    for obj in edited(outcome, "MPIJob"):
        keeps = dig(obj, "spec", "runPolicy", "cleanPodPolicy") in (None, "None")
        if keeps and obj["apiVersion"] == mpi.API:
            message = f"the workers of {describe(obj)} keep their GPUs after it ends"
            yield blame(outcome, obj, "cleanPodPolicy", message)


@checks_outcome(NOT_IN_TREE)
def mpi_jobs_have_an_operator(outcome: Outcome) -> Iterator[Problem]:
    cluster = outcome.cluster
    if "mpi" not in cluster.operators and cluster.spec.operators.mpi.manage == "all":
        for obj in edited(outcome, "MPIJob")[:1]:
            needs = "needs the MPI operator, which only an `mpi` workload installs"
            fix = "If someone else installs it, say so with `operators.mpi.manage: config`."
            yield blame(outcome, obj, "MPIJob", f"{describe(obj)} {needs}", fix)
