"""Real torchrun and Open MPI finish an all-reduce on CPUs, started as the rendered files say."""

import re
import shlex

import pytest

from tests.cluster.syncing import wait_for_namespaces
from tests.platforms.slurm.rig import SLURM, Slurm
from tests.rules.tables import torch
from tests.support.install import TRAINING
from tests.support.machine import machine
from tests.support.programs import program
from tests.support.repo import KUBERNETES, Repo

# Each rank adds its number, so four of them get 6 only if all have met.
TORCH = """
import torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor([dist.get_rank()])
dist.all_reduce(total)
open(f"/tmp/sums/{dist.get_rank()}", "w").write(f"{total.item()}\\n")
dist.destroy_process_group()
"""
MPI = """
import os
from mpi4py.MPI import COMM_WORLD as world
text = f"{world.allreduce(world.rank)} {os.environ['SLURMD_NODENAME']} {os.environ['MINE']}\\n"
open(f"/tmp/sums/{world.rank}", "w").write(text)
"""
ACTIVATE = f'export PATH={shlex.quote(str(TRAINING / "bin"))}:"$PATH"'
ON_LOOPBACK = "-mca oob_tcp_if_include lo -mca btl self,tcp -mca btl_tcp_if_include lo"
ACROSS = {"workers": 2, "gpus": 2, "setup": [ACTIVATE]}
ON_SLURM = {
    "pools": {"p": {"nodes": "n[1-2]"}},
    "workloads": {
        "torch": ACROSS | {"type": "pytorch", "command": ["torchrun", "/tmp/t.py"]},
        "mpi": ACROSS
        | {"type": "mpi", "command": ["python", "/tmp/m.py"], "env": {"MINE": "kept"}}
        # Both nodes are this machine, which has no other interface.
        | {"mpirunArgs": shlex.split(ON_LOOPBACK)},
        **{
            name: ACROSS | {"type": "pytorch", "command": ["train"], "priority": name}
            for name in ("low", "normal", "high")
        },
    },
}


def prepare(box):
    program("torchrun")
    box.write("/tmp/t.py", TORCH)
    box.write("/tmp/m.py", MPI)
    box.run("rm -rf /tmp/sums; mkdir -m 777 /tmp/sums")


def variables(pod):
    """As the kubelet gives them: labels are read, and $(NAME) is an earlier variable."""
    found = {}
    for each in pod["spec"]["containers"][0]["env"]:
        if "valueFrom" in each:
            label = each["valueFrom"]["fieldRef"]["fieldPath"].split("'")[1]
            found[each["name"]] = pod["metadata"]["labels"][label]
        else:
            found[each["name"]] = re.sub(r"\$\((\w+)\)", lambda m: found[m[1]], each["value"])
    return found


def test_the_pods_of_the_real_job_controller_meet(control_plane, repo):
    program("torchrun")
    objects = repo.cluster(KUBERNETES, torch("gpus: 2", "meeting")).objects()
    own = [objects.one("Namespace", "meeting"), objects.one("Service"), objects.one("Job")]
    control_plane.apply(own[:1])
    wait_for_namespaces(control_plane, own[:1])
    control_plane.apply(own)

    def both_pods():
        pods = control_plane.get("pods", "--namespace=meeting")
        return len(pods) == 2 and pods

    with machine(repo, "worker", TRAINING) as box:
        prepare(box)
        lines = [ACTIVATE]
        for pod in control_plane.wait_until(both_pods, "the job's pods"):
            spec = pod["spec"]
            # /etc/hosts stands in for the cluster's DNS.
            box.run(f"echo 127.0.0.1 {spec['hostname']}.{spec['subdomain']} >>/etc/hosts")
            env = [f"{name}={value}" for name, value in variables(pod).items()]
            lines.append(f"{shlex.join(['env', *env, *spec['containers'][0]['command']])} &")
        box.run("\n".join([*lines, "wait -n; wait -n"]))
        assert box.output("cat /tmp/sums/[0-3]").split() == ["6"] * 4


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    program("torchrun")
    repo = Repo(tmp_path_factory.mktemp("slurm") / "repo").cluster(SLURM, ON_SLURM)
    repo.run("render")
    with machine(repo, "head", TRAINING) as box:
        slurm = Slurm(box)
        slurm.install(repo, "c")
        box.run(r"sed -i 's/^NodeName=n\[1-2] /&Port=[7000-7001] /' /etc/slurm/gpufleet.conf")
        slurm.start("n1", "n2")
        yield slurm


def sums(slurm, job):
    prepare(slurm.box)
    script = f"/mnt/repo/overlays/c/jobs/{job}.sbatch"
    run = (
        f"timeout 60 sbatch --wait -o /tmp/{job}.out {script} || {{ cat /tmp/{job}.out; exit 1; }}"
    )
    slurm.box.run(run, user="alice")
    return slurm.box.output("cat /tmp/sums/[0-3]").splitlines()


def test_the_pytorch_script_runs_on_two_slurm_nodes(slurm):
    assert sums(slurm, "torch") == ["6"] * 4


def test_the_mpi_script_runs_two_ranks_on_each_slurm_node(slurm):
    assert sums(slurm, "mpi") == ["6 n1 kept"] * 2 + ["6 n2 kept"] * 2


def test_slurm_starts_a_later_job_of_higher_priority_first(slurm):
    def running():
        return slurm.box.output("squeue -h -t RUNNING -o %j")

    blocker = slurm.submit("-p p --nodes=2 --gres=gpu:2 --job-name=blocker --wrap train")
    slurm.wait(running, "the first job")
    ids = {"blocker": blocker}
    for name in ("low", "normal", "high"):
        ids[name] = slurm.submit(f"/mnt/repo/overlays/c/jobs/{name}.sbatch")
    order = ["blocker"]
    for _ in range(3):
        slurm.cancel(ids[order[-1]])
        order.append(slurm.wait(running, "the next job"))
    assert order[1:] == ["high", "normal", "low"]
