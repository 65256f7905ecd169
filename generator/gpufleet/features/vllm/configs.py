"""A model that the catalogue lacks, from its config.json."""

import json
from functools import lru_cache
from typing import Any, NamedTuple

from gpufleet.features.vllm.catalogue import Model, known, matching
from gpufleet.findings import Finding, Place, Rule
from gpufleet.kube.objects import dig, dig_map, text
from gpufleet.kube.quantities import GIB, amount
from gpufleet.model.cluster import Cluster
from gpufleet.spec.nodes import InvalidInput

INVALID_CONFIG = Rule(
    "model-config-invalid",
    "A model's shape is read from the config.json that lies beside its weights.",
    "Download that file again, as raw JSON.",
    "huggingface/transformers src/transformers/configuration_utils.py",
)
# Some list every layer that is not quantized, and reach a few hundred KiB.
_MOST_BYTES = 2 << 20
_MOST = 10**8
# Those whose layers all cache keys and values, for every token or for a window of them.
_ATTENTION_ONLY = {
    *("llama", "mistral", "mistral3", "ministral", "ministral3", "mixtral", "smollm3", "olmo2"),
    *("qwen2", "qwen2_moe", "qwen2_vl", "qwen2_5_vl", "qwen3", "qwen3_moe", "qwen3_vl"),
    *("qwen3_vl_moe", "gemma", "gemma2", "gemma3", "gemma3_text", "phi", "phi3", "gpt_oss"),
    *("deepseek_v2", "deepseek_v3", "kimi_k2", "glm4", "glm4_moe", "granite", "granitemoe"),
    *("cohere", "starcoder2", "internlm2", "llava"),
}
# vllm-project/vllm vllm/config/model.py
_NO_FLOAT16 = ("gemma2", "gemma3", "gemma3_text", "glm4")
_ALREADY_SCALED = ("su", "longrope", "llama3", "yarn", "deepseek_yarn", "deepseek_llama_scaling")
_SIZES = {
    "layers": "num_hidden_layers",
    "heads": "num_attention_heads",
    "vocab": "vocab_size",
    "context": "max_position_embeddings",
}


class Found(NamedTuple):
    # The name in `models` or in the catalogue.
    name: str
    model: Model | None
    # Why only its weights are known.
    gap: str | None = None
    findings: tuple[Finding, ...] = ()


def find_model(cluster: Cluster, written: str) -> Found | None:
    if name := matching(written, list(cluster.spec.models)):
        return read_model(cluster, name)
    name = matching(written, list(known().models))
    return Found(name, known().models[name]) if name else None


def read_model(cluster: Cluster, name: str) -> Found:
    files, source = cluster.spec.models[name], cluster.source
    at = source.place(("models", name, "config"))
    try:
        path = source.repository.resolve(files.config, at)
        data = source.repository.read(path, at, _MOST_BYTES)
        return Found(name, *_shape(data, path, (amount(files.weights) or 0) / GIB))
    except InvalidInput as error:
        return Found(name, None, None, tuple(error.findings))


def _parsed(data: bytes, path: str) -> dict[str, Any]:
    try:
        config = json.loads(data)
    except json.JSONDecodeError as error:
        place, message = Place(path, error.lineno, error.colno), f"this is not JSON: {error.msg}"
        raise InvalidInput(INVALID_CONFIG.at(place, message)) from None
    except (ValueError, RecursionError):
        message = "this is not text, or holds what is too large or too deep for a config"
        raise InvalidInput(INVALID_CONFIG.at(Place(path), message)) from None
    if not isinstance(config, dict):
        raise InvalidInput(INVALID_CONFIG.at(Place(path), "this holds no map of settings"))
    return config


@lru_cache(maxsize=16)
def _shape(data: bytes, path: str, weights_gib: float) -> tuple[Model, str | None]:
    outer = _parsed(data, path)
    config, kind = outer | dig_map(outer, "text_config"), text(outer, "model_type")[:80]

    def size(key: str) -> int:
        value = config.get(key)
        if value is not None and not (type(value) is int and 0 <= value <= _MOST):
            message = f"{key} must be a whole number, not {json.dumps(value)[:40]}"
            line = data[: max(data.rfind(f'"{key}"'.encode()), 0)].count(b"\n") + 1
            raise InvalidInput(INVALID_CONFIG.at(Place(path, line), message))
        return value or 0

    facts: dict[str, Any] = {"weights_gib": weights_gib, **_precision(config, kind)}
    if kind not in _ATTENTION_ONLY:
        return Model(**facts), f'gpufleet does not know the architecture "{kind}"'
    sizes: dict[str, Any] = {name: size(key) for name, key in _SIZES.items()}
    head_size = size("head_dim") or size("hidden_size") // (sizes["heads"] or 1)
    lacking = [key for name, key in _SIZES.items() if not sizes[name]]
    if lacking or not head_size:
        return Model(**facts), f"its config has no {(*lacking, 'hidden_size')[0]}"
    if not text(config, "model_type").startswith("gemma3"):
        sizes["context"] = int(sizes["context"] * _rope_factor(config))
    experts = size("n_routed_experts") or size("num_experts") or size("num_local_experts")
    window = 0 if config.get("use_sliding_window") is False else size("sliding_window")
    period = size("sliding_window_pattern") or (6 if "gemma3" in kind else 2 * (kind == "gemma2"))
    model = Model(
        **facts,
        **sizes,
        kv_heads=size("num_key_value_heads") or sizes["heads"],
        head_size=head_size,
        mla=size("kv_lora_rank") and size("kv_lora_rank") + size("qk_rope_head_dim"),
        window=window,
        sliding_layers=window and _sliding_layers(config, sizes["layers"], period),
        intermediate=(experts and size("moe_intermediate_size")) or size("intermediate_size"),
        has_experts=bool(experts),
    )
    return model, None


def _precision(config: dict[str, Any], kind: str) -> dict[str, Any]:
    settings = dig_map(config, "quantization_config")
    method, blocks = text(settings, "quant_method") or None, settings.get("weight_block_size")
    if method == "modelopt" and text(settings, "quant_algo") == "FP8":
        method = "modelopt-fp8"
    block = blocks[0] if isinstance(blocks, list) and blocks else settings.get("group_size")
    dtype = text(config, "dtype") or text(config, "torch_dtype") or "bfloat16"
    return {
        "dtype": dtype,
        # vLLM loads such a checkpoint with 16 bits.
        "load_factor": 0.5 if dtype == "float32" else 1.09 if method == "mxfp4" else 1,
        "quantization": method,
        "block": block if type(block) is int and block > 0 else 0,
        "refuses_float16": kind in _NO_FLOAT16,
        "takes_images": "vision_config" in config,
    }


def _rope_factor(config: dict[str, Any]) -> float:
    rope = dig_map(config, "rope_parameters") or dig_map(config, "rope_scaling")
    factor, method = dig(rope, "factor"), text(rope, "rope_type") or text(rope, "type")
    is_sane = isinstance(factor, int | float) and 1 <= factor <= 1000
    return float(factor) if is_sane and method not in _ALREADY_SCALED else 1


def _sliding_layers(config: dict[str, Any], layers: int, period: int) -> int:
    """With a period, each last layer of so many sees all tokens."""
    if isinstance(types := config.get("layer_types"), list):
        return min(types.count("sliding_attention"), layers)
    return layers - layers // period if period else layers
