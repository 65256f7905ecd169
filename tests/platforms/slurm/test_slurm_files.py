"""The values in a rendered Slurm tree that the tests with real Slurm do not reach."""

import configparser
import subprocess

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from gpufleet.platforms.templating import bash_word
from tests.platforms.slurm.rig import JOB, MIG, MPS, SLURM


def files(repo, *layers):
    compiled = repo.cluster(SLURM, *layers).compiled()
    assert compiled.tree(), compiled.findings
    return compiled.outcome.built.files


def test_whole_gpus_need_no_hooks(repo):
    tree = files(repo)
    assert sorted(tree) == [
        "README.md",
        "etc/slurm/cgroup.conf",
        "etc/slurm/gpufleet-settings.conf",
        "etc/slurm/gpufleet.conf",
        "etc/slurm/gres.conf",
    ]
    assert "Prolog" not in tree["etc/slurm/gpufleet-settings.conf"]
    assert "ConstrainDevices=yes" in tree["etc/slurm/cgroup.conf"].splitlines()
    assert tree["etc/slurm/gpufleet.conf"].splitlines()[-2:] == [
        "NodeName=n1 CPUs=16 RealMemory=65536 Gres=gpu:2",
        "PartitionName=p Nodes=n1 DefMemPerCPU=4096",
    ]


@pytest.mark.parametrize(("replicas", "node", "job"), [(3, 198, 33), (7, 196, 14), (48, 192, 2)])
def test_no_part_of_a_gpu_is_left_for_one_job_too_many(repo, replicas, node, job):
    tree = files(repo, MPS, JOB, {"pools": {"p": {"sharing": {"replicas": replicas}}}})
    assert f"Gres=gpu:2,mps:{node}\n" in tree["etc/slurm/gpufleet.conf"]
    assert f"#SBATCH --gres=mps:{job}\n" in tree["jobs/j.sbatch"]


@pytest.mark.parametrize("replicas", [3, 7, 34, 48])
def test_the_task_prolog_gives_each_share_its_exact_part(repo, tmp_path, replicas):
    tree = files(repo, MPS, {"pools": {"p": {"sharing": {"replicas": replicas}}}})
    (tmp_path / "mps-nodes").write_text(tree["etc/slurm/gpufleet/mps-nodes"])
    script = tree["etc/slurm/gpufleet/task-prolog"].replace('[ -d "$pipes" ]', ":")
    (tmp_path / "hook").write_text(script)
    # As Slurm computes it, in src/plugins/gres/mps/gres_mps.c.
    percent = str(100 // replicas)
    env = {"SLURM_JOB_GPUS": "1", "SLURMD_NODENAME": "n1"}
    env["CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"] = percent
    printed = subprocess.check_output(["sh", tmp_path / "hook"], env=env, text=True)
    assert printed.endswith(f"_MEM_LIMIT=0={38400 // replicas}M\n")


def test_mig_comes_with_the_config_that_creates_it(repo):
    tree = files(repo, MIG)
    assert yaml.safe_load(tree["etc/nvidia-mig-manager/gpufleet.yaml"])["mig-configs"]["p"] == [
        {"devices": [0], "mig-enabled": True, "mig-devices": {"1g.5gb": 2, "3g.20gb": 1}},
        {"devices": [1], "mig-enabled": False},
    ]
    assert "nvidia-mig-parted apply --selected-config p\n" in tree["README.md"]


def test_a_card_of_your_own_cannot_put_its_name_into_a_config_line(repo):
    card = {"name": "X9 | <b> State=DOWN #", "pci_device_ids": ["20b0"], "memory_gb": 40}
    layout = repo.cluster(SLURM).compiled().outcome.cluster.pools["p"].gpu.mig_layout
    card |= {"compute_capability": "8.0", "mig_capable": True, "mig_layout": layout}
    tree = files(repo, MIG, {"gpuModels": {"own": card}, "pools": {"p": {"gpu": "own"}}})
    assert "Gres=gpu:x9:1,gpu:1g.5gb:2,gpu:3g.20gb:1\n" in tree["etc/slurm/gpufleet.conf"]
    assert [path for path, text in tree.items() if "State=DOWN" in text] == ["README.md"]
    assert "<b>" not in tree["README.md"]


def test_memory_is_rounded_so_that_neither_node_nor_job_gets_too_little(repo):
    sizes = {"pools": {"p": {"memory": "64G"}}, "workloads": {"j": {"memory": "1G"}}}
    tree = files(repo, JOB, sizes)
    assert "RealMemory=61035 " in tree["etc/slurm/gpufleet.conf"]
    assert "#SBATCH --mem=954M\n" in tree["jobs/j.sbatch"]


def test_a_job_stops_at_a_failing_setup_line(repo):
    job = {"env": {"A": "1"}, "setup": ['echo "$A"', "false"], "command": ["echo", "ran"]}
    script = files(repo, JOB, {"workloads": {"j": job}})["jobs/j.sbatch"]
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "1\n")


def test_the_cyclecloud_project(repo):
    tree = files(repo, MPS, {"cyclecloud": True})
    project = configparser.ConfigParser()
    project.read_string(tree["cyclecloud/project.ini"])
    assert dict(project["project"]) == {
        "name": "gpufleet-c",
        "type": "application",
        "version": "1.0.0",
    }
    assert "Do not include `gpufleet.conf` here" in tree["README.md"]


@settings(max_examples=40)
@given(st.lists(st.text(st.characters(min_codepoint=1, codec="utf-8")), min_size=1))
def test_bash_reads_back_any_word(words):
    line = "printf '%s\\0' " + " ".join(map(bash_word, words))
    assert "\n" not in line and "\r" not in line
    printed = subprocess.check_output(["bash", "-s"], input=line.encode())
    assert printed.decode().split("\0")[:-1] == words
