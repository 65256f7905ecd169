"""`capacity`, and the rules of every platform, on Slurm clusters and workstations."""

import json

import pytest

from tests.platforms.slurm.rig import JOB, MIG, MPS, SHARDS, SLURM


def capacity(repo):
    return json.loads(repo.run("capacity", "--format", "json").stdout)["clusters"]


def job(**keys):
    return {"workloads": {"j": keys}}


def test_the_examples(repo):
    found = capacity(repo.examples("slurm-mps", "lab-workstation"))
    pools = {
        name: (pool["nodes"], pool["perNode"])
        for cluster in found.values()
        for name, pool in cluster["pools"].items()
    }
    assert pools == {
        "hpc": (1, {"gpu": 1, "mps": 100}),
        "big": (1, {"gpu": 8, "mps": 800}),
        "lambda": (1, {"gpu": 4}),
    }
    training = found["slurm-mps"]["workloads"]["training"]
    assert (training["requested"], training["running"]) == (5, 4)
    assert found["lab-workstation"]["workloads"] == {}


def test_a_job_that_states_no_cpus_or_memory_still_takes_some(repo):
    repo.cluster(SLURM, SHARDS, JOB, job(replicas=8), "pools: {p: {cpus: 6}}")
    assert capacity(repo)["c"]["workloads"]["j"]["running"] == 6
    repo.cluster(SLURM, SHARDS, JOB, job(memory="56Gi"))
    repo.edit("clusters/c.yaml", "  j:", "  k: {type: job, command: [x], replicas: 3}\n  j:")
    assert capacity(repo)["c"]["workloads"]["j"]["running"] == 0


@pytest.mark.parametrize(
    ("layers", "rule"),
    [
        ([MPS, JOB, job(gpuMemory="11Gi")], "gpu-memory-too-small"),
        ([MIG, JOB, job(profile="1g.5gb", gpuMemory="6Gi")], "gpu-memory-too-small"),
        ([SHARDS, JOB, job(gpuMemory="11Gi")], "gpu-memory-at-risk"),
        (["pools: {p: {sharing: {mode: mps, replicas: 101}}}"], "mps-too-many-replicas"),
        (["pools: {p: {mig: [{profiles: {3g.20gb: 2, 1g.5gb: 1}}]}}"], "mig-layout-does-not-fit"),
        ([JOB, job(gpus=3)], "pod-larger-than-node"),
        ([JOB, job(cpus=17)], "pod-larger-than-node"),
        ([JOB, job(memory="65Gi")], "pod-larger-than-node"),
        ([JOB, job(replicas=3)], "pods-will-wait"),
        (
            ["pools: {q: {nodes: n1, gpu: t4, gpusPerNode: 1, cpus: 1, memory: 1Gi}}"],
            "node-in-two-pools",
        ),
        (
            [
                "pools: {q: {nodes: n2, gpu: t4, gpusPerNode: 1, cpus: 1, memory: 1Gi}}",
                "tenants: {a: {groups: [a]}, b: {groups: [b], pools: [q]}}",
                JOB,
                job(pool="p", tenant="b"),
            ],
            "tenant-pool-not-allowed",
        ),
    ],
)
def test_a_rule_of_every_platform_holds_on_slurm(repo, layers, rule):
    assert repo.cluster(SLURM, "pools: {p: {memory: 62Gi}}", *layers).rules() == [rule]
