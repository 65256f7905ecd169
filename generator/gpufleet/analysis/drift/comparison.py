"""All of a cluster's nodes against its spec."""

import re

from msgspec import Struct

from gpufleet.analysis.drift.diagnosis import diagnose
from gpufleet.dumps.gpus import node_probe
from gpufleet.dumps.nodes import LiveNode
from gpufleet.extension.drifting import Difference, DriftChecks
from gpufleet.extension.rules import Outcome
from gpufleet.kube.sorting import natural_key
from gpufleet.model.membership import Membership


class Drift(Struct, frozen=True):
    node: str
    pool: str | None
    difference: Difference


class Comparison(Struct, frozen=True):
    # In the order of the nodes' names.
    drift: list[Drift]
    # The live nodes of each pool.
    pools: dict[str, list[str]]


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
    return Comparison(sorted(drift, key=lambda found: natural_key(found.node)), pools)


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
