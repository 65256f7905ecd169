"""`gpufleet validate` on Slurm and workstation trees, with the real programs."""

import subprocess

import pytest

from tests.platforms.slurm.rig import JOB, MIG, SLURM
from tests.support.programs import program

LAB, MPS = "overlays/lab-workstation", "overlays/slurm-mps"
UNIT = f"{LAB}/etc/systemd/system/gpufleet-access.service"
DROP_IN = f"{LAB}/etc/systemd/system/nvidia-persistenced.service.d/gpufleet.conf"


@pytest.fixture
def rendered(repo):
    for name in ("shellcheck", "systemd-analyze", "systemd-sysusers", "modprobe", "scontrol"):
        program(name)
    repo.examples("slurm-mps", "lab-workstation").run("render")
    return repo


def test_the_examples_are_valid_and_the_rest_is_named(rendered):
    rendered.cluster(SLURM, MIG).run("render")
    assert rendered.run("validate").stderr.splitlines() == [
        "Not checked: gres.conf and cgroup.conf: run `slurmd -G` on a node",
        "Not checked: the mig-parted config: run `nvidia-mig-parted assert` on a node",
        "Not checked: the udev rule: run `udevadm verify` on a machine",
        "Valid: 22 host files of 3 clusters.",
    ]


def test_shellcheck_has_not_even_a_remark_on_style(rendered):
    scripts = [path for path, data in rendered.files().items() if data.startswith(b"#!")]
    assert len(scripts) == 12
    command = [program("shellcheck"), *scripts, f"{LAB}/usr/local/lib/gpufleet/cards.sh"]
    done = subprocess.run(command, cwd=rendered.root, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        (f"{LAB}/install.sh", "\nfi\n", "\n", "SC1046"),
        (f"{LAB}/install.sh", "\n", "\r\n", "CRLF"),
        (UNIT, "RemainAfterExit", "RemainAfterExist", "RemainAfterExist"),
        (UNIT, "gpufleet-apply", "gone", "/usr/local/sbin/gone is not executable"),
        (DROP_IN, "SupplementaryGroups", "ExtraGroups", "ExtraGroups"),
        (f"{LAB}/etc/modprobe.d/zz-gpufleet.conf", "options nvidia ", "option nvidia ", "bad line"),
        (f"{LAB}/etc/sysusers.d/gpufleet.conf", "g gpufleet-gpu1", "x gpufleet-gpu1", "'x'"),
        (f"{MPS}/etc/slurm/gpufleet.conf", "CPUs=24", "CPU=24", "unrecognized key: CPU"),
        (f"{MPS}/etc/slurm/gpufleet.conf", "GresTypes", "PluginDir=/x\nGresTypes", "not write"),
    ],
)
def test_a_damaged_file_fails(rendered, file, old, new, words):
    result = rendered.edit(file, old, new).run("validate", file.split("/")[1], status=1)
    errors = [line for line in result.stdout.splitlines() if ": error: " in line]
    assert all(line.startswith(f"{file}: error: ") for line in errors)
    assert words in result.stdout


def test_a_hook_that_lost_its_mode_fails(rendered):
    hook = f"{MPS}/etc/slurm/prolog.d/50-gpufleet-mps"
    (rendered.root / hook).chmod(0o644)
    result = rendered.run("validate", "slurm-mps", status=1)
    assert result.stdout.startswith(f"{hook}: error: is not executable")


def test_setup_lines_must_parse_but_their_style_is_free(rendered):
    rendered.cluster(SLURM, JOB, "workloads: {j: {setup: [cd $SCRATCH, x=1]}}").run("render")
    rendered.run("validate", "c")
    rendered.cluster(SLURM, JOB, """workloads: {j: {setup: ['echo "a']}}""").run("render")
    assert "Mend the workload's `setup`" in rendered.run("validate", "c", status=1).stdout


def test_a_missing_program_is_named_and_fails_nothing(rendered, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    said = rendered.run("validate", "slurm-mps").stderr
    assert "Not checked: scripts: shellcheck is not installed" in said
    assert "Valid: 0 host files of 1 cluster." in said
