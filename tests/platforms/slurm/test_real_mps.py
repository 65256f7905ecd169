"""The example's rendered files under real Slurm."""

from collections import Counter

import pytest

from tests.platforms.slurm.rig import TRAIN, Slurm
from tests.support.machine import machine
from tests.support.repo import Repo


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("slurm") / "repo").examples("slurm-mps")
    repo.edit("clusters/slurm-mps.yaml", "/shared/anaconda3/bin/activate", "/usr/local/activate")
    repo.run("render")
    with machine(repo, "head") as box:
        slurm = Slurm(box)
        slurm.install(repo, "slurm-mps")
        box.write("/usr/local/activate", "export CONDA_ENV=$1\n")
        box.write("/usr/local/bin/python", TRAIN)
        slurm.start("slurmgpu-hpc-1", "slurmgpu-big-1")
        yield slurm


@pytest.fixture
def slurm(cluster):
    cluster.reset()
    return cluster


def test_the_rendered_job_runs_four_of_five_on_one_gpu(slurm):
    slurm.submit("/mnt/repo/overlays/slurm-mps/jobs/training.sbatch")
    jobs = slurm.settles(running=4, pending=1)
    expected = {
        "SLURMD_NODENAME": "slurmgpu-hpc-1",
        "SLURM_CPUS_PER_TASK": "6",
        "CONDA_ENV": "training_env",
        "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE": "25",
        "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT": "0=19200M",
        "DAEMON": "yes",
    }
    assert [{key: job.get(key) for key in expected} for job in jobs] == [expected] * 4
    assert slurm.daemon_log() == ["start alice 0-2001 GPU-at-0000:80:00.0"]


def test_eight_gpus_run_32_of_33_with_four_on_each(slurm):
    slurm.submit("-p big --gres=mps:25 --array=1-33 --wrap train")
    jobs = slurm.settles(running=32, pending=1)
    assert Counter(job["SLURM_JOB_GPUS"] for job in jobs) == dict.fromkeys("01234567", 4)
    for job in jobs:
        assert job["CUDA_MPS_PIPE_DIRECTORY"] == f"/run/gpufleet-mps/{job['SLURM_JOB_GPUS']}-2001"
        assert job["CUDA_MPS_PINNED_DEVICE_MEM_LIMIT"] == "0=9600M"
        assert (job["CUDA_VISIBLE_DEVICES"], job["DAEMON"]) == ("0", "yes")
    assert sorted(slurm.daemon_log()) == [
        f"start alice {minor}-2001 GPU-at-0000:{0x80 - minor:x}:00.0" for minor in range(8)
    ]


def test_a_daemon_lasts_from_its_users_first_job_on_a_gpu_to_the_last(slurm):
    ids = []
    for user in ("alice", "bob", "alice", "alice", "bob", "bob"):
        ids.append(slurm.submit("-p big --gres=mps:25 --wrap train", user))
    assert {job["DAEMON"] for job in slurm.started(6)} == {"yes"}
    starts = [line.split()[:3] for line in slurm.daemon_log()]
    assert sorted(starts) == [
        ["start", "alice", "0-2001"],
        ["start", "bob", "0-2002"],
        ["start", "bob", "1-2002"],
    ]

    slurm.cancel(ids[0], ids[2], ids[4])
    assert slurm.daemon_log()[3:] == []
    slurm.cancel(ids[3])
    assert slurm.daemon_log()[3:] == ["quit alice 0-2001"]
    slurm.cancel(ids[1], ids[5])
    assert sorted(slurm.daemon_log()[4:]) == ["quit bob 0-2002", "quit bob 1-2002"]
    assert slurm.box.output("ls /run/gpufleet-mps; sinfo -hp big -o %t") == "state\nidle"


def test_a_daemon_that_died_is_started_for_the_next_job(slurm):
    slurm.submit("-p hpc --gres=mps:25 --wrap train")
    slurm.started(1)
    slurm.box.run("kill $(cat /run/gpufleet-mps/0-2001/pid); rm /tmp/jobs/*")
    slurm.submit("-p hpc --gres=mps:50 --wrap 'srun train'")
    (step,) = slurm.started(1)
    assert (step["DAEMON"], step["CUDA_MPS_PINNED_DEVICE_MEM_LIMIT"]) == ("yes", "0=38400M")
    assert len(slurm.daemon_log()) == 2


def test_a_whole_gpu_job_gets_nothing_of_mps(slurm):
    slurm.submit("-p big --gres=gpu:1 --wrap train")
    (job,) = slurm.started(1)
    assert [key for key in job if "MPS" in key] == []
    assert slurm.daemon_log() == []
