"""The promises that the test set-up makes to every other test."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.control_plane import wait_until

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(("ci", "summary"), [("", "2 skipped"), ("true", "1 failed, 1 error")])
def test_a_skip_is_a_failure_only_in_ci(tmp_path, ci, summary):
    shutil.copy(ROOT / "tests" / "conftest.py", tmp_path)
    (tmp_path / "test_a.py").write_text("import pytest\ndef test_a(): pytest.skip('get it')\n")
    (tmp_path / "test_b.py").write_text("import pytest\npytest.importorskip('absent')\n")
    paths = os.pathsep.join([str(ROOT), str(ROOT / "generator")])
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors"],
        cwd=tmp_path,
        env=os.environ | {"CI": ci, "PYTHONPATH": paths, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert done.stdout.splitlines()[-1].startswith(summary)
    assert done.returncode == (1 if ci else 0)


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
