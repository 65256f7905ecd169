"""`render` beside Kapitan and Helm: whole processes, each from an empty output folder."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import peers
from benchmarks.fleet import GPUFLEET, make_fleet, timed

# The fleets' sizes, and how often each program runs on them.
ROUNDS = {1: 9, 100: 21, 1000: 5}
# The Helm loop is slow, and far enough behind for fewer runs.
HELM_ROUNDS = {1: 9, 100: 5, 1000: 1}
RENDER = [*GPUFLEET, "render"]


def clear(folder: Path) -> None:
    """Moves output away, since deleting it can slow the file system during the next run."""
    for name in ("overlays", "compiled"):
        if (folder / name).exists():
            (folder / name).rename(Path(tempfile.mkdtemp(dir=folder.parent)) / name)
    os.sync()


def seconds(command: list[str], folder: Path) -> float:
    clear(folder)
    return timed(command, folder)


def resident_bytes(pid: int) -> int:
    """Of a process and its workers. Pages that they share count once for each."""
    try:
        own = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return 0
    return own + sum(resident_bytes(int(child)) for child in children)


def peak_megabytes(folder: Path) -> float:
    clear(folder)
    peak = 0
    with subprocess.Popen(RENDER, cwd=folder, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, resident_bytes(process.pid))
            time.sleep(0.01)
    return peak / 1e6


def compare(top: Path, size: int) -> tuple[dict[str, float], float]:
    """Median seconds of each program, which take turns, and gpufleet's peak memory."""
    names = make_fleet(top / "gpufleet", size)
    memory = peak_megabytes(top / "gpufleet")
    overlays = top / "gpufleet" / "overlays"
    peers.kapitan_project(top / "kapitan", overlays, names)
    commands = {
        "gpufleet": RENDER,
        "kapitan": peers.kapitan_command(),
        "helm": peers.helm_command(top / "helm", overlays, names),
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    for turn in range(ROUNDS[size]):
        for name, command in commands.items():
            if name != "helm" or turn < HELM_ROUNDS[size]:
                times[name].append(seconds(command, top / name))
    if not peers.same_output(overlays, top / "kapitan" / "compiled"):
        sys.exit("Kapitan did not write the same files.")
    return {name: statistics.median(runs) for name, runs in times.items()}, memory


def main(sizes: tuple[int, ...] = tuple(ROUNDS)) -> None:
    print("| Clusters | gpufleet | Memory | Kapitan | Helm loop |")
    print("| --- | --- | --- | --- | --- |")
    ours = {}
    with tempfile.TemporaryDirectory() as top:
        for size in sizes:
            times, memory = compare(Path(top) / str(size), size)
            ours[size] = times.pop("gpufleet")
            others = " | ".join(f"{t:.2f} s, {t / ours[size]:.1f}x" for t in times.values())
            print(f"| {size:,} | {ours[size]:.2f} s | {memory:.0f} MB | {others} |", flush=True)
    if 100 in ours and 1000 in ours:
        print(f"\n1,000 clusters take {ours[1000] / ours[100]:.1f} times as long as 100.")
