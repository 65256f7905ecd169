"""A fleet of clusters that differ from each other, and ways to time commands on it."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
GPUFLEET = [sys.executable, "-m", "gpufleet"]
_GIT = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]


def make_fleet(folder: Path, size: int) -> list[str]:
    """dgx-airgap, each with its own nodes, subnets and batch size, and with one of 8 VF counts."""
    clusters = folder / "clusters"
    clusters.mkdir(parents=True)
    shutil.copy(ROOT / "clusters/_site.yaml", clusters)
    # The first release has only this stack.
    site = (clusters / "_site.yaml").read_text()
    (clusters / "_site.yaml").write_text(site.replace("26.7-2", '"26.7"'))
    text = (ROOT / "clusters/dgx-airgap.yaml").read_text()
    names = [f"site{number:04}" for number in range(size)]
    for number, name in enumerate(names):
        first = number // 125 * 8
        own = {
            "nodes: dgx-": f"nodes: {name}-dgx-",
            "192.168.[0-7]": f"10.{number % 125}.[{first}-{first + 7}]",
            "batch_size=768": f"batch_size={768 + number}",
            "vfs: 8": f"vfs: {8 + number % 8}",
        }
        spec = text
        for old, new in own.items():
            assert old in spec
            spec = spec.replace(old, new)
        (clusters / f"{name}.yaml").write_text(spec)
    return names


def timed(command: list[str], folder: Path, expected: str = "") -> float:
    """The seconds of a whole process, which must succeed and say `expected`."""
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    elapsed = time.perf_counter() - start
    if done.returncode or expected not in done.stdout + done.stderr:
        sys.exit(f"{command[:6]} failed, or did not say {expected!r}:\n{done.stdout}{done.stderr}")
    return elapsed


def commit(folder: Path) -> None:
    """Renders and commits, and leaves the repository packed and its index fresh, as in a clone."""
    timed([*GPUFLEET, "render"], folder)
    steps = (
        ["init"],
        ["add", "--all"],
        ["-c", "gc.auto=0", "commit", "--no-gpg-sign", "-m", "Fleet"],
    )
    for arguments in (*steps, ["gc"]):
        timed([*_GIT, *arguments], folder)
    # Git reads every file that is no older than its index.
    time.sleep(1)
    timed([*_GIT, "status"], folder)
