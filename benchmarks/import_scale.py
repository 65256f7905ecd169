"""`import` of 5,000 nodes against 500: the time and peak memory of whole processes."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

SIZES = (500, 5000)
ROUNDS = 3
# The product label, more labels, and the resources of each kind of node.
KINDS = (
    ("NVIDIA-H100-80GB-HBM3", {"gpu.count": "8"}, {"gpu": "8"}),
    ("Tesla-T4-SHARED", {"gpu.count": "2", "gpu.replicas": "4"}, {"gpu": "8"}),
    ("NVIDIA-A30", {"gpu.count": "2", "mig.config": "all-1g.6gb"}, {"gpu": "0", "mig-1g.6gb": "8"}),
)


def node(number: int) -> dict:
    """With as many labels as Node Feature Discovery gives a server."""
    product, labels, resources = KINDS[number % len(KINDS)]
    labels = {f"nvidia.com/{key}": v for key, v in {"gpu.product": product, **labels}.items()}
    labels |= {f"feature.node.kubernetes.io/cpu-cpuid.FLAG{n}": "true" for n in range(80)}
    offered = {"cpu": "128", **{f"nvidia.com/{key}": v for key, v in resources.items()}}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": f"rack{number // 40:03}-gpu{number % 40:02}", "labels": labels},
        "status": {
            "capacity": offered,
            "allocatable": dict(offered),
            "nodeInfo": {"kubeletVersion": "v1.34.1", "osImage": "Ubuntu 24.04.3 LTS"},
        },
    }


def write_dump(path: Path, size: int) -> None:
    """Node by node: a child's peak memory starts at the size of this process."""
    with path.open("w") as file:
        if path.suffix == ".json":
            file.write('{"apiVersion": "v1", "items": [\n')
            file.writelines(("," if n else "") + json.dumps(node(n), indent=4) for n in range(size))
            file.write('], "kind": "List"}\n')
        else:
            file.write("apiVersion: v1\nitems:\n")
            file.writelines(yaml.dump([node(n)], Dumper=yaml.CSafeDumper) for n in range(size))
            file.write("kind: List\n")


def measure(path: Path) -> tuple[float, float]:
    """Seconds, and MB."""
    command = [sys.executable, "-m", "gpufleet", "import", str(path)]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e6


def main() -> None:
    print("| Dump | Nodes | Size | Time | Memory | Against 500 nodes |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for form in ("json", "yaml"):
            first = None
            for size in SIZES:
                path = Path(folder, f"nodes.{form}")
                write_dump(path, size)
                runs = [measure(path) for _ in range(ROUNDS)]
                seconds, memory = map(statistics.median, zip(*runs, strict=True))
                ratios = (
                    first and f"time {seconds / first[0]:.1f}x, memory {memory / first[1]:.1f}x"
                )
                first = first or (seconds, memory)
                cells = [form.upper(), size, f"{path.stat().st_size / 1e6:.0f} MB"]
                cells += [f"{seconds:.2f} s", f"{memory:.0f} MB", ratios or ""]
                print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    main()
