"""Pods and Slurm jobs that can never run, or will wait. These rules read `capacity`'s model."""

from collections.abc import Iterator

from gpufleet.extension.pods import workload_of
from gpufleet.extension.rules import SCHEDULED, Outcome, Problem, checks_outcome, error, warning
from gpufleet.findings import count, listing, suggest
from gpufleet.model import capacity
from gpufleet.model.capacity import Placement, format_amount, node_resources
from gpufleet.model.demand import Demand
from gpufleet.model.pools import is_gpu_resource
from gpufleet.spec.ranges import fold

_SCHEDULER = "the Kubernetes scheduler"
_KEYS = {"cpu": "cpus", "memory": "memory"}
# The kubelet's default `maxPods`.
_MAX_PODS = {"kubernetes": 110, "openshift": 250}

NOT_ADVERTISED = error(
    "resource-not-advertised",
    reason="A pod that asks for a resource which its nodes do not advertise stays Pending.",
    fix="Ask for a resource that `gpufleet capacity` lists.",
    source=_SCHEDULER,
)
NO_NODE_MATCHES = error(
    "pod-matches-no-node",
    reason="The pod's selector, affinity or missing tolerations rule out every GPU node.",
    fix="Select a pool's nodes, and tolerate the taints in its `tolerate`.",
    source=_SCHEDULER,
)
POD_TOO_LARGE = error(
    "pod-larger-than-node",
    reason="A pod, or a Slurm job of gpufleet's, runs on one node.",
    fix="Ask for less, or use a pool with larger nodes.",
    source=_SCHEDULER,
)
JOB_TOO_LARGE = error(
    "mpi-larger-than-pool",
    reason="A job across nodes starts only when every worker runs. Those that fit keep their GPUs.",
    fix="Lower `workers` or `gpus`, or add nodes.",
    source="kubeflow/mpi-operator pkg/controller/mpi_job_controller.go",
)
OVER_QUOTA = error(
    "over-quota",
    reason="The quota refuses one pod, or part of an MPI job, even while nothing else runs.",
    fix="Raise the tenant's `quota`, or ask for less.",
    source="Kubernetes' ResourceQuota admission",
)
WILL_WAIT = warning(
    "pods-will-wait",
    reason="More is asked for than the pool or the quota has, so some pods or jobs wait until "
    "others end.",
    fix="Ask for fewer pods, or add capacity. `gpufleet capacity` shows what takes it.",
    source=_SCHEDULER,
)
WAITS_FOR_REPAIR = warning(
    "maintenance-leaves-too-little",
    reason="Pods that already run on nodes in `maintenance` go on. Those that start or restart "
    "find too little room on the others.",
    fix="Lower the workload's size until the nodes are back, or let it wait.",
    source=_SCHEDULER,
)
TOO_MANY_PODS = warning(
    "more-pods-than-nodes-run",
    reason="By default a kubelet runs 110 pods, or 250 on OpenShift, however many shares it has.",
    fix="Raise the kubelet's `maxPods`, or run fewer replicas.",
    source="the kubelet's defaults",
)


def why_waiting(placement: Placement) -> str:
    demand, short_of = placement.demand, placement.short_of or ""
    pools = f"pool{'s' * (len(demand.pools) > 1)} {listing(demand.pools)}"
    reasons = {
        capacity.QUOTA: f"the quota of {demand.namespace} has no room",
        capacity.QUEUE: f"the queue of {demand.queue} has no room in {pools}",
        capacity.RACK: f"no one rack of {pools} has room for them all",
        capacity.NO_NODE: "no node matches",
        capacity.NODES: f"each needs a node of its own in {pools}",
    }
    reason = reasons.get(short_of, f"too little {short_of} is left in {pools}")
    if placement.stranded:
        reason += f"; without a gang scheduler, {placement.stranded} of them still take their GPUs"
    return reason


def _placements(outcome: Outcome) -> Iterator[tuple[Demand, Placement]]:
    """Those that no earlier finding explains. A repair must be able to be committed."""
    for placement in outcome.capacity_once_repaired.placements:
        demand = placement.demand
        is_fine = placement.running == demand.pods and placement.room_alone
        if is_fine or not _follows_from_other_mistake(outcome, demand):
            yield demand, placement


def _follows_from_other_mistake(outcome: Outcome, demand: Demand) -> bool:
    pools = (("pools", pool) for pool in demand.pools)
    entries = (demand.path, ("tenants", demand.namespace or ""), *pools)
    return any(outcome.has_consequence(entry, "capacity") for entry in entries)


def _has_workers(outcome: Outcome, demand: Demand) -> bool:
    """A queue makes a gang of any job."""
    workload = workload_of(outcome.cluster, demand.path)
    return workload.type.is_distributed if workload else demand.gang


def _problem(demand: Demand, key: str, message: str, fix: str | None = None) -> Problem:
    return Problem((*demand.path, key), message, fix, demand.place)


def _lacking(outcome: Outcome, demand: Demand) -> str | None:
    """A resource of gpufleet's that none of the demand's pools has."""
    for resource in demand.requests:
        offering = {p.name for p in outcome.cluster.pools.values() if resource in p.advertised}
        if offering.isdisjoint(demand.pools) and (offering or is_gpu_resource(resource)):
            return resource
    return None


@checks_outcome(NOT_ADVERTISED)
def resources_are_advertised(outcome: Outcome) -> Iterator[Problem]:
    pools = outcome.cluster.pools
    for demand, placement in _placements(outcome):
        if demand.pools and not placement.room_alone and (resource := _lacking(outcome, demand)):
            offered = dict.fromkeys(key for name in demand.pools for key in pools[name].advertised)
            where = f"pool {listing(demand.pools)}"
            if others := [pool.name for pool in pools.values() if resource in pool.advertised]:
                advice = "select those nodes and tolerate their taints"
                fix = f"Pool {listing(others)} has it: {advice}."
            else:
                where, fix = "any pool", suggest(resource, offered)
            message = f"{demand.name} asks for {resource}, which is not advertised by {where}"
            yield _problem(demand, "pod", message, fix)


@checks_outcome(NO_NODE_MATCHES)
def some_node_matches(outcome: Outcome) -> Iterator[Problem]:
    for demand, _ in _placements(outcome):
        if not demand.pools:
            message = f"the selectors and tolerations of {demand.name} allow no GPU node"
            yield _problem(demand, "pod", message)


def _fits(room: dict[str, int], demand: Demand) -> list[float]:
    """How much of each request a node covers, the least first."""
    return sorted(room.get(key, 0) / each for key, each in demand.requests.items() if each)


@checks_outcome(POD_TOO_LARGE, on=SCHEDULED)
def pods_fit_a_node(outcome: Outcome) -> Iterator[Problem]:
    cluster = outcome.cluster
    for demand, placement in _placements(outcome):
        if not demand.pools or placement.room_alone or _lacking(outcome, demand):
            continue
        rooms = {
            name: node_resources(cluster, cluster.pools[name])
            for name in placement.admission.pools(demand)
        }
        pool = max(rooms, key=lambda name: _fits(rooms[name], demand))
        room = rooms[pool]
        keys = [key for key in demand.requests if any(key in other for other in rooms.values())]
        key = next(key for key in keys if room.get(key, 0) < demand.requests[key])
        wanted, has = demand.requests[key], room.get(key, 0)
        message = (
            f"{demand.name} asks for {format_amount(key, wanted)} {key}, "
            f"and a node of pool {pool} has {format_amount(key, has)}"
        )
        yield _problem(demand, _KEYS.get(key, "gpus"), message)


@checks_outcome(JOB_TOO_LARGE, on=SCHEDULED)
def gangs_fit_their_pool(outcome: Outcome) -> Iterator[Problem]:
    for demand, placement in _placements(outcome):
        room = placement.room_alone
        if demand.gang and 0 < room < demand.pods:
            message = (
                f"{demand.name} needs {count(demand.pods, 'worker')} at once, "
                f"and {'a rack of ' * (demand.nvlink == 'rack')}pool {listing(demand.pools)} "
                f"holds {room} of that size"
            )
            fix = f"Use at most {count(room, 'worker')}, make each smaller, or add nodes."
            key = "workers" if _has_workers(outcome, demand) else "replicas"
            yield _problem(demand, key, message, fix)


@checks_outcome(OVER_QUOTA)
def quotas_admit_the_least(outcome: Outcome) -> Iterator[Problem]:
    for demand, placement in _placements(outcome):
        pods = demand.pods if demand.gang else min(demand.pods, 1)
        if placement.quota_alone < pods <= placement.room_alone:
            quota = outcome.built.quotas[demand.namespace or ""]
            key = next(k for k, n in demand.requests.items() if pods * n > quota.get(k, pods * n))
            message = (
                f"{demand.name} needs {format_amount(key, pods * demand.requests[key])} {key}, "
                f"and the quota of {demand.namespace} is {format_amount(key, quota[key])}"
            )
            fix = f"{OVER_QUOTA.fix} A GPU resource that `quota` leaves out gets 0."
            yield _problem(demand, "tenant", message, None if quota[key] else fix)


@checks_outcome(WILL_WAIT, on=SCHEDULED)
def everything_runs(outcome: Outcome) -> Iterator[Problem]:
    for demand, placement in _placements(outcome):
        if placement.alone and (waiting := demand.pods - placement.running):
            noun = (
                "worker"
                if _has_workers(outcome, demand)
                else "pod"
                if outcome.cluster.is_kube
                else "job"
            )
            message = (
                f"{waiting} of {count(demand.pods, noun)} of {demand.name} "
                f"{'may' if placement.at_most == demand.pods else 'will'} wait: "
                f"{why_waiting(placement)}"
            )
            yield _problem(demand, "workers" if noun == "worker" else "replicas", message)


@checks_outcome(WAITS_FOR_REPAIR, on=SCHEDULED)
def everything_runs_during_repairs(outcome: Outcome) -> Iterator[Problem]:
    pools = outcome.cluster.pools
    pairs = zip(outcome.capacity.placements, outcome.capacity_once_repaired.placements, strict=True)
    for now, later in pairs:
        away = [pools[name] for name in now.demand.pools if pools[name].maintenance]
        if away and now.running < later.running:
            noun = "pod" if outcome.cluster.is_kube else "job"
            runs = f"{now.running} of {count(now.demand.pods, noun)} of {now.demand.name} can start"
            nodes = listing(term for pool in away for term in fold(pool.maintenance))
            yield Problem(
                (*away[0].path, "maintenance"),
                f"only {runs} without {nodes}",
                about=now.demand.path,
            )


@checks_outcome(TOO_MANY_PODS)
def kubelets_run_that_many(outcome: Outcome) -> Iterator[Problem]:
    limit = _MAX_PODS[outcome.cluster.spec.platform]
    pods = dict.fromkeys(outcome.cluster.pools, 0)
    for placement in outcome.capacity.placements:
        for name, running in placement.by_pool.items():
            pods[name] += running
    for pool in outcome.cluster.pools.values():
        if pods[pool.name] > limit * pool.node_count:
            message = (
                f"pool {pool.name} would run {pods[pool.name]} GPU pods on "
                f"{count(pool.node_count, 'node')}, and a kubelet stops at {limit}"
            )
            yield Problem((*pool.path, "sharing", "replicas"), message)
