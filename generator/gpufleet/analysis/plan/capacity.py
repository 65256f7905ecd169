"""What each pool advertises before and after, and which workloads stop fitting.

The resources come from the objects, so that a patch counts, and a base without specs tells too.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from gpufleet.analysis.plan.comparison import Comparison
from gpufleet.analysis.plan.impacts import mig, sharing, sriov
from gpufleet.analysis.plan.model import CapacityChange, Misfit, Snapshot
from gpufleet.analysis.plan.nodes import Group
from gpufleet.analysis.plan.state import Identity
from gpufleet.kube.objects import dig, identity
from gpufleet.model.capacity import Placement, place
from gpufleet.model.cluster import Pool
from gpufleet.model.operators import vf_prefix
from gpufleet.model.pools import GPU_RESOURCE, is_gpu_resource, mig_resource

# How much of each resource, by pool.
Totals = dict[str, Counter[str]]


def spec_totals(snapshot: Snapshot) -> Totals | None:
    """None where the cluster exists and its spec is not known."""
    if snapshot.cluster is None:
        return None if snapshot.exists else {}
    return {
        name: Counter({key: n * pool.node_count for key, n in pool.advertised.items()})
        for name, pool in snapshot.cluster.pools.items()
    }


def object_totals(c: Comparison) -> tuple[Totals, Totals]:
    totals: tuple[Totals, Totals] = ({}, {})
    for group in c.groups:
        for side, view in enumerate((group.before, group.after)):
            if (pool := view.pool or group.pool) is None or view.pool_name is None:
                continue
            nodes = len(group.names)
            if not pool.nodes and not (c.is_live and nodes):
                # A pool without names has the size that its spec plans with.
                nodes = 0 if view.pool_name in totals[side] else pool.node_count
            total = totals[side].setdefault(view.pool_name, Counter())
            total.update({key: n * nodes for key, n in _advertised(c, group, pool, side).items()})
    return totals


def _advertised(c: Comparison, group: Group, pool: Pool, side: int) -> dict[str, int]:
    """By one node. What the objects do not tell is taken from the spec."""
    state, view = ((c.before, group.before), (c.after, group.after))[side]
    resources = dict(pool.advertised)
    layout, config = mig.layouts(c, group)[side], sharing.sharing(state, view)
    if state.gpu_policy and not isinstance(layout, str) and not isinstance(config, str):
        others = {key: n for key, n in resources.items() if not is_gpu_resource(key)}
        resources = _gpus(layout[: pool.spec.gpus_per_node], config) | others
    cluster = state.cluster or c.after.cluster
    if cluster and cluster.is_kube and state.of("SriovNetworkNodePolicy"):
        prefix = f"{vf_prefix(cluster.spec)}/"
        resources = {k: n for k, n in resources.items() if is_gpu_resource(k) or prefix not in k}
        if not (side and _loses_sriov_operator(c)):
            vfs = _vfs(sriov.claims(state, view), c.left if side else frozenset())
            resources |= {f"{prefix}{name}": number for name, number in vfs.items()}
    return resources


def _loses_sriov_operator(c: Comparison) -> bool:
    was, now = (
        dig(side["network"].values, "sriovNetworkOperator", "enabled")
        if "network" in side
        else None
        for side in c.releases
    )
    return was is True and now is False


def _vfs(ports: dict[str, list[sriov.Claim]], left: frozenset[Identity]) -> Counter[str]:
    """A policy that stays behind may name the port of its successor in another way."""
    in_git, stale = Counter[str](), Counter[str]()
    for claims in ports.values():
        stale_first = sorted(claims, key=lambda claim: identity(claim.policy) not in left)
        for claim in {x.settings.get("resourceName"): x for x in stale_first}.values():
            total = stale if identity(claim.policy) in left else in_git
            total[str(claim.settings.get("resourceName"))] += len(claim.vfs)
    return Counter({**stale, **in_git})


def _gpus(layout: mig.Layout, config: sharing.Sharing) -> dict[str, int]:
    # NVIDIA/k8s-device-plugin internal/rm/device_map.go
    devices = Counter({GPU_RESOURCE: layout.count(None)})
    for profile, number in mig.instances(layout).items():
        devices[mig_resource(profile, config.strategy)] += number
    suffix = ".shared" if config.renames else ""
    return {
        name + (suffix if name in config.replicas else ""): n * config.replicas.get(name, 1)
        for name, n in devices.items()
        if n
    }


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
            misfits.append(
                Misfit(name, now.demand.pods, ran, now.running, now.short_of or "", noun)
            )
    return tuple(misfits)


def _placements(snapshot: Snapshot, totals: Totals | None) -> dict[str, Placement]:
    cluster, built = snapshot.cluster, snapshot.built
    if cluster is None or built is None:
        return {}
    pools = dict(cluster.pools)
    for name, total in (totals or {}).items():
        if name in pools:
            each = {key: n // pools[name].node_count for key, n in total.items()}
            pools[name] = replace(pools[name], advertised=each)
    placed = place(replace(cluster, pools=pools), built.demands, built.quotas).placements
    return {placement.demand.name: placement for placement in placed}
