"""Variables and options that count GPUs."""

from tests.rules.tables import Case, app, carried, load, main, mpi, ops, pod_with, rule_tests

CASES = [
    Case(
        rule="gpus-chosen-by-variable",
        given=[app()],
        bad=main("env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]"),
        good=main("env: [{name: NVIDIA_DRIVER_CAPABILITIES, value: all}]"),
        at="workloads.w.pod",
        says="sets NVIDIA_VISIBLE_DEVICES",
    ),
    Case(
        rule="gpus-chosen-by-variable",
        given=[app(), main("envFrom: [{configMapRef: {name: own}}]")],
        bad=carried("v1", "ConfigMap", "data: {NVIDIA_VISIBLE_DEVICES: all}", namespace="w"),
        good=carried("v1", "ConfigMap", "data: {NVIDIA_VISIBLE_DEVICES: void}", namespace="w"),
        at="workloads.w.pod",
        says="sets NVIDIA_VISIBLE_DEVICES",
    ),
    Case(
        rule="gpus-chosen-by-variable",
        given=[app()],
        bad=ops(
            "Deployment",
            "/spec/template/spec/containers/0/env",
            "[{name: NVIDIA_VISIBLE_DEVICES, value: all}]",
        ),
        good={},
        at="patches.x",
        says="sets NVIDIA_VISIBLE_DEVICES",
    ),
    Case(
        rule="gpus-chosen-by-variable",
        given=[app("gpus: 2")],
        bad=load("command: [sh, -c, 'CUDA_VISIBLE_DEVICES=2,3 train']"),
        good=load("command: [sh, -c, 'CUDA_VISIBLE_DEVICES=0,1 train']"),
        at="workloads.w.command.2",
        says="names GPU 3",
    ),
    Case(
        rule="gpus-chosen-by-variable",
        given=[mpi()],
        bad=load("env: {CUDA_VISIBLE_DEVICES: '4'}"),
        good=load("env: {CUDA_VISIBLE_DEVICES: '3'}"),
        at="workloads.w.env.CUDA_VISIBLE_DEVICES",
        says="has 4 GPUs",
    ),
    Case(
        rule="program-needs-more-gpus",
        given=[app("args: [--tensor-parallel-size, '2']")],
        bad={},
        good=load("gpus: 2"),
        at="workloads.w.args.0",
        says="--tensor-parallel-size 2, but has 1 GPU",
    ),
    Case(
        rule="program-needs-more-gpus",
        given=[],
        bad=pod_with("command: [torchrun, --nproc_per_node=4]", 2),
        good=pod_with("args: [--tp=4, --nnodes=2]", 1),
        at="Pod",
        says="--nproc_per_node 4",
    ),
    Case(
        rule="program-needs-shm",
        given=[],
        bad=pod_with("args: [--tensor-parallel-size, '2']", 2),
        good=pod_with("args: [--tensor-parallel-size, '1']", 2),
        at="Pod",
        says="--tensor-parallel-size 2, and has no /dev/shm",
    ),
    Case(
        rule="program-needs-shm",
        given=[app("gpus: 2, args: [--tp=2]")],
        bad=ops("Deployment", "/spec/template/spec/containers/0/volumeMounts", "[]"),
        good=ops("Deployment", "/spec/template/spec/containers/0/workingDir", "/srv"),
        at="patches.x",
        says="has no /dev/shm",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
