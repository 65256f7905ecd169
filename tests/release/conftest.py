import os
import shutil
import subprocess

import pytest

from tests.support.programs import program, upstream_crds
from tests.support.repo import ROOT


@pytest.fixture
def source(tmp_path):
    """A clone that holds the work tree as it is now."""
    listed = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    clone = tmp_path / "source"
    for name in subprocess.check_output(listed, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, clone / name)
    return clone


@pytest.fixture
def shell(tmp_path):
    """Runs a script as a new user would: nothing of this checkout's Python is in reach."""
    for name in ("kustomize", "kubeconform"):
        program(name)
    upstream_crds()
    env = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    env |= {"PIP_CONSTRAINT": str(ROOT / "constraints.txt"), "PIP_QUIET": "1", "PIP_COMPILE": "0"}
    for role in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@example.com"}

    def run(script, cwd=tmp_path, **more):
        # HOME stays, since pip's and Git's settings may be there.
        script = script.replace("~/", f"{tmp_path}/")
        done = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", script],
            cwd=cwd,
            env=env | more,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == 0, done.stdout
        return done.stdout

    return run
