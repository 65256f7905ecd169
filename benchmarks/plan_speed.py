"""`plan --base` beside a full `render` of the same fleet: whole processes, taking turns."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.render_speed import GPUFLEET, make_fleet, seconds

ROUNDS = 5
PLAN = [sys.executable, "-m", "gpufleet", "plan", "--base", "HEAD", "--format", "markdown"]
GIT = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]


def committed_fleet(folder: Path, size: int) -> list[str]:
    names = make_fleet(folder, size)
    seconds(GPUFLEET, folder)
    for arguments in (["init"], ["add", "--all"], ["commit", "--no-gpg-sign", "-m", "Fleet"]):
        subprocess.run([*GIT, *arguments], cwd=folder, check=True, capture_output=True)
    return names


def plan_seconds(folder: Path, expected: str) -> tuple[float, int]:
    """The time, and the length of the comment."""
    start = time.perf_counter()
    done = subprocess.run(PLAN, cwd=folder, capture_output=True, text=True)
    elapsed = time.perf_counter() - start
    if done.returncode or expected not in done.stdout:
        sys.exit(f"plan did not say {expected!r}:\n{done.stdout}{done.stderr}")
    return elapsed, len(done.stdout)


def main(size: int = 100) -> None:
    print("| Clusters | Edited | render | plan | plan / render | Markdown |")
    print("| --- | --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as top:
        planned, rendered = Path(top) / "plan", Path(top) / "render"
        names = committed_fleet(planned, size)
        make_fleet(rendered, size)
        for edited in (1, size):
            for name in names[:edited]:
                spec = planned / "clusters" / f"{name}.yaml"
                spec.write_text(spec.read_text().replace("vfs: 8", "vfs: 16"))
            renders, plans = [], []
            for _ in range(ROUNDS):
                renders.append(seconds(GPUFLEET, rendered))
                elapsed, length = plan_seconds(planned, f"reboot in {edited}.")
                plans.append(elapsed)
            render, plan = statistics.median(renders), statistics.median(plans)
            cells = f"{render:.2f} s | {plan:.2f} s | {plan / render:.2f} | {length:,} characters"
            print(f"| {size:,} | {edited:,} | {cells} |", flush=True)
