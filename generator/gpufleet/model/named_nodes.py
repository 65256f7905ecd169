"""The nodes that `maintenance` and `driver.canary` name, and the pools that they are in."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpufleet.findings import KeyPath, Rule, listing, suggest
from gpufleet.model.cluster import Canary, Pool
from gpufleet.model.membership import Membership, Probe
from gpufleet.spec import types
from gpufleet.spec.ranges import expand
from gpufleet.spec.validation import Mistake, dotted

NOT_IN_POOL = Rule(
    "node-not-in-pool",
    "`maintenance` and `driver.canary` name nodes of a pool. With a misspelt name, the sick node "
    "would stay in service, or no node would try the driver.",
    "Write the name as the pool has it, or remove it.",
)
_CANARY = ("driver", "canary")


def _lists(
    spec: types.Spec, pools: dict[str, Pool]
) -> Iterator[tuple[KeyPath, Pool | None, list[str]]]:
    if spec.driver.canary:
        yield (*_CANARY, "nodes"), None, expand(spec.driver.canary.nodes)
    for pool in pools.values():
        if pool.maintenance:
            yield (*pool.path, "maintenance"), pool, pool.maintenance
        if pool.spec.driver and pool.spec.driver.canary:
            yield (*pool.path, *_CANARY, "nodes"), pool, expand(pool.spec.driver.canary.nodes)


def strays(spec: types.Spec, pools: dict[str, Pool], *, all_known: bool) -> Iterator[Mistake]:
    """A pool that goes by a card or a label is taken at its word, unless another has the node."""
    lists = list(_lists(spec, pools))
    membership = Membership(pools.values() if lists else ())
    for path, pool, names in lists:
        may_be_nameless = pool.found_by in ("card", "selector") if pool else not all_known
        owners = {name: membership.pool_of(Probe(name), {}) for name in names}
        wrong = [
            name
            for name, owner in owners.items()
            if (pool and owner is not pool if owner else not may_be_nameless)
            and not (pool and name in pool.nodes)
        ]
        if wrong:
            where = f"pool {pool.name} does not have" if pool else "no pool has"
            message = f"{dotted(path)} names {listing(wrong)}, which {where}"
            yield Mistake(NOT_IN_POOL, path, message, _fix(wrong[0], owners[wrong[0]], pool, pools))


def _fix(name: str, owner: Pool | None, pool: Pool | None, pools: dict[str, Pool]) -> str:
    if owner:
        return f"Move {name} to the same key of pool {owner.name}."
    otherwise = NOT_IN_POOL.fix
    if pool is None and any(not each.nodes for each in pools.values()):
        otherwise += (
            " For a pool that goes by its card or a label, use that pool's `driver.canary`."
        )
    known = pool.nodes if pool else [node for each in pools.values() for node in each.nodes]
    return suggest(name, known, otherwise)


def with_canaries(spec: types.Spec, pools: dict[str, Pool]) -> dict[str, Pool]:
    """A pool's own canary, or else its part of the cluster's."""
    parts: dict[str, list[str]] = {}
    if spec.driver.canary:
        membership = Membership(pools.values())
        for name in expand(spec.driver.canary.nodes):
            if owner := membership.pool_of(Probe(name), {}):
                parts.setdefault(owner.name, []).append(name)

    def with_canary(pool: Pool) -> Pool:
        own = pool.spec.driver and pool.spec.driver.canary
        canary = own or spec.driver.canary
        nodes = expand(own.nodes) if own else parts.get(pool.name)
        if not (canary and nodes and pool.driver):
            return pool
        driver = replace(pool.driver, version=canary.version, pinned=True)
        path = (*pool.path, *_CANARY) if own else _CANARY
        return replace(pool, canary=Canary(f"canary-{pool.name}", nodes, driver, path))

    return {name: with_canary(pool) for name, pool in pools.items()}
