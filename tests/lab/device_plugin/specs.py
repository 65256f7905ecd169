"""The clusters that the plugin is tried on. Each pool is one way to use a card."""

from itertools import product

from gpufleet.catalog.gpus import catalogue
from tests.support.repo import KUBERNETES, spec

CARDS = catalogue().models
# Neither is 1 or equal to the other, so that a product cannot pass for one of its factors.
GPUS, REPLICAS = 2, 3
SLICED = {"mode": "time-slicing", "replicas": REPLICAS}


def cluster(pools, *more):
    named = {name: {"nodes": name, "gpusPerNode": GPUS} | pool for name, pool in pools.items()}
    return spec(KUBERNETES, {"pools": None}, {"pools": named}, *more)


def every_use_of(card_id):
    card = CARDS[card_id]
    pools = {
        "whole": {},
        "sliced": {"sharing": SLICED},
        "mps": {"sharing": {"mode": "mps", "replicas": card.mps_limit}},
    }
    for profile in card.layout.profiles if card.layout else ():
        for strategy in ("single", "mixed"):
            name = f"{strategy}-{profile.name}".replace("+", "-with-").replace(".", "-")
            mig = [{"profiles": {profile.name: profile.max_instances}}]
            pools[name] = {"mig": mig, "migStrategy": strategy}
            pools[f"{name}-sliced"] = pools[name] | {"sharing": SLICED}
    driver = {"version": f"{card.newest_driver}.126.20"} if card.newest_driver else None
    return cluster({name: {"gpu": card_id} | p for name, p in pools.items()}, {"driver": driver})


def every_option():
    """`rename` and `allowMultiple`, on and off, for each kind of thing that can be shared."""
    a100 = {"gpu": "a100-sxm4-80gb"}
    # One profile on two GPUs, one whose name starts with another's, and a GPU that stays whole.
    assorted = a100 | {
        "gpusPerNode": 5,
        "mig": [
            {"devices": "0-1", "profiles": {"1g.10gb": 2, "2g.20gb": 1, "3g.40gb": 1}},
            {"devices": 3, "profiles": {"1g.10gb": 4, "1g.10gb+me": 1}},
        ],
    }
    kinds = {
        "sliced": (a100, SLICED),
        "mps": (a100, SLICED | {"mode": "mps"}),
        "single": (a100 | {"mig": [{"profiles": {"2g.20gb": 2}}], "migStrategy": "single"}, SLICED),
        "assorted": (assorted, SLICED),
        "only-whole": (assorted, SLICED | {"profiles": ["gpu"]}),
        "only-plain": (assorted, SLICED | {"profiles": ["1g.10gb"]}),
        "only-two": (assorted, SLICED | {"profiles": ["1g.10gb+me", "3g.40gb"]}),
    }
    pools = {"assorted-unshared": assorted, "config-name": a100 | {"configName": "other"}}
    for kind, rename, multiple in product(kinds, (False, True), (False, True)):
        pool, sharing = kinds[kind]
        name = kind + "-renamed" * rename + "-multiple" * multiple
        pools[name] = pool | {"sharing": sharing | {"rename": rename, "allowMultiple": multiple}}
    return cluster(pools)
