"""What holds for the program as a whole."""

import os
import pty
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import click
import pytest

import gpufleet
from gpufleet.cli.main import cli
from gpufleet.parallel import map_in_batches
from tests.support.repo import KUBERNETES, ROOT

COMMANDS = cli.list_commands(click.Context(cli))
BROKEN = "pools: {p: {gpu: t44}}"


def on_terminal(repo, *args, before="", **env):
    """All that a command writes to a terminal."""
    ours, theirs = pty.openpty()
    code = f"{before}\nfrom gpufleet.__main__ import main\nmain()"
    command = [sys.executable, "-c", code, "-C", repo.root, *args]
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **env}
    with (
        subprocess.Popen(command, stdout=theirs, stderr=theirs, env=env),
        open(ours, "rb", 0) as screen,
    ):
        os.close(theirs)
        output = b""
        try:
            while chunk := screen.read(4096):
                output += chunk
        except OSError:
            pass  # Linux ends a terminal's output with EIO.
    return output.decode()


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_an_example_and_is_in_the_manual(repo, name):
    text = repo.run(name, "--help").stdout
    assert "gpufleet " in text.partition("Example")[2]
    assert f"`{name}" in (ROOT / "docs/reference/commands.md").read_text()


def test_version(repo):
    assert repo.run("--version").stdout == f"gpufleet, version {gpufleet.__version__}\n"


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["rendr"], 'Did you mean "render"'),
        (["check", "labs"], 'Did you mean "lab"'),
        (["show"], "Missing argument"),
        (["-C", "/nonexistent", "render"], "has no clusters/ folder"),
    ],
)
def test_wrong_usage_is_status_2(repo, args, words):
    assert words in repo.cluster(KUBERNETES, name="lab").run(*args, status=2).stderr


@pytest.mark.parametrize(
    ("args", "layer"), [(["check"], BROKEN), (["capacity"], {}), (["explain", "a30"], {})]
)
def test_colour_only_on_a_terminal_and_never_with_no_color(repo, args, layer):
    repo.cluster(KUBERNETES, layer, "workloads: {w: {type: job, image: a}}")
    assert "\x1b[" in on_terminal(repo, *args)
    assert "\x1b[3" not in on_terminal(repo, *args, NO_COLOR="1")
    assert "\x1b" not in repo.run(*args, status=None).output


def test_a_long_run_shows_progress_on_a_terminal(repo):
    for number in range(20):
        repo.cluster(KUBERNETES, name=f"c{number}")
    at_once = "import gpufleet.cli.progress as p; p._QUIET_SECONDS = 0"
    assert "20/20" in on_terminal(repo, "render", before=at_once, GPUFLEET_JOBS="2")


def test_a_spec_cannot_drive_the_terminal(repo):
    repo.write("clusters/c.yaml", KUBERNETES + '"\\e[2Jkey": 1\n')
    assert "\x1b[2J" not in on_terminal(repo, "check")


@pytest.mark.parametrize(("words", "expected"), [("ren", "render"), ("show mi", "mixed-prod")])
def test_bash_completes_commands_and_clusters(repo, tmp_path, words, expected):
    program = tmp_path / "gpufleet"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m gpufleet "$@"\n')
    program.chmod(0o755)
    script = f"""
        eval "$(_GPUFLEET_COMPLETE=bash_source gpufleet)"
        COMP_WORDS=(gpufleet {words}) COMP_CWORD={len(words.split())}
        _gpufleet_completion gpufleet; echo "${{COMPREPLY[@]}}"
    """
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-c", script], cwd=repo.examples().root, env=env, capture_output=True, text=True
    )
    assert done.stdout.split() == [expected], done.stderr


def test_render_imports_nothing_heavy(repo):
    code = "import sys, gpufleet; gpufleet.render(sys.argv[1]); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code, repo.examples("dgx-airgap").root],
        capture_output=True,
        text=True,
    )
    loaded = set(done.stdout.split())
    assert "gpufleet.output.writer" in loaded
    assert not loaded & {"jinja2", "rich", "ruamel", "jsonpatch", "re2", "multiprocessing"}


def test_a_program_with_threads_is_not_forked(monkeypatch):
    monkeypatch.setenv("GPUFLEET_JOBS", "2")
    with ThreadPoolExecutor(1) as threads:
        pids = threads.submit(set, map_in_batches(lambda few: [os.getpid()], range(9))).result()
    assert pids == {os.getpid()}


def test_the_python_api(repo):
    assert gpufleet.__all__ == ["Finding", "GpufleetError", "check", "render"]
    repo.cluster(KUBERNETES).cluster(KUBERNETES, BROKEN, name="bad")
    assert [(f.cluster, f.rule) for f in gpufleet.check(repo.root)] == [("bad", "unknown-gpu")]
    assert gpufleet.render(repo.root) and not repo.files()
    assert gpufleet.render(str(repo.root), ["c"]) == [] and "overlays/c/README.md" in repo.files()
    with pytest.raises(gpufleet.GpufleetError, match="no cluster"):
        gpufleet.check(repo.root, ["none"])
