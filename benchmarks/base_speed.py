"""Each command with `--base`, after an edit of one cluster: 1,000 clusters against 10."""

import statistics
import tempfile
from pathlib import Path

from benchmarks.fleet import GPUFLEET, commit, make_fleet, timed

SIZES, ROUNDS = (10, 1000), 9
COMMANDS = ("check", "render --check", "validate", "plan")


def main() -> None:
    print("| Command | 10 clusters | 1,000 clusters | Ratio |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as top:
        for size in SIZES:
            fleet = Path(top, str(size))
            spec = fleet / "clusters" / f"{make_fleet(fleet, size)[0]}.yaml"
            commit(fleet)
            spec.write_text(spec.read_text().replace("vfs: 8", "vfs: 16"))
            commit(fleet)
        for name in COMMANDS:
            command = [*GPUFLEET, *name.split(), "--base", "HEAD^"]
            rounds = [
                [timed(command, Path(top, str(n)), f"Skipped {n - 1:,} clusters") for n in SIZES]
                for _ in range(ROUNDS)
            ]
            small, large = map(statistics.median, zip(*rounds, strict=True))
            print(f"| `{name}` | {small:.2f} s | {large:.2f} s | {large / small:.2f} |", flush=True)
