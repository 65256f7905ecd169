"""Whether an MPIJob's launcher starts, reaches its workers, and finds room for its ranks."""

import re
from collections.abc import Iterator
from typing import Any

from gpufleet.extension.inspection import blame, is_changed, is_on, namespace_of
from gpufleet.extension.node_matching import NodeMatcher
from gpufleet.extension.object_checks import Flaw, checks_containers, checks_edited
from gpufleet.extension.rules import Outcome, Problem, checks_outcome, error, warning
from gpufleet.features.mpi.rules.workloads import MPIRUN_TWICE
from gpufleet.features.network.rules.ranks import RANKS_ON_MIG, RANKS_SHARE_A_GPU
from gpufleet.findings import count, listing
from gpufleet.kube.containers import Container, command_line
from gpufleet.kube.objects import Object, describe, dig, dig_map, dig_maps, text
from gpufleet.kube.quantities import pod_requests
from gpufleet.model.cluster import WHOLE, Offer

_CONTROLLER = "kubeflow/mpi-operator pkg/controller/mpi_job_controller.go"
_FOR_RANKS = ("command", "args", "env", "envFrom")
# A script of any other name may well start sshd.
_NOT_SSHD = re.compile(r"python[0-9.]*|torchrun|mpirun|horovodrun|deepspeed|sleep|tail")
_OWN_PLACEMENT = ("oversubscribe", "hostfile", "--host", "-H", "-host")

NOT_FOR_RANKS = error(
    "mpi-pod-misses-the-ranks",
    reason="A worker's container runs sshd, and ranks start under that. Another command leaves the "
    "launcher nothing to reach, and no rank sees the container's variables.",
    fix="Use the workload's own `command`, `args` and `env`.",
    source=_CONTROLLER,
)
NOT_ROOT = error(
    "mpi-user-not-root",
    reason="The operator mounts the ssh keys under /root/.ssh, where no other user can read them, "
    "so the launcher cannot log in to a worker.",
    fix="Run it as root. For an image that is built for another user, patch that user into both "
    "the Launcher and the Worker, and the user's .ssh folder into `sshAuthMountPath`.",
    source=_CONTROLLER,
)
GANG_WAITS = error(
    "mpi-gang-waits-for-launcher",
    reason="A gang scheduler places no worker until the launcher exists too, and the operator "
    "creates the launcher only once the workers run.",
    fix="Patch `launcherCreationPolicy: AtStartup` into the MPIJob, or make the gang's size the "
    "number of workers.",
    source="kubeflow/mpi-operator pkg/controller/podgroup.go",
)
MAY_BE_A_GANG = warning(
    "mpi-scheduler-may-gang",
    reason="If the MPI operator makes gangs for this scheduler, each counts the launcher, which is "
    "created only once the workers run. Neither would ever start.",
    fix="Patch `launcherCreationPolicy: AtStartup` into the MPIJob.",
    source=GANG_WAITS.source,
)


def _role(obj: Object, name: str) -> dict[str, Any]:
    return dig_map(obj, "spec", "mpiReplicaSpecs", name)


def _main(obj: Object, role: str) -> dict[str, Any]:
    """The operator wires up the first container alone."""
    return next(iter(dig_maps(_role(obj, role), "template", "spec", "containers")), {})


def _number(value: Any, *path: str, default: int) -> int:
    found = dig(value, *path)
    return found if isinstance(found, int) else default


def _workers(obj: Object) -> int:
    return _number(_role(obj, "Worker"), "replicas", default=0)


def _slots(obj: Object) -> int:
    return _workers(obj) * _number(obj, "spec", "slotsPerWorker", default=1)


@checks_edited(NOT_FOR_RANKS, "MPIJob")
def workers_run_sshd(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    worker = _main(obj, "Worker")
    line = command_line(worker)
    # Someone who starts sshd their own way knows how the container is used.
    if any("sshd" in entry for entry in line):
        return
    if outcome.built.origin(obj).place:
        if line and _NOT_SSHD.fullmatch(program := line[0].rpartition("/")[2]):
            fix = "Remove the worker's `command` and `args`, and run the program from the launcher."
            yield "command", f"has workers that run {program} instead of sshd", fix
    elif keys := [key for key in _FOR_RANKS if worker.get(key)]:
        given = listing(f"`{key}`" for key in keys)
        yield keys[0], f"has workers whose {given} would not reach the ranks"


def _user(obj: Object, role: str) -> int | str | None:
    """None where the image decides."""
    pod = dig_map(_role(obj, role), "template", "spec", "securityContext")
    context = pod | dig_map(_main(obj, role), "securityContext")
    user = context.get("runAsUser", "other than root" if is_on(context, "runAsNonRoot") else None)
    return user if isinstance(user, int | str) else None


@checks_edited(NOT_ROOT, "MPIJob")
def users_can_read_their_keys(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    folder = text(obj, "spec", "sshAuthMountPath") or "/root/.ssh"
    for role in ("Worker", "Launcher") if folder.startswith("/root/") else ():
        # With a command of its own, a worker may have copied the keys.
        is_own_way = role == "Worker" and command_line(_main(obj, role))
        if (user := _user(obj, role)) and not is_own_way:
            yield "runAs", f"runs its {role} as user {user}, with its ssh keys in {folder}"
            return


def _waits_for_workers(obj: Object) -> bool:
    return text(obj, "spec", "launcherCreationPolicy") == "WaitForWorkersReady"


def _gang_size(outcome: Outcome, obj: Object) -> int | None:
    """From the job's scheduling policy, or from a PodGroup that its workers name."""
    if "schedulingPolicy" in (policy := dig_map(obj, "spec", "runPolicy")):
        return _number(policy, "schedulingPolicy", "minAvailable", default=_workers(obj) + 1)
    metadata = dig_map(_role(obj, "Worker"), "template", "metadata")
    notes = dig_map(metadata, "labels") | dig_map(metadata, "annotations")
    names = [value for key, value in notes.items() if "group" in key]
    for group in outcome.built.objects("PodGroup") if names else ():
        if namespace_of(group) == namespace_of(obj) and group["metadata"]["name"] in names:
            return _number(group, "spec", "minMember", default=0)
    return None


@checks_outcome(GANG_WAITS)
def gangs_can_form(outcome: Outcome) -> Iterator[Problem]:
    for obj in filter(_waits_for_workers, outcome.built.objects("MPIJob")):
        if (size := _gang_size(outcome, obj) or 0) > _workers(obj):
            has = f"only its {count(_workers(obj), 'worker')} exist before they run"
            message = f"{describe(obj)} needs a gang of {size} pods, but {has}"
            yield blame(outcome, obj, "schedulingPolicy", message)


@checks_edited(MAY_BE_A_GANG, "MPIJob")
def other_schedulers_may_make_gangs(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    scheduler = text(_role(obj, "Worker"), "template", "spec", "schedulerName")
    is_other = scheduler not in ("", "default-scheduler")
    if is_other and _waits_for_workers(obj) and _gang_size(outcome, obj) is None:
        yield "schedulerName", f"has workers that {scheduler} may hold until the launcher exists"


@checks_containers(MPIRUN_TWICE)
def ranks_fit_the_slots(outcome: Outcome, container: Container) -> Iterator[Flaw]:
    obj = container.obj
    if obj["kind"] != "MPIJob" or not is_changed(outcome, obj) or not _workers(obj):
        return
    launchers = [word for word in container.words if word.endswith(("mpirun", "mpiexec"))]
    flag, ranks = container.option("-np", "--np") or ("", "")
    is_placed = any(each in word for word in container.words for each in _OWN_PLACEMENT)
    is_counted = launchers and re.fullmatch("[0-9]{1,9}", ranks) and not is_placed
    is_reported = outcome.is_refused(outcome.built.origin(obj).path, MPIRUN_TWICE)
    slots = _slots(obj) + _slots(obj) // _workers(obj) * is_on(obj, "spec", "runLauncherAsWorker")
    if is_counted and int(ranks) > slots and not is_reported:
        fix = f"Make {flag} the number of workers times `slotsPerWorker`."
        yield flag, f"starts {ranks} ranks on {count(slots, 'slot')}", fix


def _offers(outcome: Outcome, obj: Object) -> list[Offer]:
    """What the workers may get, for a job of several ranks that the spec's keys do not tell."""
    template, path = dig_map(_role(obj, "Worker"), "template"), outcome.built.origin(obj).path
    if _slots(obj) < 2 or outcome.is_refused(path, RANKS_SHARE_A_GPU, RANKS_ON_MIG):
        return []
    pools, requests = NodeMatcher(outcome.cluster).pools_for(template), pod_requests(template)
    return [offer for pool in pools for offer in pool.offers if offer.resource in requests]


@checks_edited(RANKS_SHARE_A_GPU, "MPIJob")
def final_ranks_have_their_own_gpus(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    if (offers := _offers(outcome, obj)) and all(offer.sharing for offer in offers):
        yield "nodeSelector", f"runs {_slots(obj)} ranks on shared GPUs"


@checks_edited(RANKS_ON_MIG, "MPIJob")
def final_ranks_have_whole_gpus(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    offers = _offers(outcome, obj)
    if offers and all(offer.key != WHOLE and not offer.sharing for offer in offers):
        yield "nodeSelector", f"runs {_slots(obj)} ranks on {offers[0].key} instances"
