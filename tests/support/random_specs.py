"""Seeded specs of a few small pools, with workloads that compete for them."""

import random

from tests.support.repo import KUBERNETES, spec

IMAGE = "registry.example.com/app:1"
_MIG = [{"devices": "0", "profiles": {"1g.6gb": 2, "2g.12gb": 1}}]
_SLICED = {"mode": "time-slicing", "replicas": 2}


def _pool(rng, name):
    pool = {"gpu": "a30", "gpusPerNode": rng.choice([2, 3, 4])}
    nodes = rng.randint(1, 3)
    by_pattern = {"nodePattern": f"{name}-[0-9]+", "nodeCount": nodes}
    pool |= rng.choice([{"nodes": f"{name}-[1-{nodes}]"}, by_pattern])
    on_fabric = {"fabrics": {"ib": {"interfaces": "ib0", "vfs": rng.randint(1, 3)}}}
    renamed = {"mig": _MIG, "sharing": _SLICED | {"rename": True, "profiles": ["1g.6gb"]}}
    pool |= rng.choice([{}, on_fabric, on_fabric, {"mig": _MIG}, {"sharing": _SLICED}, renamed])
    pool |= rng.choice([{}, {"cpus": "8"}, {"memory": "32Gi"}])
    return pool | rng.choice([{}, {"tolerate": [f"pool={name}:NoSchedule"]}])


def _workload(rng, name, pool, tenant):
    load = {"type": rng.choice(["deployment", "job"]), "pool": name, "image": IMAGE}
    load["replicas"] = rng.randint(1, 4)
    if "mig" in pool:
        load["profile"] = rng.choice(["gpu", "1g.6gb", "2g.12gb"])
    elif "sharing" not in pool:
        load["gpus"] = rng.randint(1, pool["gpusPerNode"])
        if rng.random() < 0.3:
            load = {"type": "mpi", "pool": name, "gpus": load["gpus"], "workers": rng.randint(1, 2)}
    if "fabrics" in pool and (load["type"] == "mpi" or rng.random() < 0.5):
        load["fabric"] = "ib"
    load |= rng.choice([{}, {"cpus": str(rng.randint(1, 5))}, {"memory": "12Gi"}])
    return load | rng.choice([{}, {"tenant": tenant}])


def random_spec(seed):
    """Its names hold the seed, so that several fit on one control plane. It may have errors."""
    rng, prefix = random.Random(seed), f"s{seed}"
    pools = {name: _pool(rng, name) for name in (f"{prefix}a", f"{prefix}b")}
    quota = {"gpu": rng.randint(4, 8), "1g.6gb": 3, "2g.12gb": 1}
    if not any("mig" in pool for pool in pools.values()):
        quota = {"gpu": quota["gpu"]}
    workloads = {}
    for index in range(rng.randint(3, 5)):
        name = rng.choice(list(pools))
        workloads[f"{prefix}w{index}"] = _workload(rng, name, pools[name], f"{prefix}t")
    parts = {"pools": pools, "workloads": workloads}
    parts["tenants"] = {f"{prefix}t": {"privileged": True, "quota": quota}}
    if any("fabrics" in pool for pool in pools.values()):
        parts["fabrics"] = {"ib": {"link": "infiniband", "subnets": "10.1.0.0/24"}}
    return spec(KUBERNETES, {"pools": None}, parts)


def random_queues(seed):
    """Tenants that share two pools. Every name holds the seed, so that one cluster takes many."""
    rng = random.Random(seed)
    pools = {
        f"a{seed}": {"nodes": f"a{seed}-[1-2]", "gpu": "l40s", "gpusPerNode": 4},
        f"b{seed}": {"nodes": f"b{seed}-1", "gpu": "t4", "gpusPerNode": 6},
    }
    tenants, workloads = {}, {}
    for name in (f"t{seed}{letter}" for letter in "xyz"):
        tenants[name] = {
            "guaranteed": {pool: rng.randint(0, 2) for pool in pools},
            "borrow": rng.choice([True, True, False, {pool: rng.randint(1, 3) for pool in pools}]),
            "privileged": True,
        }
    for index in range(7):
        kind = rng.choice(["job", "deployment", "pytorch", "mpi"])
        size = "replicas" if kind in ("job", "deployment") else "workers"
        workloads[f"w{seed}-{index}"] = {
            "type": kind,
            size: rng.randint(1, 4),
            "tenant": rng.choice(list(tenants)),
            "pool": rng.choice(list(pools)),
            "priority": rng.choice(["low", "normal", "normal", "high"]),
            "image": IMAGE,
            "command": ["torchrun", "train.py"],
        }
    own = {
        "stack": "26.7-2",
        "pools": {"p": None} | pools,
        "tenants": tenants,
        "workloads": workloads,
    }
    return spec(KUBERNETES, own, {"ignore": {"job-never-admitted": "It then waits for ever."}})
