"""`render` beside the first release's, which is taken from this clone's history."""

import compileall
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.fleet import ROOT, make_fleet
from benchmarks.render_speed import RENDER, seconds

FIRST_RELEASE = "cb52ed7"
ROUNDS = {1: 20, 100: 10, 1000: 4}


def first_release(folder: Path) -> Path:
    command = ["git", "-C", str(ROOT), "archive", FIRST_RELEASE, "generator"]
    archive = subprocess.run(command, capture_output=True)
    if archive.returncode:
        sys.exit(f"This clone lacks the commit {FIRST_RELEASE}: run `git fetch --unshallow`.")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    compileall.compile_dir(folder / "generator", quiet=1)
    return folder / "generator"


def main() -> None:
    print("| Clusters | First release | Now | Now, against then |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as top:
        sources = (first_release(Path(top)), ROOT / "generator")
        commands = [["env", f"PYTHONPATH={source}", *RENDER] for source in sources]
        for size, rounds in ROUNDS.items():
            fleet = Path(top) / str(size) / "fleet"
            make_fleet(fleet, size)
            # Each goes first as often, since one run's writes can slow the next.
            turns = [
                [seconds(command, fleet) for command in commands[::order]][::order]
                for order in (1, -1) * (rounds // 2)
            ]
            then, now = map(statistics.median, zip(*turns, strict=True))
            print(f"| {size:,} | {then:.3f} s | {now:.3f} s | {now / then:.2f} |", flush=True)
