"""Pods that the device plugin would refuse, or that would hang under MPS."""

from tests.rules.tables import (
    MPS,
    SD,
    SLICED,
    Case,
    app,
    load,
    own_pod,
    pool,
    rule_tests,
    second_pool,
)
from tests.support.repo import OPENSHIFT

CASES = [
    Case(
        rule="shm-on-mps",
        given=[app("volumes: {v: {mountPath: /dev/shm, claim: c}}")],
        bad=MPS,
        good=SLICED,
        at="workloads.w",
        says="mounts /dev/shm on an MPS pool",
    ),
    Case(
        rule="several-shares-for-one-pod",
        given=[SLICED, app("gpus: 2")],
        bad={},
        good=pool("sharing: {allowMultiple: true}"),
        at="workloads.w.gpus",
        says="asks for 2 of nvidia.com/gpu",
    ),
    Case(
        rule="several-shares-for-one-pod",
        given=[SLICED],
        bad=own_pod("nvidia.com/gpu: 3"),
        good=own_pod(),
        at="Pod",
        says="asks for 3",
    ),
    Case(
        rule="pod-may-land-on-shares",
        given=[second_pool(), SLICED],
        bad=own_pod("nvidia.com/gpu: 2"),
        good=own_pod("nvidia.com/gpu: 1"),
        at="Pod",
        says="which pool p shares",
    ),
    Case(
        rule="mps-users-differ",
        given=[MPS, SD, app(name="x")],
        bad={},
        good=load("pod: {securityContext: {runAsUser: 1000}}", "x"),
        at="workloads.x",
        says="runs as user 0 and Deployment w/w as user 1000",
    ),
    Case(
        rule="mps-users-differ",
        given=[OPENSHIFT, MPS, app(), app(name="x")],
        bad={},
        good=load("namespace: w", "x"),
        at="workloads.x",
        says="the user of x",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
