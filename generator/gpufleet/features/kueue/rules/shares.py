"""Tenants' guarantees against the pools, their quotas and their work."""

from collections import Counter
from collections.abc import Iterator

from gpufleet.extension.inheritance import no_effect
from gpufleet.extension.pods import workload_of
from gpufleet.extension.rules import Outcome, Problem, checks_model, checks_outcome, error, warning
from gpufleet.extension.shared_rules import NO_EFFECT, VERSION_NOT_SUPPORTED
from gpufleet.extension.versions import is_older
from gpufleet.features.kueue.queues import queued_tenants
from gpufleet.findings import listing
from gpufleet.model.cluster import Cluster
from gpufleet.model.pools import is_gpu_resource
from gpufleet.model.queues import PoolResource

_ASSIGNER = "kubernetes-sigs/kueue pkg/scheduler/flavorassigner/flavorassigner.go"

OVERBOOKED = error(
    "guarantees-exceed-pool",
    reason="Kueue only counts. It would admit all that is guaranteed, and some of it would find "
    "no node.",
    fix="Lower a guarantee, or add nodes.",
    source=_ASSIGNER,
    consequences=("capacity",),
)
NEVER_ADMITTED = error(
    "job-never-admitted",
    reason="A queue admits a job whole, from one pool, and never beyond the tenant's guarantee and "
    "what it may borrow.",
    fix="Ask for less, or raise the tenant's `guaranteed` or `borrow`.",
    source=_ASSIGNER,
)
QUOTA_TOO_LOW = error(
    "quota-below-guarantee",
    reason="Kueue does not read `quota`. It admits what is guaranteed, and the API server then "
    "refuses some of those pods, while the others hold their GPUs.",
    fix="Raise `quota`, or remove it.",
    source="kubernetes-sigs/kueue, which reads no ResourceQuota",
    consequences=("capacity",),
)
QUOTA_DEFEATS_BORROWING = warning(
    "quota-defeats-borrowing",
    reason="Kueue admits a job on borrowed GPUs, and the API server refuses the pods beyond "
    "`quota`. The job then holds GPUs without running.",
    fix="Raise `quota`, or limit `borrow`.",
    source=QUOTA_TOO_LOW.source,
)
BYPASSES = warning(
    "workload-bypasses-queues",
    reason="Kueue does not see work outside the queued tenants' namespaces. No tenant can evict "
    "it, so it may take GPUs that are guaranteed to one.",
    fix="Give it a `tenant` that has `guaranteed` or `borrow`.",
    source="kubernetes-sigs/kueue pkg/controller/jobframework/reconciler.go",
)


def _guarantees(cluster: Cluster) -> dict[PoolResource, dict[str, int]]:
    found: dict[PoolResource, dict[str, int]] = {}
    for tenant in cluster.tenants.values():
        for key, share in tenant.shares.items():
            if share.guaranteed:
                found.setdefault(key, {})[tenant.name] = share.guaranteed
    return found


def _whole(cluster: Cluster, key: PoolResource) -> int:
    """With the nodes in maintenance, so that a repair can be committed."""
    pool = cluster.pools[key[0]]
    return pool.advertised[key[1]] * pool.node_count


@checks_model(OVERBOOKED)
def guarantees_fit_their_pools(cluster: Cluster) -> Iterator[Problem]:
    for key, given in _guarantees(cluster).items():
        if (total := sum(given.values())) > (has := _whole(cluster, key)):
            each = listing((f"{name} {number}" for name, number in given.items()), 8)
            message = (
                f"{total} of {key[1]} are guaranteed in pool {key[0]}, which has {has}: {each}"
            )
            path = ("tenants", list(given)[-1], "guaranteed", key[0])
            fix = f"Lower the guarantees by {total - has} in all, or add nodes."
            yield Problem(path, message, fix, about=("pools", key[0]))


@checks_model(QUOTA_TOO_LOW)
def quotas_cover_the_guarantees(cluster: Cluster) -> Iterator[Problem]:
    for tenant in queued_tenants(cluster):
        for resource, limit in (tenant.quota or {}).items():
            owed = sum(s.guaranteed for (_, r), s in tenant.shares.items() if r == resource)
            if limit < owed:
                message = (
                    f"tenant {tenant.name} is guaranteed {owed} of {resource}, and its quota "
                    f"is {limit}"
                )
                yield Problem((*tenant.path, "quota"), message)


@checks_outcome(QUOTA_DEFEATS_BORROWING)
def quotas_cover_what_is_borrowed(outcome: Outcome) -> Iterator[Problem]:
    queues = outcome.queues_once_repaired
    for tenant in queued_tenants(outcome.cluster) if queues else ():
        most, owed = Counter[str](), Counter[str]()
        for key, share in tenant.shares.items():
            most[key[1]] += queues.most(tenant.name, key) if queues else 0
            owed[key[1]] += share.guaranteed
        limits = outcome.built.quotas.get(tenant.name, {})
        # A quota of 0 only says that the tenant does not use that resource.
        for resource in (r for r in most if max(owed[r], 1) <= limits.get(r, 0) < most[r]):
            limit, room = limits[resource], limits[resource] - owed[resource]
            message = (
                f"the queue of {tenant.name} admits {most[resource]} of {resource}, and its "
                f"quota only {limit}"
            )
            less = f"let `borrow` add up to {room}" if room else "set `borrow: false`"
            yield Problem(
                (*tenant.path, "quota"), message, f"Raise `quota` to {most[resource]}, or {less}."
            )


@checks_outcome(NEVER_ADMITTED)
def work_fits_its_queue(outcome: Outcome) -> Iterator[Problem]:
    queues = outcome.queues_once_repaired
    for placement in outcome.capacity_once_repaired.placements if queues else ():
        demand, admission = placement.demand, placement.admission
        pods = demand.pods if demand.gang else min(demand.pods, 1)
        entries = (demand.path, ("tenants", demand.queue or ""), ("pools", admission.pool))
        if not (queues and demand.queue and admission.alone < pods <= placement.room_alone):
            continue
        if any(outcome.has_consequence(entry, "capacity") for entry in entries):
            continue
        for resource in filter(is_gpu_resource, demand.requests):
            key, needed = (admission.pool, resource), pods * demand.requests[resource]
            most, owed = queues.most(demand.queue, key), queues.guaranteed(demand.queue, key)
            if needed > most:
                has = f"{owed} guaranteed and {most - owed} borrowed"
                message = (
                    f"{demand.name} needs {needed} of {resource} at once, and in pool "
                    f"{admission.pool} tenant {demand.queue} can have {has}"
                )
                yield Problem((*demand.path, "tenant"), message, place=demand.place)


@checks_outcome(BYPASSES)
def work_goes_through_a_queue(outcome: Outcome) -> Iterator[Problem]:
    cluster = outcome.cluster
    guarantees = _guarantees(cluster) if outcome.built.queues else {}
    for demand in outcome.built.demands if guarantees else ():
        keys = [(p, r) for p in demand.pools for r in demand.requests if (p, r) in guarantees]
        if (
            keys
            and demand.pods
            and not demand.queue
            and demand.namespace not in {t.name for t in queued_tenants(cluster)}
        ):
            key, takes = keys[0], demand.pods * demand.requests[keys[0][1]]
            free = max(_whole(cluster, key) - sum(guarantees[key].values()), 0)
            message = (
                f"{demand.name} takes {takes} of {key[1]} in pool {key[0]} without a queue, "
                f"where {free} are not guaranteed"
            )
            fix = (
                None
                if workload_of(cluster, demand.path)
                else "Move it to the namespace of a queued tenant."
            )
            yield Problem(demand.path, message, fix, demand.place)


@checks_model(NO_EFFECT)
def keys_have_a_queue(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads.values():
        if not cluster.is_queued(workload):
            why = "without a tenant that has `guaranteed` or `borrow`"
            yield from no_effect(cluster, (*workload.path, "priority"), why)
    for tenant in () if cluster.configures("kueue") else queued_tenants(cluster):
        for key in ("guaranteed", "borrow"):
            why, switch = "with `operators.kueue.manage: none`", ("operators", "kueue", "manage")
            yield from no_effect(cluster, (*tenant.path, key), why, switch)


@checks_model(VERSION_NOT_SUPPORTED, on=("openshift",))
def the_catalog_has_kueue(cluster: Cluster) -> Iterator[Problem]:
    span = cluster.stack.packages["kueue"].openshift
    if span and cluster.installs("kueue") and is_older(cluster.spec.version, span):
        message = f"Kueue needs OpenShift {span[0]} or newer, not {cluster.spec.version}"
        yield Problem(("version",), message, "Upgrade OpenShift, or use only `quota`.")
