"""`report` on a growing fleet: the command beside `check`, and the page in Chromium."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

EXAMPLES = Path(__file__).resolve().parents[1] / "clusters"
SIZES = (100, 1000)
ROUNDS = 5
# From the keystroke to the next frame, in milliseconds.
SEARCH = """async (query) => {
  const start = performance.now(), field = document.getElementById("search");
  field.value = query;
  field.dispatchEvent(new Event("input"));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
}"""


def make_fleet(folder: Path, size: int) -> None:
    """Copies of the examples, in turn."""
    (folder / "clusters").mkdir()
    shutil.copy(EXAMPLES / "_site.yaml", folder / "clusters")
    specs = sorted(EXAMPLES.glob("[!_]*.yaml"))
    for number in range(size):
        shutil.copy(specs[number % len(specs)], folder / "clusters" / f"site{number:04}.yaml")


def seconds(folder: Path, *arguments: str) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-m", "gpufleet", "-C", str(folder), *arguments]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def in_browser(browser, path: Path) -> tuple[float, float]:
    """Milliseconds to open the page, and for the slowest of some searches."""
    page = browser.new_page()
    page.goto(path.as_uri())
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    opened = page.evaluate("performance.now()")
    slowest = max(page.evaluate(SEARCH, query) for query in ("h100-7", "dgx-03", "slurm", "s", ""))
    page.close()
    return opened, slowest


def main() -> None:
    print("| Clusters | `report` / `check` | File | Opens in | Slowest search |")
    print("|---|---|---|---|---|")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for size in SIZES:
            with tempfile.TemporaryDirectory() as name:
                folder, path = Path(name), Path(name, "fleet.html")
                make_fleet(folder, size)
                ratio = statistics.median(
                    seconds(folder, "report", "-o", str(path)) / seconds(folder, "check")
                    for _ in range(3)
                )
                rounds = [in_browser(browser, path) for _ in range(ROUNDS)]
                opened, search = map(statistics.median, zip(*rounds, strict=True))
                megabytes = path.stat().st_size / 1e6
            cells = f"{ratio:.1f} | {megabytes:.1f} MB | {opened:.0f} ms | {search:.0f} ms"
            print(f"| {size:,} | {cells} |", flush=True)
        browser.close()


if __name__ == "__main__":
    main()
