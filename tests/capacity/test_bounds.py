"""The bounds hold whichever nodes a scheduler picks, as a search of every choice shows."""

import random
from types import SimpleNamespace

from gpufleet.model.capacity import place
from gpufleet.model.demand import Demand

GPU = "nvidia.com/gpu"


def make_case(rng):
    pools = {
        name: SimpleNamespace(
            nodes=[],
            in_service=rng.randint(1, 2),
            advertised={GPU: rng.randint(2, 4)},
            spec=SimpleNamespace(
                cpus=rng.choice([None, "6", "64"]), memory=None, nvlink_nodes=None
            ),
            maintenance=[],
        )
        for name in "ab"
    }
    demands = [
        Demand(
            name=str(index),
            path=(),
            pods=rng.randint(1, 3),
            requests={GPU: rng.choice([1, 1, 2, 3])}
            | rng.choice([{}, {"cpu": 1000}, {"cpu": 4000}]),
            pools=rng.choice([["a"], ["a"], ["b"], ["a", "b"]]),
            namespace=rng.choice([None, "t"]),
            gang=rng.random() < 0.2,
            one_per_node=rng.random() < 0.1,
        )
        for index in range(4)
    ]
    return SimpleNamespace(pools=pools, fabrics={}), demands, rng.randint(3, 10)


def endings(nodes, demand, pods, used=frozenset()):
    """Each way to bind pods one by one until none fits: the nodes after it, and the number."""
    gpus, cpu = demand.requests[GPU], demand.requests.get("cpu", 0)
    fitting = [
        index
        for index, (pool, free_gpus, free_cpu) in enumerate(nodes)
        if pool in demand.pools and free_gpus >= gpus and free_cpu >= cpu
        if not (demand.one_per_node and index in used)
    ]
    if not pods or not fitting:
        return {(tuple(sorted(nodes)), 0)}
    found = set()
    for index in fitting:
        pool, free_gpus, free_cpu = nodes[index]
        after = (*nodes[:index], (pool, free_gpus - gpus, free_cpu - cpu), *nodes[index + 1 :])
        found |= {(end, n + 1) for end, n in endings(after, demand, pods - 1, used | {index})}
    return found


def possible_counts(cluster, demands, quota):
    nodes = tuple(
        (name, pool.advertised[GPU], int(pool.spec.cpus or 999) * 1000)
        for name, pool in cluster.pools.items()
        for _ in range(pool.in_service)
    )
    states = {(nodes, quota)}
    for demand in demands:
        counts, following = set(), set()
        for nodes, left in states:
            charge = demand.requests[GPU] if demand.namespace else 0
            admitted = min(demand.pods, left // charge) if charge else demand.pods
            for after, bound in endings(nodes, demand, admitted):
                following.add((after, left - admitted * charge))
                is_waiting_gang = demand.gang and bound < demand.pods
                counts.add(0 if is_waiting_gang else bound)
                if is_waiting_gang:
                    # A gang scheduler would have left it all to later pods.
                    following.add((nodes, left))
        states = following
        yield counts


def test_bounds_hold_under_every_choice_of_nodes():
    settled = called_certain = 0
    for seed in range(1500):
        cluster, demands, quota = make_case(random.Random(seed))
        placements = place(cluster, demands, {"t": {GPU: quota}}).placements
        for placed, counts in zip(
            placements, possible_counts(cluster, demands, quota), strict=True
        ):
            assert placed.running in counts, seed
            assert placed.at_least <= min(counts) and max(counts) <= placed.at_most, seed
            settled += len(counts) == 1
            called_certain += placed.certain
    # Bounds of 0 and everything would hold too, and say nothing.
    assert called_certain > 0.85 * settled
