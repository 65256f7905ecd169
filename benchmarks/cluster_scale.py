"""Commands on one large cluster, against a cluster with a tenth of one of its parts."""

import gc
import json
import multiprocessing
import tempfile
import time
import tracemalloc
from pathlib import Path

from click.testing import CliRunner

from benchmarks.fleet import commit
from gpufleet.cli.main import cli

ROUNDS = 5
# The larger size of each part.
PARTS = {"nodes": 20_000, "pools": 500, "workloads": 1000, "patches": 500, "tenants": 300}
COMMANDS = ("check", "render --check", "capacity", "report -o -", "plan --base HEAD")
KINDS = (
    {"gpu": "h100-sxm5-80gb", "fabrics": {"ib": {"interfaces": "ib[0-7]", "vfs": 8}}},
    {"gpu": "a100-sxm4-80gb", "mig": [{"profiles": {"1g.10gb": 7}}]},
    {"gpu": "l40s", "sharing": {"mode": "mps", "replicas": 4}},
    {"gpu": "t4", "sharing": {"mode": "time-slicing", "replicas": 4}},
)


def spec(part: str, size: int) -> dict:
    """Each pool, patch and tenant comes with a workload, and no two workloads are of one size."""
    pools, nodes = size if part == "pools" else 4, {"nodes": size // 4, "pools": 4}.get(part, size)
    loads = 4 if part == "nodes" else size
    named = {
        f"p{n}": {
            "nodes": f"p{n}-[1-{nodes}]",
            "gpusPerNode": 8,
            "cpus": "200",
            **KINDS[n % len(KINDS)],
        }
        for n in range(pools)
    }
    load = {"image": "example.com/app:1", "replicas": 5 * nodes if part == "nodes" else 2}
    workloads = {
        f"w{n}": load
        | {
            "type": "job" if n % 3 else "deployment",
            "pool": f"p{n % pools}",
            "cpus": f"{1000 + n}m",
        }
        | ({"tenant": f"t{n}"} if part == "tenants" else {})
        for n in range(loads)
    }
    more = {
        "tenants": {f"t{n}": {"guaranteed": {f"p{n % pools}": 2}} for n in range(loads)},
        "patches": {
            f"x{n}": {
                "target": {"kind": each["type"].title(), "name": name},
                "merge": {"metadata": {"labels": {"a": "b"}}},
            }
            for n, (name, each) in enumerate(workloads.items())
        },
    }
    return {
        "apiVersion": "gpufleet/v1",
        "platform": "kubernetes",
        "version": "1.34",
        "stack": "26.7-2",
        "gitops": {"engine": "argocd", "repo": "https://git.example.com/gpu.git"},
        "fabrics": {"ib": {"link": "infiniband", "subnets": "[11-18].0.0.0/8"}},
        # Every name is tried on this pattern.
        "pools": named
        | {"spot": {"nodePattern": "spot-.*", "nodeCount": 1, "gpu": "l4", "gpusPerNode": 1}},
        "workloads": workloads,
        **{key: value for key, value in more.items() if key == part},
    }


def prepare(root: Path, part: str, size: int, command: str) -> None:
    """A plan is of other VFs on every fabric pool, and of another image in every workload."""
    text, file = json.dumps(spec(part, size)), root / "clusters/large.json"
    if not file.exists():
        file.parent.mkdir(parents=True)
        file.write_text(text)
        commit(root)
    edited = text.replace('"vfs": 8', '"vfs": 16').replace("app:1", "app:2")
    file.write_text(edited if command.startswith("plan") else text)


def run(root: Path, command: str) -> float:
    gc.collect()
    start = time.process_time()
    done = CliRunner().invoke(cli, ["-C", str(root), *command.split()], catch_exceptions=False)
    if done.exit_code:
        raise RuntimeError(f"{command} failed:\n{done.output[:2000]}")
    return time.process_time() - start


def peak(root: Path, command: str) -> float:
    tracemalloc.start()
    run(root, command)
    return tracemalloc.get_traced_memory()[1]


def measure(roots: list[Path], command: str) -> str:
    """The large cluster's least CPU time, and how many times the small one's time and memory.

    The two take turns. Each run has a process of its own, so that it finds nothing remembered.
    """
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        rounds = [[pool.apply(run, (root, command)) for root in roots] for _ in range(ROUNDS)]
        least, most = (pool.apply(peak, (root, command)) for root in roots)
    tenth, seconds = map(min, zip(*rounds, strict=True))
    return f"{seconds:.2f} s: {seconds / tenth:.1f}x, {most / least:.1f}x"


def main() -> None:
    # As the program's entry point does.
    gc.set_threshold(200_000)
    print(f"| Part | {' | '.join(f'`{name.split()[0]}`' for name in COMMANDS)} |")
    print("| --- " * (len(COMMANDS) + 1) + "|")
    with tempfile.TemporaryDirectory() as top:
        # Leaves the imports out of the figures.
        for command in COMMANDS:
            prepare(Path(top, "warm"), "tenants", 4, command)
            run(Path(top, "warm"), command)
        for part, size in PARTS.items():
            cells = []
            for command in COMMANDS:
                roots = {each: Path(top, f"{part}-{each}") for each in (size // 10, size)}
                for each, root in roots.items():
                    prepare(root, part, each, command)
                cells.append(measure(list(roots.values()), command))
            print(f"| {size:,} {part} | {' | '.join(cells)} |", flush=True)
