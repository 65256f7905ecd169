"""What holds for every test: the environment, hypothesis's profile, and no skips in CI."""

import os
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.support.control_plane", "tests.support.repo", "tests.support.history"]
# The lab needs programs and a network of its own: `make test-controllers` runs it.
collect_ignore = ["lab"]

ROOT = Path(__file__).resolve().parents[1]

# Set on import, so that it holds during collection and in every process that a test starts.
os.environ["PATH"] = f"{ROOT / '.tools' / 'bin'}{os.pathsep}{os.environ['PATH']}"
os.environ["PYTHONPATH"] = str(ROOT / "generator")
os.environ["KUBECONFIG"] = os.devnull
# Inside a pod, kubectl would fall back to the cluster that runs the pod.
os.environ.pop("KUBERNETES_SERVICE_HOST", None)
os.environ.setdefault("GPUFLEET_CACHE", str(ROOT / ".cache"))

settings.register_profile(
    "gpufleet",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("gpufleet")


def fail_skip_in_ci(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"A skip is a failure when CI=true. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_skip_in_ci((yield))


def pytest_terminal_summary(terminalreporter):
    """Says what is missing once for each reason. `-rs` would repeat it for every test."""
    skipped = terminalreporter.stats.get("skipped", [])
    reasons = Counter(report.longrepr[2].removeprefix("Skipped: ") for report in skipped)
    for reason, number in reasons.most_common():
        terminalreporter.write_line(f"{number} skipped: {reason}", yellow=True)
