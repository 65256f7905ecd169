"""`report` on a growing fleet, in CPU time: beside `check`, and as a page in Chromium."""

import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

EXAMPLES = Path(__file__).resolve().parents[1] / "clusters"
SIZES = (100, 1000)
ROUNDS = 5
QUERIES = ("h100-7", "dgx-03", "slurm", "s", "")
TYPE = """(query) => {
  const field = document.getElementById("search");
  field.value = query;
  field.dispatchEvent(new Event("input"));
}"""
NEXT_FRAME = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def make_fleet(folder: Path, size: int) -> None:
    """Copies of the examples, in turn."""
    (folder / "clusters").mkdir()
    shutil.copy(EXAMPLES / "_site.yaml", folder / "clusters")
    specs = sorted(EXAMPLES.glob("[!_]*.yaml"))
    for number in range(size):
        shutil.copy(specs[number % len(specs)], folder / "clusters" / f"site{number:04}.yaml")


def cpu_seconds(folder: Path, *arguments: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "gpufleet", "-C", str(folder), *arguments]
    subprocess.run(command, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def in_browser(browser, path: Path) -> tuple[float, float]:
    """Milliseconds of the page's main thread: to open it, and for the slowest search."""
    page = browser.new_page()
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")
    page.goto(path.as_uri())

    def spent() -> float:
        """Since the page began to load."""
        page.evaluate(NEXT_FRAME)
        metrics = session.send("Performance.getMetrics")["metrics"]
        return 1000 * next(m["value"] for m in metrics if m["name"] == "ThreadTime")

    opening, searches = spent(), []
    for query in QUERIES:
        start = spent()
        page.evaluate(TYPE, query)
        searches.append(spent() - start)
    page.close()
    return opening, max(searches)


def main() -> None:
    print("| Clusters | `report` / `check` | File | Loading | Slowest search |")
    print("|---|---|---|---|---|")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for size in SIZES:
            with tempfile.TemporaryDirectory() as name:
                folder, path = Path(name), Path(name, "fleet.html")
                make_fleet(folder, size)
                ratio = statistics.median(
                    cpu_seconds(folder, "report", "-o", str(path)) / cpu_seconds(folder, "check")
                    for _ in range(ROUNDS)
                )
                rounds = [in_browser(browser, path) for _ in range(ROUNDS)]
                loading, search = map(statistics.median, zip(*rounds, strict=True))
                megabytes = path.stat().st_size / 1e6
            cells = f"{ratio:.1f} | {megabytes:.1f} MB | {loading:.0f} ms | {search:.0f} ms"
            print(f"| {size:,} | {cells} |", flush=True)
        browser.close()


if __name__ == "__main__":
    main()
