"""Whatever stops a render, users' files are intact and the next render gives the right tree."""

import errno
import itertools
import os
import shutil
import signal
import subprocess
import sys

import pytest

from gpufleet.rendering import render
from tests.support.repo import KUBERNETES, OPENSHIFT, Repo

STEPS = ("mkdir", "write", "rename", "replace", "unlink", "rmdir")
SMALL = "operators: {nfd: {manage: none}, gpu: {manage: none}}"
OWN = {"overlays/edited/workload-old/mine.yaml": b"mine", "overlays/gone/NOTES.md": b"mine"}


def job(name):
    return {"workloads": {name: {"type": "job", "image": "app:1"}}}


@pytest.fixture
def pending(repo):
    """One cluster to change, one to add and one to remove."""
    repo.cluster(KUBERNETES, SMALL, job("old"), name="edited")
    repo.cluster(KUBERNETES, SMALL, name="gone").run("render")
    for path, content in OWN.items():
        repo.write(path, content)
    (repo.root / "clusters/gone.yaml").unlink()
    repo.cluster(KUBERNETES, SMALL, job("new"), name="edited")
    return repo.cluster(KUBERNETES, SMALL, name="added")


def copy_of(repo, name):
    return Repo(shutil.copytree(repo.root, repo.root.parent / name))


def finished(repo):
    assert not [f for f in render(repo.root, prune=True).findings if f.severity == "error"]
    return repo.files(".")


def stop_at(step, stop, setter=setattr):
    """Makes the writer's change number `step` call `stop` instead."""
    counter = itertools.count()

    def counted(real):
        return lambda *args, **options: (stop if next(counter) == step else real)(*args, **options)

    for name in STEPS:
        setter(os, name, counted(getattr(os, name)))


def render_killed_at(root, step):
    """Whether the render was killed, rather than finishing in fewer steps."""
    child = os.fork()
    if child == 0:
        try:
            stop_at(step, lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL))
            render(root, prune=True)
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


def test_killed_at_each_step(pending):
    expected = finished(copy_of(pending, "whole"))
    # The spec may also change again before the repair, which must then know the half-written files.
    later = finished(copy_of(pending, "later").cluster(KUBERNETES, SMALL, job("x"), name="edited"))
    assert expected.items() >= OWN.items()
    for step in itertools.count():
        repo = copy_of(pending, str(step))
        if not render_killed_at(repo.root, step):
            break
        assert repo.files(".").items() >= OWN.items()
        again = copy_of(repo, f"{step}-again").cluster(KUBERNETES, SMALL, job("x"), name="edited")
        assert (finished(repo), finished(again)) == (expected, later), step
    assert step > 30


@pytest.mark.parametrize("step", [0, 3, 9])
def test_a_full_disk_changes_nothing(pending, monkeypatch, step):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before, expected = pending.files("."), finished(copy_of(pending, "whole"))
    with monkeypatch.context() as patch:
        stop_at(step, full, patch.setattr)
        assert "No space left on device" in pending.run("render", "--prune", status=1).stderr
    assert pending.files(".") == before
    assert finished(pending) == expected


def test_a_really_full_disk(pending, tmp_path):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("needs `unshare` (util-linux) and user namespaces")
    script = """
        mount -t tmpfs -o size=1m none "$1" && cp -r "$2"/. "$1" && cd "$1" || exit 9
        cat /dev/zero >filler 2>/dev/null; truncate -s -16K filler
        "$3" -m gpufleet render --prune && exit 8
        diff -r -x filler . "$2" && rm filler && "$3" -m gpufleet render --prune &&
        "$3" -m gpufleet render --check
    """
    (tmp_path / "disk").mkdir()
    arguments = [tmp_path / "disk", pending.root, sys.executable]
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script, "-", *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "No space left on device" in done.stderr and "Traceback" not in done.stderr


def gpufleet(repo, *args, **options):
    command = [sys.executable, "-m", "gpufleet", "-C", repo.root, *args]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)


def fleet(repo, size):
    for number in range(size):
        repo.cluster(OPENSHIFT, job("w"), name=f"c{number}")
    return repo


def test_two_renders_at_once(repo):
    expected = copy_of(fleet(repo, 20), "alone")
    expected.run("render")
    renders = [gpufleet(repo, "render") for _ in range(2)]
    messages = sorted(process.communicate()[1].decode() for process in renders)
    assert [process.returncode for process in renders] == [0, 0]
    assert "files created" in messages[0] and "up to date" in messages[1]
    assert repo.files() == expected.files()


def test_ctrl_c_ends_quietly_with_its_workers(repo):
    process = gpufleet(
        fleet(repo, 200),
        "render",
        start_new_session=True,
        env=os.environ | {"GPUFLEET_JOBS": "2"},
        # A shell's background job, as a CI run may be, starts with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    children = f"/proc/{process.pid}/task/{process.pid}/children"
    while process.poll() is None:
        with open(children) as file:
            if file.read():
                os.killpg(process.pid, signal.SIGINT)
                break
    assert process.communicate() == (b"", b"")
    assert process.returncode == 130
    assert not (repo.root / "overlays").exists()


def test_a_closed_pipe_ends_quietly(repo):
    with gpufleet(repo.examples(), "show", "dgx-airgap") as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


def test_the_same_bytes_anywhere(repo):
    unusual = {"workloads": {"w": {"type": "job", "image": "a", "env": {"A": "\u0130\xe9\u4e16"}}}}
    repo.examples().cluster(KUBERNETES, unusual).run("render")
    settings = [
        {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONHASHSEED": "1"},
        {"LC_ALL": "C.UTF-8", "TZ": "Asia/Tokyo", "PYTHONHASHSEED": "2", "GPUFLEET_JOBS": "3"},
    ]
    for number, setting in enumerate(settings):
        other = Repo(repo.root.parent / f"somewhere else {number}")
        shutil.copytree(repo.root / "clusters", other.root / "clusters", dirs_exist_ok=True)
        gpufleet(
            other, "render", cwd=other.root / "clusters", env=os.environ | setting
        ).communicate()
        assert other.files() == repo.files()
