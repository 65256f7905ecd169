"""How a NodeFeatureRule finds a pool's nodes: by a pattern of names, or by their card."""

import re
from collections.abc import Iterator

from gpufleet.extension.rules import Problem, checks_model, error, warning
from gpufleet.extension.shared_rules import NODE_TWICE
from gpufleet.findings import listing
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.membership import Probe, ProbeIndex
from gpufleet.model.patterns import common_name, fixed_start, matching, pattern_flaw

_EXPRESSION = "kubernetes-sigs/node-feature-discovery pkg/apis/nfd/nodefeaturerule/expression.go"

BAD_PATTERN = error(
    "node-pattern-invalid",
    reason="NFD matches names with Go's RE2 syntax, and labels no node if a pattern is refused.",
    fix="Write it in RE2, which has no look-around and no back-references.",
    source=_EXPRESSION,
    ignorable=False,
)
NOT_A_PATTERN = warning(
    "node-pattern-looks-wrong",
    reason="A shell glob or a range list is often valid RE2 too, but matches other names.",
    fix="Write `.*` for any text and `[0-9]+` for a number, in lower case.",
    source=_EXPRESSION,
)


def _patterns(cluster: Cluster) -> list[tuple[Pool, str]]:
    written = [(pool, pool.spec.node_pattern) for pool in cluster.pools.values()]
    return [(pool, pattern) for pool, pattern in written if pattern and not pattern_flaw(pattern)]


@checks_model(NODE_TWICE)
def patterns_spare_other_pools(cluster: Cluster) -> Iterator[Problem]:
    patterns = [(pool, pattern) for pool, pattern in _patterns(cluster) if not pool.nodes]
    if not patterns:
        return
    # Only patterns whose fixed start begins a name, or another's fixed start, can match it.
    index = ProbeIndex((n, None, [f"^(?:{each})$"]) for n, (_, each) in enumerate(patterns))
    for other in cluster.pools.values():
        for number in sorted({n for node in other.nodes for n in index.near(Probe(node))}):
            pool, pattern = patterns[number]
            if nodes := matching(pattern, other.nodes):
                taken = f"{listing(nodes)} of {other.name}"
                message = f"the pattern of pool {pool.name} matches {taken}"
                yield Problem((*pool.path, "nodePattern"), message, about=other.path)
    near = (index.near(Probe(fixed_start(pattern))) for _, pattern in patterns)
    pairs = {(min(a, b), max(a, b)) for a, some in enumerate(near) for b in some if a != b}
    for first, second in sorted(pairs):
        (other, theirs), (pool, ours) = patterns[first], patterns[second]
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
