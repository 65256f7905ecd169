"""Images against cards, processors and drivers."""

from tests.rules.tables import IMAGE, SD, Case, app, driver, load, mpi, pool, rule_tests

CASES = [
    Case(
        rule="image-not-for-card",
        given=[mpi("gpus: 1"), pool("gpu: t4")],
        bad={},
        good=load(f"image: '{IMAGE}', command: [test]"),
        at="workloads.w",
        says="capability 8.0, and the t4 has 7.5",
    ),
    Case(
        rule="image-not-for-card",
        given=[
            mpi("gpus: 1"),
            driver("preinstalled: true"),
            "airgap: {registry: mirror.example.com, charts: 'oci://mirror.example.com/c'}",
            "operators: {mpi: {manage: config}}",
        ],
        bad=pool("gpu: v100-sxm2-32gb"),
        good=pool("gpu: a2"),
        at="workloads.w",
        says="has 7.0",
    ),
    Case(
        rule="image-not-for-arm",
        given=[
            SD,
            load(f"image: ghcr.io/leejet/stable-diffusion.cpp:master-cuda@sha256:{'0' * 64}"),
        ],
        bad=pool("gpu: gb10"),
        good={},
        at="workloads.w.image",
        says="a gb10 node is arm64",
    ),
    Case(
        rule="cuda-too-new",
        given=[app(), driver("version: 570.172.08")],
        bad=load("image: nvcr.io/nvidia/cuda:13.0.1-base-ubuntu24.04"),
        good=load("image: nvcr.io/nvidia/cuda:12.9.1-base-ubuntu24.04"),
        at="workloads.w.image",
        says="CUDA 13 needs driver 580",
    ),
    Case(
        rule="cuda-too-new",
        given=[app("image: vllm/vllm-openai:v0.12.0-cu130"), driver("version: 580.126.20")],
        bad=pool("gpu: v100-sxm2-32gb"),
        good=pool("gpu: t4"),
        at="workloads.w.image",
        says="does not support the v100",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
