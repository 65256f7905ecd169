"""`validate` beside `render` of the same fleet: whole processes, taking turns."""

import os
import shutil
import statistics
import tempfile
from pathlib import Path

from benchmarks.fleet import GPUFLEET, make_fleet, timed
from benchmarks.render_speed import RENDER, seconds

SIZE, ROUNDS = 100, 15


def main() -> None:
    with tempfile.TemporaryDirectory() as top:
        fleet, cache = Path(top, "fleet"), Path(top, "cache")
        os.environ["GPUFLEET_CACHE"] = str(cache)
        make_fleet(fleet, SIZE)
        timed([*GPUFLEET, "schemas", "pull"], fleet)
        rounds = []
        for _ in range(ROUNDS):
            shutil.rmtree(cache / "schemas")
            render, valid = seconds(RENDER, fleet), f"of {SIZE} clusters"
            rounds.append(
                [render, *(timed([*GPUFLEET, "validate"], fleet, valid) for _ in range(2))]
            )
    render, *others = map(statistics.median, zip(*rounds, strict=True))
    print("| The cache holds | `render` | `validate` | Ratio |\n| --- | --- | --- | --- |")
    for held, took in zip(("The downloaded CRDs", "Their schemas too"), others, strict=True):
        print(f"| {held} | {render:.2f} s | {took:.2f} s | {took / render:.1f} |")
