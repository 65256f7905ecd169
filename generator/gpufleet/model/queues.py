"""What each queued tenant may have of the pools."""

from collections import Counter
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

# The name of a pool, and one of the GPU resources that it advertises.
PoolResource = tuple[str, str]


class Share(NamedTuple):
    guaranteed: int
    # How much more it may borrow. None for all that is idle.
    borrow: int | None


class Queues(Struct, frozen=True, dict=True):
    # By tenant.
    shares: dict[str, dict[PoolResource, Share]]
    # What no tenant is guaranteed, and any may borrow.
    spare: dict[PoolResource, int]

    @cached_property
    def _totals(self) -> Counter[PoolResource]:
        totals = Counter(self.spare)
        for own in self.shares.values():
            totals.update({key: share.guaranteed for key, share in own.items()})
        return totals

    def total(self, key: PoolResource) -> int:
        return self._totals[key]

    def guaranteed(self, tenant: str, key: PoolResource) -> int:
        return self.shares.get(tenant, {}).get(key, Share(0, 0)).guaranteed

    def most(self, tenant: str, key: PoolResource) -> int:
        """What the tenant can have while the others run nothing."""
        guaranteed, borrow = self.shares.get(tenant, {}).get(key, Share(0, 0))
        return self.total(key) if borrow is None else min(guaranteed + borrow, self.total(key))
