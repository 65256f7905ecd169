"""`check` of 20,000 nodes and 100,000 replicas against a tenth of that, without start-up."""

import json
import statistics
import tempfile
import time
import tracemalloc
from pathlib import Path

import gpufleet

SIZES = (2_000, 20_000)
REPLICAS_PER_NODE = 5
ROUNDS = 5
KINDS = (
    {"gpu": "h100-sxm5-80gb", "fabrics": {"ib": {"interfaces": "ib[0-7]"}}},
    {"gpu": "a100-sxm4-80gb", "mig": [{"profiles": {"1g.10gb": 7}}]},
    {"gpu": "l40s", "sharing": {"mode": "mps", "replicas": 4}},
    {"gpu": "t4", "sharing": {"mode": "time-slicing", "replicas": 4}},
)


def spec(nodes: int, pools: int) -> dict:
    """Each pool has one workload. One more pool has a pattern, which every name is tried on."""
    size = nodes // pools
    named = {
        f"p{n}": {"nodes": f"p{n}-[1-{size}]", "gpusPerNode": 8, **KINDS[n % len(KINDS)]}
        for n in range(pools)
    }
    load = {
        "type": "deployment",
        "image": "example.com/app:1",
        "replicas": size * REPLICAS_PER_NODE,
    }
    autoscaled = {"nodePattern": "spot-.*", "nodeCount": 1, "gpu": "l4", "gpusPerNode": 1}
    return {
        "apiVersion": "gpufleet/v1",
        "platform": "kubernetes",
        "version": "1.34",
        "stack": "26.7",
        "fabrics": {"ib": {"link": "infiniband", "subnets": "10.[0-7].0.0/16"}},
        "pools": named | {"spot": autoscaled},
        "workloads": {f"w{name}": load | {"pool": name} for name in named},
    }


def measure(root: Path) -> tuple[float, float]:
    """Median seconds of CPU time, and the peak of Python's allocations in MB."""
    if findings := gpufleet.check(root):
        raise SystemExit(f"The spec should pass in silence: {findings[0].message}")
    times = []
    for _ in range(ROUNDS):
        start = time.process_time()
        gpufleet.check(root)
        times.append(time.process_time() - start)
    tracemalloc.start()
    gpufleet.check(root)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return statistics.median(times), peak / 1e6


def main() -> None:
    print("| Nodes | Replicas | Pools | Time | Memory | Against a tenth |")
    print("| --- | --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "clusters").mkdir()
        # Pools that grow, and then more pools of one size.
        for pool_counts in ((4, 4), (8, 80)):
            tenth = None
            for nodes, pools in zip(SIZES, pool_counts, strict=True):
                (root / "clusters" / "large.json").write_text(json.dumps(spec(nodes, pools)))
                seconds, memory = measure(root)
                ratios = (
                    tenth and f"time {seconds / tenth[0]:.1f}x, memory {memory / tenth[1]:.1f}x"
                )
                tenth = seconds, memory
                cells = [f"{nodes:,}", f"{nodes * REPLICAS_PER_NODE:,}", pools]
                cells += [f"{seconds * 1000:.0f} ms", f"{memory:.1f} MB", ratios or ""]
                print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    main()
