"""How pools find their nodes: each node must end up in exactly one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import combinations

from gpufleet.extension.rules import ANYWHERE, Problem, checks_model, declare
from gpufleet.findings import listing
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.patterns import common_name, matching, pattern_flaw
from gpufleet.spec.fields import SUBDOMAIN

_NFD = "kubernetes-sigs/node-feature-discovery"

NODE_TWICE = declare(
    "node-in-two-pools",
    "error",
    reason="A node can have one pool's labels and configuration. The other pool's would be lost "
    "in silence, and its GPUs counted twice.",
    fix="Keep each node in one pool.",
    source=f"{_NFD} pkg/nfd-master/nfd-master.go",
)
SELECTORS_MAY_MEET = declare(
    "pool-selectors-may-overlap",
    "warning",
    reason="A node that carries the labels of both selectors gets both pools' workloads, drivers "
    "and SR-IOV policies.",
    fix="Select both pools on one label, with a different value for each.",
    source="k8snetworkplumbingwg/sriov-network-operator pkg/webhook/validate.go",
)
BAD_PATTERN = declare(
    "node-pattern-invalid",
    "error",
    reason="NFD matches names with Go's RE2 syntax, and labels no node if a pattern is refused.",
    fix="Write it in RE2, which has no look-around and no back-references.",
    source=f"{_NFD} pkg/apis/nfd/nodefeaturerule/expression.go",
    ignorable=False,
)
NOT_A_PATTERN = declare(
    "node-pattern-looks-wrong",
    "warning",
    reason="A shell glob or a range list is often valid RE2 too, but matches other names.",
    fix="Write `.*` for any text and `[0-9]+` for a number, in lower case.",
    source=f"{_NFD} pkg/apis/nfd/nodefeaturerule/expression.go",
)
BAD_NODE_NAME = declare(
    "node-name-invalid",
    "error",
    reason="A Kubernetes node's name is a lower-case DNS name, so no node can have this one.",
    fix="Write the name as `kubectl get nodes` prints it.",
    source="the API server's validation",
)


def _patterns(cluster: Cluster) -> list[tuple[Pool, str]]:
    written = [(pool, pool.spec.node_pattern) for pool in cluster.pools.values()]
    return [(pool, pattern) for pool, pattern in written if pattern and not pattern_flaw(pattern)]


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


@checks_model(NODE_TWICE)
def patterns_spare_other_pools(cluster: Cluster) -> Iterator[Problem]:
    patterns = [(pool, pattern) for pool, pattern in _patterns(cluster) if not pool.nodes]
    for pool, pattern in patterns:
        for other in cluster.pools.values():
            if nodes := matching(pattern, other.nodes):
                message = (
                    f"the pattern of pool {pool.name} matches {listing(nodes)} of {other.name}"
                )
                yield Problem((*pool.path, "nodePattern"), message, about=other.path)
    for (other, theirs), (pool, ours) in combinations(patterns, 2):
        if name := common_name(theirs, ours):
            message = f"the patterns of pools {other.name} and {pool.name} both match {name}"
            fix = "Narrow one of the patterns."
            yield Problem((*pool.path, "nodePattern"), message, fix, about=other.path)


@checks_model(NODE_TWICE)
def cards_tell_pools_apart(cluster: Cluster) -> Iterator[Problem]:
    """A NodeFeatureRule sees no labels, so it cannot leave out a selector's nodes."""
    unnamed = [pool for pool in cluster.pools.values() if pool.found_by in ("selector", "card")]
    owners: dict[str, Pool] = {}
    for pool in sorted(unnamed, key=lambda pool: pool.found_by == "card"):
        ids = pool.gpu.pci_device_ids
        other = next((owners[device] for device in ids if device in owners), None)
        if other and pool.found_by == "card" and pool.spec.node_count:
            message = (
                f"pool {pool.name} takes every node with the PCI id of the {pool.gpu_id}, "
                f"also those of pool {other.name}"
            )
            fix = f"Give pool {pool.name} `nodes`, a `nodePattern` or a `selector`."
            yield Problem((*pool.path, "nodeCount"), message, fix, about=other.path)
        owners |= dict.fromkeys(ids, pool)


def _covers(pool: Pool, other: Pool) -> bool:
    """Whether the selector of `pool` takes in every node of `other`."""
    return pool.selector.items() <= (other.spec.selector | other.labels).items()


@checks_model(NODE_TWICE)
def selectors_spare_other_pools(cluster: Cluster) -> Iterator[Problem]:
    reported = set()
    for pool in reversed(cluster.pools.values()):
        for other in cluster.pools.values() if pool.spec.selector else ():
            if other is not pool and other.name not in reported and _covers(pool, other):
                reported.add(pool.name)
                message = f"the selector of pool {pool.name} also matches the nodes of {other.name}"
                fix = "Add a label that tells them apart, or remove `selector`."
                yield Problem((*pool.path, "selector"), message, fix, about=other.path)
                break


@checks_model(SELECTORS_MAY_MEET)
def selectors_exclude_each_other(cluster: Cluster) -> Iterator[Problem]:
    selecting = [pool for pool in cluster.pools.values() if pool.spec.selector]
    for index, pool in enumerate(selecting):
        for other in selecting[:index]:
            if (
                all(other.selector.get(key, value) == value for key, value in pool.selector.items())
                and not (pool.nodes and other.nodes)
                and not (_covers(pool, other) or _covers(other, pool))
            ):
                message = f"one node can match the selectors of both {other.name} and {pool.name}"
                yield Problem((*pool.path, "selector"), message, about=other.path)
                break


@checks_model(BAD_PATTERN)
def patterns_compile(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values():
        if (pattern := pool.spec.node_pattern) and (flaw := pattern_flaw(pattern)):
            fix = "Write `.*` for any text." if pattern.startswith("*") else None
            yield Problem((*pool.path, "nodePattern"), f"RE2 refuses this: {flaw[:200]}", fix)


@checks_model(NOT_A_PATTERN)
def patterns_are_meant_as_such(cluster: Cluster) -> Iterator[Problem]:
    for pool, pattern in _patterns(cluster):
        path = (*pool.path, "nodePattern")
        if re.search(r"[-a-z0-9]\*(?:$|-)", re.sub(r"\\.", "_", pattern)):
            yield Problem(path, f"in {pattern}, * repeats only the letter before it")
        elif re.search(r"\[[0-9]*(?:[0-9]{2}-[0-9]+|[0-9]-[0-9]{2,})\]", pattern):
            yield Problem(path, f"in {pattern}, the brackets stand for one digit, not for a range")
        elif re.fullmatch(r"[-\w.*+]*", pattern) and re.search("[A-Z_]", pattern):
            yield Problem(path, f"{pattern} matches no node: names have no capital or underscore")


@checks_model(BAD_NODE_NAME)
def names_can_exist(cluster: Cluster) -> Iterator[Problem]:
    is_valid = re.compile(SUBDOMAIN).fullmatch
    for pool in cluster.pools.values():
        if wrong := [node for node in pool.nodes if not is_valid(node)]:
            yield Problem((*pool.path, "nodes"), f"no node can be called {listing(wrong, 3)}")
