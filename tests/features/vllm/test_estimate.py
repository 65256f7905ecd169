"""The estimate against public logs of vLLM. docs/guides/serving.md quotes these errors."""

import json
from statistics import median

import pytest

from gpufleet.features.vllm.figures import servers
from tests.rules.tables import pool, vllm
from tests.support.repo import KUBERNETES

H100 = "h100-sxm5-80gb"
LLAMA_8B = "meta-llama/Llama-3.1-8B-Instruct"
QWEN3_14B = {
    "model_type": "qwen3",
    "num_hidden_layers": 40,
    "num_attention_heads": 40,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "hidden_size": 5120,
    "vocab_size": 151936,
    "intermediate_size": 17408,
    "max_position_embeddings": 40960,
}
V2_LITE = {
    "model_type": "deepseek_v2",
    "num_hidden_layers": 27,
    "num_attention_heads": 16,
    "hidden_size": 2048,
    "kv_lora_rank": 512,
    "qk_rope_head_dim": 64,
    "vocab_size": 102400,
    "max_position_embeddings": 163840,
    "n_routed_experts": 64,
    "moe_intermediate_size": 1408,
}
OWN = {
    "deepseek-ai/DeepSeek-V2-Lite": (V2_LITE, "29.26Gi"),
    "Qwen/Qwen3-14B": (QWEN3_14B, "27.51Gi"),
}
SMALL_BATCH = "--max-model-len 4096 --max-num-batched-tokens 8192"
# The card, GPUs, model, minor version, fraction and other flags. Then, as logged for each GPU, the
# GiB of weights and of cache, and the tokens. From llm-d-incubation/llm-d-planner
# accuracy/results/v0.19.0, ShawnNotFound/kvplan docs/validation.md, vllm-project/vllm#15815 and
# two public work logs.
LOGGED = [
    (H100, 1, LLAMA_8B, 19, 0.95, "", 14.99, 58.11, 476_016),
    (H100, 1, LLAMA_8B, 19, 0.95, "--kv-cache-dtype fp8", 14.99, 58.11, 952_032),
    (H100, 4, LLAMA_8B, 19, 0.95, "-tp 4", 3.77, 67.44, 2_209_792),
    (H100, 2, LLAMA_8B, 19, 0.95, "-pp 2", 7.51, 66.54, 1_075_312),
    (
        H100,
        2,
        "RedHatAI/Llama-3.3-70B-Instruct-FP8-dynamic",
        19,
        0.95,
        "-tp 2",
        33.88,
        37.28,
        244_304,
    ),
    (H100, 2, "Qwen/Qwen2.5-72B-Instruct", 19, 0.95, "-tp 2", 67.80, 3.04, 19_920),
    (H100, 1, "Qwen/Qwen3-30B-A3B", 19, 0.95, "", 56.88, 15.41, 168_288),
    (H100, 1, "google/gemma-3-27b-it", 19, 0.95, "", 51.45, 19.53, 36_560),
    (H100, 1, "deepseek-ai/DeepSeek-V2-Lite", 19, 0.95, "", 29.43, 43.61, 1_505_552),
    (H100, 1, "microsoft/phi-4", 19, 0.95, "", 27.39, 46.08, 241_568),
    (H100, 2, "openai/gpt-oss-20b", 19, 0.9, "-tp 2", 7.01, 59.32, 2_591_776),
    ("rtx-a5000", 1, LLAMA_8B, 32, 0.9, SMALL_BATCH, 15.00, 4.45, 36_432),
    ("rtx-a5000", 2, LLAMA_8B, 32, 0.9, f"-tp 2 {SMALL_BATCH}", 7.54, 12.60, 206_464),
    (
        "geforce-rtx-4090",
        1,
        "Qwen/Qwen3-8B",
        33,
        0.92,
        "--max-model-len 32768",
        15.27,
        4.56,
        33_216,
    ),
    (
        "t4",
        1,
        "Qwen/Qwen2.5-7B-Instruct-AWQ",
        29,
        0.85,
        "--max-model-len 4096",
        5.29,
        5.73,
        107_344,
    ),
    (
        "l40s",
        2,
        "Qwen/Qwen2.5-32B-Instruct",
        8,
        0.9,
        "-tp 2 --max-model-len 10000",
        30.71,
        7.71,
        63_152,
    ),
]


def as_run(repo, card, gpus, model, version, fraction, flags=""):
    server = vllm(f"model: {model}, gpus: {gpus}, token: {{secret: s, key: k}}")
    args = f"--max-model-len 8192 --gpu-memory-utilization {fraction} {flags}".split()
    server["workloads"]["w"] |= {"args": args, "image": f"vllm/vllm-openai:v0.{version}.0"}
    if model in OWN:
        repo.write("clusters/_config.json", json.dumps(OWN[model][0]))
        server["models"] = {model: {"config": "_config.json", "weights": OWN[model][1]}}
    quiet = "ignore: {version-not-tested: as logged}"
    return repo.cluster(KUBERNETES, pool(f"gpu: {card}, gpusPerNode: 8"), server, quiet)


def estimate(repo, *run):
    outcome = as_run(repo, *run).compiled().outcome
    (server,) = servers(outcome.cluster, outcome.built)
    return server.setup


def token_error(repo, row):
    shown = json.loads(as_run(repo, *row[:6]).run("capacity", "--format", "json").stdout)
    return abs(shown["clusters"]["c"]["workloads"]["w"]["kvCacheTokens"] / row[8] - 1)


@pytest.mark.parametrize("row", LOGGED, ids=lambda row: f"{row[1]} {row[0]} {row[2]} {row[5]}")
def test_a_server_that_ran_is_sized_closely_and_never_refused(repo, row):
    setup = estimate(repo, *row[:6])
    assert setup.weights == pytest.approx(row[6], rel=0.02)
    assert setup.cache() == pytest.approx(row[7], abs=1.3)
    assert token_error(repo, row) < 0.05
    assert set(repo.rules()) <= {"model-barely-fits"}


def test_the_median_error(repo):
    assert median(token_error(repo, row) for row in LOGGED) == pytest.approx(0.009, abs=0.0005)


def test_the_worst_miss_gets_a_warning(repo):
    """vllm-project/vllm#23278: the log gave the cache -2.14 GiB."""
    run = H100, 1, "openai/gpt-oss-120b", 10, 0.9
    assert estimate(repo, *run).cache() + 2.14 == pytest.approx(4.7, abs=0.2)
    assert repo.rules() == ["model-barely-fits"]


def test_a_split_that_failed_is_refused(repo):
    (finding,) = as_run(repo, H100, 5, "Qwen/Qwen3-14B", 19, 0.95, "-tp 5").findings()
    assert finding["rule"] == "model-cannot-run-so" and "5 does not divide" in finding["message"]


def test_running_out_of_memory_after_sizing_is_not_foreseen(repo):
    setup = estimate(repo, H100, 1, "openai/gpt-oss-20b", 19, 0.95)
    assert setup.cache() == pytest.approx(58.47, abs=0.75) and repo.rules() == []
