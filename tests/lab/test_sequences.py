"""Seeded random sequences of edits, one to three in each commit. No plan may understate.

GPUFLEET_LAB_SEEDS=3,4,5 runs other seeds. A seed also picks the engine, and whether the cluster
starts with `perPool`.
"""

import os
import random

import pytest

from tests.lab.rig.lab import running_lab
from tests.lab.sites import IMAGE, OLD_DRIVER, OTHER_DRIVER, site
from tests.support.repo import spec

SEEDS = [int(seed) for seed in os.environ.get("GPUFLEET_LAB_SEEDS", "1,2").split(",")]
COMMITS = 7
JOB = {"type": "job", "pool": "cut", "profile": "1g.6gb", "image": f"{IMAGE}:1", "replicas": 2}
# The values that each key may take. None removes it.
CHOICES = {
    "driver.version": [None, OLD_DRIVER, OTHER_DRIVER],
    "driver.precompiled": [None, True],
    "driver.perPool": [True],
    "driver.parameters": [None, {"NVreg_EnableGpuFirmware": 0}],
    "driver.upgrade.auto": [None, False],
    "driver.upgrade.maxParallel": [None, 2],
    "proxy": [None, {"http": "http://proxy.example.com:3128"}],
    "pullSecrets": [None, ["key"]],
    "distribution": [None, "rke2"],
    "toolkit.isolation": [None, False],
    "pools.cut.nodes": ["cut-1", "cut-[1-2]"],
    "pools.cut.driver": [None, {}, {"version": OLD_DRIVER}],
    "pools.cut.mig": [[{"profiles": {"1g.6gb": n}}] for n in (2, 4)],
    "pools.cut.migStrategy": [None, "single"],
    "pools.cut.migReboot": [None, True],
    "pools.cut.configName": [None, "other"],
    "pools.mps.nodes": ["mps-2", "mps-[1-2]"],
    "pools.mps.driver": [None, {"parameters": {"NVreg_RestrictProfilingToAdminUsers": 0}}],
    "pools.mps.sharing.mode": ["mps", "time-slicing"],
    "pools.mps.sharing.replicas": [2, 4],
    "workloads.serve.replicas": [1, 2, 4],
    "workloads.serve.image": [f"{IMAGE}:1", f"{IMAGE}:2"],
    "workloads.train": [None, JOB, JOB | {"run": "again"}],
}
# Most can go wrong where nodes and drivers meet.
WEIGHTS = [4 if key.endswith((".nodes", ".driver", ".perPool")) else 1 for key in CHOICES]


def layer(key, value):
    for step in reversed(key.split(".")):
        value = {step: value}
    return value


def next_edit(rng, current, scratch):
    """Keys with their values, which give a valid spec that renders otherwise."""
    before = scratch.cluster(current).objects()
    while True:
        keys = rng.choices(list(CHOICES), WEIGHTS, k=rng.randint(1, 3))
        edit = {key: rng.choice(CHOICES[key]) for key in keys}
        # A map is replaced, and not merged.
        layers = [layer(key, each) for key, value in edit.items() for each in (None, value)]
        scratch.cluster(spec(current, *layers))
        if scratch.run("check", status=None).exit_code == 0 and scratch.objects() != before:
            return edit, layers


@pytest.mark.parametrize("seed", SEEDS)
def test_no_plan_understates(seed, tmp_path, repo):
    rng, stops = random.Random(seed), 0
    (tmp_path / "lab").mkdir()
    layers = (*site("flux" if seed % 2 else "argocd"), {"driver": {"perPool": seed % 4 > 1}})
    with running_lab(tmp_path / "lab", *layers) as lab:
        lab.bootstrap()
        for _ in range(COMMITS):
            edit, layers = next_edit(rng, lab.specs[-1], repo)
            print(edit)
            outcome = lab.edit(*layers)
            assert outcome.understatements() == [], edit
            stops += bool(outcome.stopped)
    assert stops >= COMMITS // 2
