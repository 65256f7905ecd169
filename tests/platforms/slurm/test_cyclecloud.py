"""The cluster-init project, on files in the form that `azslurm scale` writes."""

import pytest
import yaml

from tests.platforms.slurm.rig import NO_CGROUPS, SITE, Slurm
from tests.support.machine import machine, readme_commands

SPEC = "clusters/slurm-mps.yaml"
SHARED = "/mnt/sched/demo"
# Azure/cyclecloud-slurm azure-slurm/slurmcc/cli.py. It has more nodes than the spec lists.
AZURE = """\
PartitionName=hpc Nodes=slurmgpu-hpc-1 Default=YES DefMemPerCPU=8917 MaxTime=INFINITE State=UP
Nodename=slurmgpu-hpc-1 Feature=cloud CPUs=24 ThreadsPerCore=1 RealMemory=214016 Gres=gpu:1
PartitionName=big Nodes=slurmgpu-big-[1-3] Default=NO DefMemPerCPU=9386 MaxTime=INFINITE State=UP
Nodename=slurmgpu-big-[1-3] Feature=cloud STATE=CLOUD CPUs=96 RealMemory=901120 Gres=gpu:8
PartitionName=htc Nodes=htc-1 Default=NO DefMemPerCPU=1536 MaxTime=INFINITE State=UP
Nodename=htc-1 Feature=cloud STATE=CLOUD CPUs=2 ThreadsPerCore=1 RealMemory=3072
"""
GRES = """\
Nodename=slurmgpu-hpc-1 Name=gpu Count=1 File=/dev/nvidia0
Nodename=slurmgpu-big-[1-3] Name=gpu Count=8 File=/dev/nvidia[0-7]

"""
SETTINGS = "SelectType=select/cons_tres\nGresTypes=gpu\nSelectTypeParameters=CR_Core_Memory\n"
# Version 4 of the Slurm project sets these; version 3 does not.
HOOKS = "Prolog=/etc/slurm/prolog.d/*\nEpilog=/etc/slurm/epilog.d/*\nPrologFlags=alloc\n"


class Scheduler:
    def __init__(self, box, repo):
        self.box, self.repo = box, repo
        box.record_calls("systemctl", "azslurm")
        box.run(f"mkdir -p {SHARED}/prolog.d {SHARED}/epilog.d /etc/slurm")
        self.configure(HOOKS)
        self.scale()
        box.run(f"ln -s {SHARED}/* /etc/slurm")

    def configure(self, lines):
        text = f"{SITE}{NO_CGROUPS}{SETTINGS}{lines}PrivateData=cloud\nInclude azure.conf\n"
        self.box.write(f"{SHARED}/slurm.conf", text)

    def scale(self):
        self.box.write(f"{SHARED}/azure.conf", AZURE)
        self.box.write(f"{SHARED}/gres.conf", GRES)

    def install(self, **options):
        self.repo.run("render")
        commands = readme_commands(self.repo, "slurm-mps", "50-gpufleet.sh")
        return self.box.run(commands, cwd="/mnt/repo/overlays/slurm-mps", **options)

    def text(self):
        return self.box.run("cat /etc/slurm/azure.conf /etc/slurm/gres.conf").stdout

    def active(self):
        return [line for line in self.text().splitlines() if not line.startswith("#")]


@pytest.fixture
def scheduler(repo):
    with machine(repo.examples("slurm-mps"), "head") as box:
        yield Scheduler(box, repo)


@pytest.mark.parametrize("hooks", [HOOKS, ""], ids=["version-4", "version-3"])
def test_slurm_shares_gpus_on_the_patched_files(scheduler, hooks):
    slurm = Slurm(scheduler.box)
    scheduler.configure(hooks)
    scheduler.install()
    slurm.name_hosts(["slurmgpu-hpc-1"])
    slurm.start("slurmgpu-hpc-1")
    slurm.submit("--gres=mps:25 --array=1-5 --wrap train")
    jobs = slurm.settles(running=4, pending=1)
    assert {(j["DAEMON"], j["CUDA_MPS_PINNED_DEVICE_MEM_LIMIT"]) for j in jobs} == {
        ("yes", "0=19200M")
    }
    assert "Gres=gpu:8,mps:800" in slurm.box.output("scontrol show node slurmgpu-big-3")
    assert slurm.box.run("sinfo").stderr == ""
    slurm.cancel()
    assert [line.split()[0] for line in slurm.daemon_log()] == ["start", "quit"]


def test_the_patch_can_be_repeated_and_survives_a_scale(scheduler):
    scheduler.box.run(f"chown alice {SHARED}/azure.conf")
    scheduler.install()
    patched = scheduler.text()
    assert scheduler.box.calls() == ["systemctl daemon-reload", "systemctl try-restart slurmctld"]
    scheduler.install()
    assert scheduler.text() == patched
    assert scheduler.box.output("stat -Lc %U /etc/slurm/azure.conf") == "alice"
    assert "slurmgpu-big-3 38400 100" in scheduler.box.output(f"cat {SHARED}/gpufleet/mps-nodes")

    scheduler.scale()
    # What systemd runs when `azslurm scale` goes on to restart slurmctld.
    unit = scheduler.box.output("systemd-analyze verify --man=no slurmctld.service 2>&1")
    assert unit == ""
    scheduler.box.run("$(sed -n 's/^ExecStartPre=-+//p' /etc/systemd/system/slurmctld.service.d/*)")
    assert scheduler.text() == patched


def test_an_edit_replaces_the_earlier_patch_and_can_take_it_back(scheduler):
    scheduler.install()
    repo = scheduler.repo.edit(SPEC, "mode: mps", "mode: time-slicing")
    repo.edit(SPEC, "workloads:", "tenants: {a: {groups: [ml, lab]}}\nworkloads:")
    scheduler.install()
    active = scheduler.active()
    assert active[0].endswith("State=UP AllowGroups=lab,ml # gpufleet")
    assert active[3].endswith("Gres=gpu:8,shard:32 # gpufleet")
    assert "GresTypes=gpu,shard # gpufleet" in active
    assert not [line for line in active if "mps" in line or "Prolog" in line]

    repo.edit(SPEC, "sharing: {mode: time-slicing, replicas: 4}", "")
    repo.edit(SPEC, "tenants: {a: {groups: [ml, lab]}}", "")
    scheduler.install()
    assert scheduler.text() == AZURE + GRES


@pytest.mark.parametrize("shares", [True, False])
def test_another_number_of_gpus_stops_the_patcher(scheduler, shares):
    data = yaml.safe_load((scheduler.repo.root / SPEC).read_text())
    data["pools"]["big"]["gpusPerNode"] = 4
    if not shares:
        del data["pools"]["big"]["sharing"]
    scheduler.repo.write(SPEC, data)
    assert "do not have the spec's 4 GPUs" in scheduler.install(status=1).stderr
    assert scheduler.text() == AZURE + GRES


def test_a_pool_that_cyclecloud_does_not_have_is_reported(scheduler):
    scheduler.repo.edit(SPEC, "  big:", "  large:")
    assert "azure.conf has no partition large" in scheduler.install(status=1).stderr
    assert [line.split("Gres=")[1] for line in scheduler.active() if "Gres=" in line] == [
        "gpu:1,mps:100 # gpufleet",
        "gpu:8",
    ]


def test_the_sites_own_task_prolog_is_kept(scheduler):
    scheduler.configure(f"{HOOKS}TaskProlog=/etc/slurm/own\n")
    assert f"must run {SHARED}/gpufleet/task-prolog" in scheduler.install(status=1).stderr
    scheduler.box.write("/etc/slurm/own", f"#!/bin/sh\n{SHARED}/gpufleet/task-prolog\n")
    scheduler.install()
    assert "TaskProlog" not in scheduler.text()


def test_other_nodes_are_left_alone(scheduler):
    scheduler.box.run("rm /usr/local/bin/azslurm")
    assert "not the scheduler" in scheduler.install().stdout
    assert scheduler.text() == AZURE + GRES
