"""Compares a cluster's spec with its live nodes. A node's checks run from cause to symptom."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from gpufleet.dumps.gpus import node_probe
from gpufleet.dumps.nodes import LiveNode
from gpufleet.extension.drifting import Difference, DriftChecks
from gpufleet.extension.rules import Outcome
from gpufleet.kube.objects import Object
from gpufleet.kube.sorting import natural_key
from gpufleet.kube.taints import Taint
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.membership import Membership
from gpufleet.model.pools import MAINTENANCE

# Taints that follow a node's condition, or an autoscaler's plan to remove it.
_PASSING_TAINTS = ("node.kubernetes.io/", "ToBeDeletedByClusterAutoscaler", "karpenter.sh/")


class Drift(Struct, frozen=True):
    node: str
    pool: str | None
    difference: Difference


class Comparison(Struct, frozen=True):
    # In the order of the nodes' names.
    drift: list[Drift]
    # The live nodes of each pool.
    pools: dict[str, list[str]]
    # Each node in `maintenance`, with its differences. They are to be expected, so none is drift.
    maintenance: dict[str, list[Drift]]


def compare(outcome: Outcome, nodes: list[LiveNode]) -> Comparison:
    cluster = outcome.cluster
    features: list[DriftChecks] = [module.CHECKS for module in cluster.features.modules("drift")]
    membership = Membership(cluster.pools.values())
    pools: dict[str, list[str]] = {name: [] for name in cluster.pools}
    drift, others = [], {}
    for node in nodes:
        if pool := membership.pool_of(node_probe(node.obj, cluster.pools.values()), node.labels):
            pools[pool.name].append(node.name)
            found = diagnose(outcome, pool, node, features)
            drift += [Drift(node.name, pool.name, difference) for difference in found]
        else:
            others[node.name] = node

    live = {node.name for node in nodes}
    recognised = len(live) - len(others)
    aliases = {_host_key(name): name for name in others}
    for name, pool in membership.named.items():
        if name not in live:
            # A node under another spelling is one mistake, not a missing node and a stray one.
            if alias := aliases.pop(_host_key(name), None):
                del others[alias]
            difference = _missing(alias=alias, seen=len(live), recognised=recognised)
            drift.append(Drift(name, pool.name, difference))
    for explain in filter(None, (checks.in_no_pool for checks in features)):
        drift += [Drift(n.name, None, explain(cluster, n)) for n in others.values() if n.gpus]
    away: dict[str, list[Drift]] = {n: [] for p in cluster.pools.values() for n in p.maintenance}
    drift.sort(key=lambda found: natural_key(found.node))
    for each in drift:
        away.get(each.node, []).append(each)
    return Comparison([found for found in drift if found.node not in away], pools, away)


def _host_key(name: str) -> str:
    """The same for `gpu-01`, `gpu-1` and `gpu-1.example.com`."""
    host = name if name.replace(".", "").isdigit() else name.partition(".")[0]
    return re.sub("(?<![0-9])0+(?=[0-9])", "", host.lower())


def _missing(*, alias: str | None, seen: int, recognised: int) -> Difference:
    """`seen` counts the live nodes, and `recognised` those of them that the spec describes."""
    if alias:
        cause = f"The cluster knows it as {alias}, and names must match exactly."
        fix = "Write the name in `nodes` as `kubectl get nodes` prints it."
    elif not seen:
        cause = "The list of nodes is empty."
        fix = "Check the context and any label selector that the list was made with."
    elif not recognised:
        cause = "No node of the spec is there, so these may be another cluster's nodes."
        fix = "Check `--context`, or where the dump came from."
    else:
        cause = "It has not joined yet, or was deleted or renamed."
        fix = "Join it to the cluster, or take it out of the pool's `nodes`."
    return Difference("missing-node", "is not in the cluster", cause, fix)


def diagnose(
    outcome: Outcome, pool: Pool, node: LiveNode, features: Sequence[DriftChecks]
) -> Iterator[Difference]:
    cluster = outcome.cluster
    faults = (each.node_fault(cluster, pool, node) for each in features if each.node_fault)
    if fault := _not_ready(node.unready) if node.unready else next(filter(None, faults), None):
        yield fault
        return
    cause, fix = "Someone is draining it, or forgot to uncordon it.", "Run `kubectl uncordon`."
    is_explained = False
    for checks in features:
        found = list(filter(None, checks.differences(outcome, pool, node)))
        yield from found
        if checks.draining and (draining := checks.draining(node)):
            cause, fix = draining, "Wait."
            is_explained |= bool(found)
    if node.cordoned and not is_explained:
        yield Difference("cordoned", "is cordoned, so it takes no new pods", cause, fix)
    yield from _taints(cluster, pool, node)


def _not_ready(condition: Object) -> Difference:
    cause = "Its kubelet no longer reports: the machine is off, hung or cut off."
    if str(condition.get("status")) == "False":
        reason = condition.get("message") or condition.get("reason") or "not ready"
        cause = f"Its kubelet says: {reason}"
    fix = "Bring the node back. Its labels and resources say nothing until then."
    return Difference("node-not-ready", "is NotReady", cause, fix)


def _taints(cluster: Cluster, pool: Pool, node: LiveNode) -> Iterator[Difference]:
    live = list(map(Taint.read, node.taints))
    is_away = node.name in pool.maintenance
    for taint in (*pool.own_taints, *[MAINTENANCE] * is_away):
        if taint not in live:
            yield Difference("missing-taint", f"lacks the taint {taint}", *_why_untainted(pool))
    if MAINTENANCE in live and not is_away:
        cause = "The cluster runs a commit in which this node is in `maintenance`."
        fix = "Sync the `nfd` component."
        yield Difference("untolerated-taint", f"has the taint {MAINTENANCE}", cause, fix)
    # Operands tolerate everything, so any other matters only to the spec's workloads.
    if not any(workload.pool is pool for workload in cluster.workloads.values()):
        return
    tolerations = [taint.toleration() for taint in (*pool.taints, MAINTENANCE)]
    for taint in live:
        is_passing = not taint.repels or taint.key.startswith(_PASSING_TAINTS)
        if not (is_passing or any(map(taint.is_tolerated_by, tolerations))):
            cause = "The pool's `tolerate` lacks it, so its workloads stay off this node."
            fix = f'Add "{taint}" to `pools.{pool.name}.tolerate`, or remove the taint.'
            yield Difference("untolerated-taint", f"has the taint {taint}", cause, fix)


def _why_untainted(pool: Pool) -> tuple[str, str]:
    if pool.node_class:
        return (
            "Karpenter launched it before its NodePool had the taint.",
            "Wait until it is replaced.",
        )
    if pool.spec.autoscale:
        return "Its node group lacks the taint.", "Give the group what the cluster's README lists."
    cause = "NFD has an older rule, or runs with its taints off."
    return cause, "Sync the `nfd-operator` and `nfd` components, then read the log of nfd-master."
