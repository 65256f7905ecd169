"""Shards, whole GPUs, MIG and tenants, side by side in one cluster under real Slurm."""

from collections import Counter

import pytest

from tests.platforms.slurm.rig import SLURM, Slurm
from tests.support.history import History
from tests.support.machine import machine
from tests.support.repo import Repo

AWKWARD = ["a b", "it's", "$(touch /tmp/run)", "`id`", "", "*", "-n", "x\r\n#SBATCH -p no", "é\\"]
NODE = {"gpu": "a100-pcie-80gb", "cpus": 64, "memory": "64Gi"}
SHARDS = {"mode": "time-slicing", "replicas": 4}
JOB = {"type": "job", "command": ["train"]}
SPEC = {
    "pools": {
        "p": None,
        "one": NODE | {"nodes": "one", "gpusPerNode": 1, "sharing": SHARDS},
        "eight": NODE | {"nodes": "eight", "gpusPerNode": 8, "sharing": SHARDS},
        "sick": NODE | {"nodes": "sick", "gpusPerNode": 1, "maintenance": "sick"},
        "whole": NODE | {"nodes": "whole", "gpusPerNode": 4},
        "halves": NODE
        | {"nodes": "halves", "gpusPerNode": 1, "sharing": SHARDS}
        | {"mig": [{"profiles": {"3g.40gb": 2}}]},
        "cut": NODE
        | {
            "nodes": "cut",
            "gpusPerNode": 2,
            "mig": [{"devices": 0, "profiles": {"3g.40gb": 1, "1g.10gb": 2, "1g.10gb+me": 1}}],
        },
        "spare": NODE | {"nodes": "rack[1-2]-n[08-10],x[1-2].lab,x[9-11]", "gpusPerNode": 1},
    },
    "tenants": {
        "a": {"groups": ["alice"], "pools": ["one", "eight", "whole", "halves", "cut"]},
        "b": {"groups": ["bob"], "pools": ["whole"]},
    },
    "workloads": {
        "five": JOB | {"pool": "one", "replicas": 5},
        "many": JOB | {"pool": "eight", "replicas": 33},
        "pairs": JOB | {"pool": "whole", "gpus": 2, "replicas": 3, "time": "1-02:00:00"},
        "hungry": JOB | {"pool": "whole", "replicas": 3, "memory": "30Gi"},
        "eighths": JOB | {"pool": "halves", "replicas": 9},
        "small": JOB | {"pool": "cut", "profile": "1g.10gb", "replicas": 3},
        "media": JOB | {"pool": "cut", "profile": "1g.10gb+me", "replicas": 2},
        "uncut": JOB | {"pool": "cut", "profile": "gpu", "replicas": 2},
        "quoted": {
            "type": "job",
            "pool": "whole",
            "command": ["record"],
            "args": AWKWARD,
            "env": {f"V{index}": text for index, text in enumerate(AWKWARD)},
        },
    },
}
CARD = "nvidia_a100_80gb_pcie"
DETECTED = {
    "cut": [f"{CARD}_3g.40gb", f"{CARD}_1g.10gb+me", f"{CARD}_1g.10gb", f"{CARD}_1g.10gb", CARD],
    "halves": [f"{CARD}_3g.40gb"] * 2,
}
RECORD = """#!/bin/bash
printf '%s\\0' "$@" "$V0" "$V1" "$V2" "$V3" "$V4" "$V5" "$V6" "$V7" "$V8" >/tmp/recorded
exec train
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("slurm") / "repo").cluster(SLURM, SPEC)
    repo.run("render")
    with machine(repo, "head") as box:
        slurm = Slurm(box)
        slurm.install(repo, "c")
        box.write("/usr/local/bin/record", RECORD)
        placements = repo.compiled().outcome.capacity.placements
        slurm.predicted = {placement.demand.name: placement.alone for placement in placements}
        slurm.start(
            "one", "eight", "whole", "halves", "cut", "sick", detected=DETECTED, drained=["sick"]
        )
        yield slurm


@pytest.fixture
def slurm(cluster):
    cluster.reset()
    return cluster


def run(slurm, job, running):
    assert slurm.predicted[job] == running
    slurm.submit(f"/mnt/repo/overlays/c/jobs/{job}.sbatch")
    return slurm.settles(running, pending=1)


def test_shards_run_four_of_five_on_one_gpu(slurm):
    jobs = run(slurm, "five", 4)
    assert [(job["SLURM_JOB_GPUS"], job["SLURM_SHARDS_ON_NODE"]) for job in jobs] == [
        ("0", "1")
    ] * 4
    assert slurm.daemon_log() == []


def test_shards_run_32_of_33_with_four_on_each_gpu(slurm):
    jobs = run(slurm, "many", 32)
    assert Counter(job["SLURM_JOB_GPUS"] for job in jobs) == dict.fromkeys("01234567", 4)


def test_whole_gpus(slurm):
    assert {job["SLURM_JOB_GPUS"] for job in run(slurm, "pairs", 2)} == {"0,1", "2,3"}
    assert set(slurm.box.output("squeue -ho %l").split()) == {"1-02:00:00"}


def test_memory_limits_the_jobs(slurm):
    assert {job["SLURM_MEM_PER_NODE"] for job in run(slurm, "hungry", 2)} == {"30720"}


def test_shards_of_like_mig_instances(slurm):
    jobs = run(slurm, "eighths", 8)
    assert Counter(job["SLURM_JOB_GPUS"] for job in jobs) == {"0": 4, "1": 4}


@pytest.mark.parametrize(
    ("job", "devices"), [("small", {"MIG-2", "MIG-3"}), ("media", {"MIG-1"}), ("uncut", {"MIG-4"})]
)
def test_a_job_on_a_mig_node_gets_the_kind_of_device_it_names(slurm, job, devices):
    assert {job["CUDA_VISIBLE_DEVICES"] for job in run(slurm, job, len(devices))} == devices


def test_arguments_and_variables_arrive_as_written(slurm):
    slurm.submit("/mnt/repo/overlays/c/jobs/quoted.sbatch")
    slurm.wait(lambda: slurm.box.output("ls /tmp/jobs"), "the job")
    recorded = bytes.fromhex(slurm.box.output("od -An -v -tx1 /tmp/recorded")).decode()
    assert recorded.split("\0")[:-1] == AWKWARD * 2


@pytest.mark.parametrize(
    ("user", "partition", "is_allowed"),
    [
        ("bob", "whole", True),
        ("bob", "one", False),
        ("carol", "whole", False),
        ("alice", "spare", False),
    ],
)
def test_only_a_partitions_tenants_may_submit(cluster, user, partition, is_allowed):
    done = cluster.box.run(f"sbatch --test-only -p {partition} --wrap id", user=user, status=None)
    assert (done.returncode == 0) == is_allowed
    assert ("group not permitted" in done.stderr) != is_allowed


def test_slurm_reads_the_node_names_that_the_spec_lists(cluster):
    racks = [f"rack{rack}-n{node:02}" for rack in (1, 2) for node in (8, 9, 10)]
    names = cluster.box.output("sinfo -hNo %N -p spare").split()
    assert sorted(names) == sorted([*racks, "x1.lab", "x2.lab", "x9", "x10", "x11"])


def test_a_node_in_maintenance_is_drained_until_the_plans_command_resumes_it(slurm, tmp_path):
    def is_in(state):
        return lambda: f"State={state} " in slurm.box.output("scontrol show node sick")

    slurm.wait(is_in("IDLE+DRAIN"), "a drained node")
    history = History(tmp_path).cluster(SLURM, SPEC).commit()
    plan = history.cluster(SLURM, SPEC, {"pools": {"sick": {"maintenance": None}}}).plan()
    (summary,) = [each for each in plan.summaries("none") if "back in service" in each]
    slurm.box.run(summary[summary.index("scontrol") :])
    slurm.wait(is_in("IDLE"), "an idle node")
