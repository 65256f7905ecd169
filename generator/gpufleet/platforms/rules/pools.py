"""How pools find their nodes: each node must end up in exactly one."""

import heapq
import re
from collections.abc import Iterator

from gpufleet.extension.rules import ANYWHERE, Problem, checks_model, error, warning
from gpufleet.extension.shared_rules import NODE_TWICE
from gpufleet.findings import listing
from gpufleet.kube.taints import Taint
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.pools import MAINTENANCE
from gpufleet.spec.fields import SUBDOMAIN

SELECTORS_MAY_MEET = warning(
    "pool-selectors-may-overlap",
    reason="A node that carries the labels of both selectors gets both pools' workloads, drivers "
    "and SR-IOV policies.",
    fix="Select both pools on one label, with a different value for each.",
    source="k8snetworkplumbingwg/sriov-network-operator pkg/webhook/validate.go",
)
TAINT_TWICE = error(
    "taint-set-twice",
    reason="A node has one taint of each key and effect. NFD would take over a provisioner's, and "
    "later remove it. GKE taints every GPU node with nvidia.com/gpu itself.",
    fix="Remove it from `taints`.",
    source="kubernetes-sigs/node-feature-discovery pkg/nfd-master/nfd-master.go, setTaints",
)
BAD_NODE_NAME = error(
    "node-name-invalid",
    reason="A Kubernetes node's name is a lower-case DNS name, so no node can have this one.",
    fix="Write the name as `kubectl get nodes` prints it.",
    source="the API server's validation",
)


@checks_model(NODE_TWICE, on=ANYWHERE)
def names_are_in_one_pool(cluster: Cluster) -> Iterator[Problem]:
    owners: dict[str, str] = {}
    for pool in cluster.pools.values():
        shared: dict[str, list[str]] = {}
        for node in pool.nodes:
            if (owner := owners.setdefault(node, pool.name)) != pool.name:
                shared.setdefault(owner, []).append(node)
        for owner, nodes in shared.items():
            message = f"pools {owner} and {pool.name} both list {listing(nodes)}"
            yield Problem((*pool.path, "nodes"), message, about=("pools", owner))


def _covers(pool: Pool, other: Pool) -> bool:
    """Whether the selector of `pool` takes in every node of `other`."""
    return pool.selector.items() <= (other.spec.selector | other.labels).items()


@checks_model(NODE_TWICE)
def selectors_spare_other_pools(cluster: Cluster) -> Iterator[Problem]:
    selecting = [pool for pool in cluster.pools.values() if pool.spec.selector]
    having: dict[tuple[str, str], list[Pool]] = {}
    for pool in cluster.pools.values() if selecting else ():
        for label in (pool.spec.selector | pool.labels).items():
            having.setdefault(label, []).append(pool)
    reported = set()
    for pool in reversed(selecting):
        for other in min((having.get(label, []) for label in pool.selector.items()), key=len):
            if other is not pool and other.name not in reported and _covers(pool, other):
                reported.add(pool.name)
                message = f"the selector of pool {pool.name} also matches the nodes of {other.name}"
                fix = "Add a label that tells them apart, or remove `selector`."
                yield Problem((*pool.path, "selector"), message, fix, about=other.path)
                break


@checks_model(SELECTORS_MAY_MEET)
def selectors_exclude_each_other(cluster: Cluster) -> Iterator[Problem]:
    selecting = [pool for pool in cluster.pools.values() if pool.spec.selector]
    # Two selectors on the same keys are either the same or apart.
    earlier: dict[frozenset[str], list[tuple[int, Pool]]] = {}
    for index, pool in enumerate(selecting):
        keys = frozenset(pool.selector)
        earlier.setdefault(keys, []).append((index, pool))
        for _, other in heapq.merge(*(some for theirs, some in earlier.items() if theirs != keys)):
            if (
                all(other.selector.get(key, value) == value for key, value in pool.selector.items())
                and not (pool.nodes and other.nodes)
                and not (_covers(pool, other) or _covers(other, pool))
            ):
                message = f"one node can match the selectors of both {other.name} and {pool.name}"
                yield Problem((*pool.path, "selector"), message, about=other.path)
                break


@checks_model(BAD_NODE_NAME)
def names_can_exist(cluster: Cluster) -> Iterator[Problem]:
    is_valid = re.compile(SUBDOMAIN).fullmatch
    for pool in cluster.pools.values():
        if wrong := [node for node in pool.nodes if not is_valid(node)]:
            yield Problem((*pool.path, "nodes"), f"no node can be called {listing(wrong, 3)}")


@checks_model(TAINT_TWICE)
def taints_have_one_owner(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values():
        owners = {(t.key, t.effect): "someone else" for t in map(Taint.parse, pool.spec.tolerate)}
        owners[MAINTENANCE.key, MAINTENANCE.effect] = "`maintenance`"
        for index, taint in enumerate(map(Taint.parse, pool.spec.taints)):
            if owner := owners.get((taint.key, taint.effect)):
                message = (
                    f"{owner} sets a taint {taint.key}:{taint.effect} on pool {pool.name} already"
                )
                yield Problem((*pool.path, "taints", index), message)
            owners[taint.key, taint.effect] = "an earlier entry"
