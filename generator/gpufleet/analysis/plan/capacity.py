"""What each pool advertises before and after, and which workloads stop fitting.

The resources come from the objects, so that a patch counts, and a base without specs tells too.
"""

from collections import Counter

from msgspec.structs import replace

from gpufleet.analysis.plan.features import feature_impacts
from gpufleet.analysis.plan.model import CapacityChange, Misfit
from gpufleet.extension.planning.changes import Snapshot
from gpufleet.extension.planning.comparison import Comparison
from gpufleet.model.capacity import Placement, place
from gpufleet.model.pools import MAINTENANCE

# How much of each resource, by pool.
Totals = dict[str, Counter[str]]


def spec_totals(snapshot: Snapshot) -> Totals | None:
    """None where the cluster exists and its spec is not known."""
    if snapshot.cluster is None:
        return None if snapshot.exists else {}
    return {
        name: Counter({key: n * pool.in_service for key, n in pool.advertised.items()})
        for name, pool in snapshot.cluster.pools.items()
    }


def object_totals(c: Comparison) -> tuple[Totals, Totals]:
    totals: tuple[Totals, Totals] = ({}, {})
    corrections = [correct for each in feature_impacts() for correct in each.advertised]
    for group in c.groups:
        for side, view in enumerate(group.views):
            if (pool := view.pool or group.pool) is None or view.pool_name is None:
                continue
            nodes = 0 if MAINTENANCE in view.taints else len(group.names)
            if not pool.nodes and not (c.is_live and group.names):
                # A pool without names has the size that its spec plans with.
                nodes = 0 if view.pool_name in totals[side] else pool.in_service
            total = totals[side].setdefault(view.pool_name, Counter())
            # What the objects do not tell is taken from the spec.
            resources = dict(pool.advertised)
            for correct in corrections:
                resources = correct(c, group, side, resources)
            total.update({key: n * nodes for key, n in resources.items()})
    return totals


def capacity_changes(before: Totals | None, after: Totals | None) -> tuple[CapacityChange, ...]:
    rows = []
    for pool in {**(before or {}), **(after or {})}:
        old, new = (dict((side or {}).get(pool, {})) for side in (before, after))
        for resource in {**old, **new}:
            was = None if before is None else old.get(resource, 0)
            if was != new.get(resource, 0):
                rows.append(CapacityChange(pool, resource, was, new.get(resource, 0)))
    return tuple(rows)


def stops_fitting(
    before: Snapshot, after: Snapshot, totals: tuple[Totals | None, Totals | None]
) -> tuple[Misfit, ...]:
    old, new = _placements(before, totals[0]), _placements(after, totals[1])
    noun = "pod" if after.cluster and after.cluster.is_kube else "job"
    misfits = []
    for name, now in new.items():
        was = old.get(name)
        waited = was.demand.pods - was.running if was else 0
        if now.demand.pods - now.running > waited:
            ran = was.running if was else None
            short_of = now.short_of or ""
            misfits.append(Misfit(name, now.demand.pods, ran, now.running, short_of, noun))
    return tuple(misfits)


def _placements(snapshot: Snapshot, totals: Totals | None) -> dict[str, Placement]:
    cluster, built = snapshot.cluster, snapshot.built
    if cluster is None or built is None:
        return {}
    pools = dict(cluster.pools)
    for name, total in (totals or {}).items():
        if name in pools and pools[name].in_service:
            each = {key: n // pools[name].in_service for key, n in total.items()}
            pools[name] = replace(pools[name], advertised=each)
    placed = place(
        replace(cluster, pools=pools), built.demands, built.quotas, built.queues
    ).placements
    return {placement.demand.name: placement for placement in placed}
