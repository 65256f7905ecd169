"""A tenant's pools, quota and shares, in the resources that pods request."""

from collections.abc import Iterable, Iterator

from gpufleet.findings import KeyPath, Rule, listing, suggest
from gpufleet.model.cluster import WHOLE, Pool, Tenant
from gpufleet.model.pools import GPU_RESOURCE
from gpufleet.model.queues import PoolResource, Share
from gpufleet.spec import types
from gpufleet.spec.validation import Mistake, dotted

SHARE_NOT_OFFERED = Rule(
    "share-not-offered",
    "An amount under `guaranteed` or `borrow` must name one resource of one of the tenant's pools.",
    "Name a pool of the tenant's, and a profile where the pool offers several.",
)


def quota_resources(key: str, pools: Iterable[Pool]) -> list[str]:
    """The resources that a quota's key means. `gpu` also covers MIG under the single strategy."""
    resources = (
        offer.resource
        for pool in pools
        for offer in pool.offers
        if offer.key == key or (key == WHOLE and offer.resource.startswith(GPU_RESOURCE))
    )
    return list(dict.fromkeys(resources))


def resolve_tenant(
    name: str, tenant: types.Tenant, every_pool: dict[str, Pool]
) -> tuple[Tenant, list[Mistake]]:
    pools = [p for p in every_pool.values() if tenant.pools is None or p.name in tenant.pools]
    quota = None
    if tenant.quota is not None:
        quota = {offer.resource: 0 for pool in every_pool.values() for offer in pool.offers}
        for key, limit in tenant.quota.items():
            quota |= dict.fromkeys(quota_resources(key, pools), limit)
    mistakes: list[Mistake] = []

    def amounts(key: str, written: types.Amounts | bool | None) -> dict[PoolResource, int]:
        path, found = ("tenants", name, key), {}
        for each in _amounts(
            path, written if isinstance(written, dict) else {}, tenant, every_pool
        ):
            if isinstance(each, Mistake):
                mistakes.append(each)
            else:
                found[each[0]] = each[1]
        return found

    guaranteed, borrow = amounts("guaranteed", tenant.guaranteed), amounts("borrow", tenant.borrow)
    is_unlimited = tenant.borrow is None or tenant.borrow is True
    shares = {
        key: Share(guaranteed.get(key, 0), None if is_unlimited else borrow.get(key, 0))
        for pool in (pools if tenant.is_queued else ())
        for key in ((pool.name, offer.resource) for offer in pool.offers)
    }
    return Tenant(name, tenant, [pool.name for pool in pools], quota, shares), mistakes


def _amounts(
    start: KeyPath, written: types.Amounts, tenant: types.Tenant, pools: dict[str, Pool]
) -> Iterator[tuple[PoolResource, int] | Mistake]:
    """A pool that does not exist has had its own finding."""
    for pool in (pools[name] for name in written if name in pools):
        path, amount = (*start, pool.name), written[pool.name]
        offered = [offer.key for offer in pool.offers]
        if tenant.pools is not None and pool.name not in tenant.pools:
            message = f"{dotted(path)} names a pool that the tenant may not use"
            yield Mistake(SHARE_NOT_OFFERED, path, message, "Add it to the tenant's `pools`.")
        elif isinstance(amount, int) and len(offered) > 1:
            message = f"{dotted(path)} needs a profile, as the pool offers {listing(offered)}"
            yield Mistake(SHARE_NOT_OFFERED, path, message, f"Write {{{offered[0]}: {amount}}}.")
        else:
            for key, number in (
                {offered[0]: amount} if isinstance(amount, int) else amount
            ).items():
                if resources := quota_resources(key, [pool]):
                    yield (pool.name, resources[0]), number
                else:
                    message = f"pool {pool.name} offers {listing(offered)}, but not {key}"
                    yield Mistake(SHARE_NOT_OFFERED, (*path, key), message, suggest(key, offered))
