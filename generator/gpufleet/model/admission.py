"""Which pods the tenants' queues admit, and which of them run on borrowed GPUs.

Work arrives by priority, and then in the order declared. A tenant that stays within its guarantee
evicts borrowers, the latest first. Nothing finishes.
"""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from gpufleet.model.demand import Demand
from gpufleet.model.free_capacity import NO_LIMIT
from gpufleet.model.pools import is_gpu_resource
from gpufleet.model.queues import PoolResource, Queues


class Admission(NamedTuple):
    # The pool that it is charged to.
    pool: str
    pods: int
    # Bounds on `pods`, in whichever order the work arrives.
    at_least: int
    at_most: int
    # How many are admitted while nothing else runs.
    alone: int

    def pools(self, demand: Demand) -> list[str]:
        """A queue sends the pods to the pool that it charges."""
        return [self.pool] if self.pool and self.alone else demand.pools


UNQUEUED = Admission("", NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT)


class _Entry:
    """A demand in its queue."""

    def __init__(self, demand: Demand, pool: str) -> None:
        self.demand, self.pool, self.tenant = demand, pool, demand.queue or ""
        self.needs = {(pool, k): n for k, n in demand.requests.items() if n and is_gpu_resource(k)}
        self.admitted = 0

    def fit(self, room: Callable[[PoolResource], int]) -> int:
        """How many of its waiting pods fit."""
        waiting = self.demand.pods - self.admitted
        pods = max(min([waiting, *(room(key) // each for key, each in self.needs.items())]), 0)
        return 0 if self.demand.gang and pods < waiting else pods


class _Usage:
    def __init__(self) -> None:
        self.own: Counter[tuple[str, PoolResource]] = Counter()
        self.all: Counter[PoolResource] = Counter()

    def add(self, entry: _Entry, pods: int) -> None:
        for key, each in entry.needs.items():
            self.own[entry.tenant, key] += pods * each
            self.all[key] += pods * each


class _Cohort:
    def __init__(self, queues: Queues) -> None:
        self._queues, self._used = queues, _Usage()
        # In the order of their admission.
        self._running: list[_Entry] = []

    def _idle(self, key: PoolResource) -> int:
        return self._queues.total(key) - self._used.all[key]

    def _unused_guarantee(self, tenant: str, key: PoolResource) -> int:
        return self._queues.guaranteed(tenant, key) - self._used.own[tenant, key]

    def room(self, entry: _Entry) -> int:
        def left(key: PoolResource) -> int:
            own = self._queues.most(entry.tenant, key) - self._used.own[entry.tenant, key]
            return min(own, self._idle(key))

        return entry.fit(left)

    def _charge(self, entry: _Entry, pods: int) -> None:
        entry.admitted += pods
        self._used.add(entry, pods)

    def admit(self, entry: _Entry) -> None:
        owed = entry.fit(lambda key: self._unused_guarantee(entry.tenant, key))
        for key, each in entry.needs.items():
            self._reclaim(key, owed * each)
        if pods := self.room(entry):
            self._charge(entry, pods)
            self._running.append(entry)

    def _reclaim(self, key: PoolResource, wanted: int) -> None:
        if wanted <= self._idle(key):
            return
        latest_first = self._running[::-1]
        for other in sorted(latest_first, key=lambda each: each.demand.priority):
            excess = min(wanted - self._idle(key), -self._unused_guarantee(other.tenant, key))
            if excess > 0 and key in other.needs:
                pods = other.admitted if other.demand.gang else -(-excess // other.needs[key])
                self._charge(other, -min(pods, other.admitted))


def admit(demands: list[Demand], queues: Queues) -> dict[int, Admission]:
    """For each queued demand, by its index."""
    cohort, entries = _Cohort(queues), dict[int, _Entry]()
    for index, demand in sorted(enumerate(demands), key=lambda each: -each[1].priority):
        if demand.queue and demand.pools:
            choices = [_Entry(demand, pool) for pool in demand.pools]
            entries[index] = max(choices, key=lambda e: (cohort.room(e), _alone(e, queues)))
            cohort.admit(entries[index])
    # An eviction can free more than was needed.
    for entry in entries.values():
        cohort.admit(entry)
    return _with_bounds(entries, queues)


def _alone(entry: _Entry, queues: Queues) -> int:
    return _Entry(entry.demand, entry.pool).fit(lambda key: queues.most(entry.tenant, key))


def _with_bounds(entries: dict[int, _Entry], queues: Queues) -> dict[int, Admission]:
    fresh = {index: _Entry(each.demand, each.pool) for index, each in entries.items()}
    # By the lowest priority that is counted. A demand with several pools may land in any.
    asked = {priority: _Usage() for priority in sorted({e.demand.priority for e in fresh.values()})}
    for entry in (_Entry(e.demand, pool) for e in fresh.values() for pool in e.demand.pools):
        for priority in (each for each in asked if each <= entry.demand.priority):
            asked[priority].add(entry, entry.demand.pods)
    everything, sure = next(iter(asked.values()), _Usage()), _Usage()
    contested: Counter[PoolResource] = Counter()
    for (tenant, key), wanted in everything.own.items():
        contested[key] += min(wanted, queues.most(tenant, key))

    def least(entry: _Entry) -> int:
        def room(key: PoolResource) -> int:
            at, most = (entry.tenant, key), queues.most(entry.tenant, key)
            # Within its guarantee it evicts borrowers, and its own work of lower priority.
            owed = queues.guaranteed(*at) - asked[entry.demand.priority].own[at]
            others = contested[key] - min(everything.own[at], most)
            idle = min(most, queues.total(key) - others) - everything.own[at]
            return max(owed, idle) + entry.demand.pods * entry.needs[key]

        return entry.fit(room)

    lower = {index: least(entry) for index, entry in fresh.items()}
    # Such work may take another pool's quota, or wait for a rack and take none.
    held = {
        index: lower[index] if len(e.demand.pools) == 1 and not e.demand.is_placed_whole else 0
        for index, e in fresh.items()
    }
    for index, entry in fresh.items():
        sure.add(entry, held[index])

    def most(entry: _Entry, own: int) -> int:
        def room(key: PoolResource) -> int:
            left = queues.most(entry.tenant, key) - sure.own[entry.tenant, key]
            return min(left, queues.total(key) - sure.all[key]) + own * entry.needs[key]

        return entry.fit(room) if len(entry.demand.pools) == 1 else entry.demand.pods

    return {
        index: Admission(
            each.pool,
            each.admitted,
            min(lower[index], each.admitted),
            max(most(fresh[index], held[index]), each.admitted),
            _alone(each, queues),
        )
        for index, each in entries.items()
    }


def borrowed_pods(running: list[tuple[Demand, str, int]], queues: Queues) -> list[int]:
    """Of each demand's pods in its pool: those beyond the guarantee, which the first ones fill."""
    used, borrowed = _Usage(), [0] * len(running)
    for index, (demand, pool, pods) in sorted(enumerate(running), key=lambda e: -e[1][0].priority):
        if demand.queue:
            entry = _Entry(demand, pool)
            used.add(entry, pods)
            over = (
                (used.own[demand.queue, key] - queues.guaranteed(demand.queue, key), each)
                for key, each in entry.needs.items()
            )
            borrowed[index] = min(max([0, *(-(-units // each) for units, each in over)]), pods)
    return borrowed
