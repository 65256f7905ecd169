"""The promises that the test set-up makes to every other test."""

import os
import re
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from gpufleet.catalog.upstream import upstream_files
from tests.support import programs
from tests.support.control_plane import wait_until

ROOT = Path(__file__).parents[2]


def run_pytest(folder, *arguments, ci=""):
    """Runs the tests in a folder under our conftest.py."""
    shutil.copy(ROOT / "tests" / "conftest.py", folder)
    paths = os.pathsep.join([str(ROOT), str(ROOT / "generator")])
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors", *arguments],
        cwd=folder,
        env=os.environ | {"CI": ci, "PYTHONPATH": paths, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize(("ci", "summary"), [("", "2 skipped"), ("true", "1 failed, 1 error")])
def test_a_skip_is_a_failure_only_in_ci(tmp_path, ci, summary):
    (tmp_path / "test_a.py").write_text("import pytest\ndef test_a(): pytest.skip('get it')\n")
    (tmp_path / "test_b.py").write_text("import pytest\npytest.importorskip('absent')\n")
    done = run_pytest(tmp_path, ci=ci)
    assert done.stdout.splitlines()[-1].startswith(summary)
    assert done.returncode == (1 if ci else 0)
    assert ("CI=true. Skipped: get it" if ci else "\n1 skipped: get it\n") in done.stdout


def test_the_lab_runs_only_when_it_is_named(tmp_path):
    (tmp_path / "lab").mkdir()
    (tmp_path / "test_quick.py").write_text("def test_quick(): pass\n")
    (tmp_path / "lab" / "test_slow.py").write_text("def test_slow(): pass\n")
    for arguments, collected in [((), "test_quick"), (("lab",), "test_slow")]:
        listed = run_pytest(tmp_path, "--collect-only", *arguments).stdout
        assert re.findall(r"::(\w+)", listed) == [collected]


@pytest.mark.parametrize(
    ("failure", "attempts"), [(TimeoutError("timed out"), 1), (FileNotFoundError("not there"), 3)]
)
def test_a_source_that_does_not_answer_is_asked_for_one_file(
    tmp_path, monkeypatch, failure, attempts
):
    asked = []

    def urlopen(url, timeout):
        asked.append(url)
        raise failure

    monkeypatch.setattr(urllib.request, "urlopen", urlopen)
    monkeypatch.setattr(programs, "unreachable", {})
    monkeypatch.setattr("gpufleet.tools.downloads.PAUSE_SECONDS", (0, 0))
    monkeypatch.setenv("GPUFLEET_CACHE", str(tmp_path))
    monkeypatch.setenv("GPUFLEET_MIRROR", "http://127.0.0.1")
    for file in upstream_files()[:3]:
        with pytest.raises(pytest.skip.Exception, match=f"{failure}.* set GPUFLEET_MIRROR"):
            programs.mirror_file(file.path)
    assert (len(asked), len(set(asked))) == (3, attempts)


def test_only_ci_looks_beside_the_checkout():
    """Anything else that did would work only where that folder is."""
    folder = "shared"
    as_a_path = rf"\.\./{folder}\b|\b{folder}/(mirror|upstream|design|seeds|examples|cases)\b"
    in_python = rf"parent(s\[[0-9]\])? / .{folder}\b|\.\.., .{folder}\b"
    search = ["git", "grep", "--files-with-matches", "-E", f"{as_a_path}|{in_python}"]
    assert subprocess.check_output(search, cwd=ROOT, text=True).split() == [".ci/run"]


def test_servers_end_when_pytest_is_killed(tmp_path):
    script = (
        "import os, pathlib, sys\n"
        "from tests.support.control_plane import Servers\n"
        "servers = Servers(pathlib.Path(sys.argv[1]))\n"
        "servers.start('sh', '-c', 'exec sleep 60 > alive')\n"
        "sys.stdin.read()\n"
    )
    os.mkfifo(tmp_path / "alive")
    command = [sys.executable, "-c", script, tmp_path]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE) as owner:
        alive = os.open(tmp_path / "alive", os.O_RDONLY | os.O_NONBLOCK)

        def running():
            """A pipe reads as empty, instead of blocking, when no process holds its other end."""
            try:
                return os.read(alive, 1) != b""
            except BlockingIOError:
                return True

        wait_until(running, "the server to start", timeout=20)
        owner.kill()
        wait_until(lambda: not running(), "the server to end", timeout=20)
        os.close(alive)
