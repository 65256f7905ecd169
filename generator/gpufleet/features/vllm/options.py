"""Reads the options of `vllm serve` that bear on memory (vllm/engine/arg_utils.py)."""

import re

from msgspec import Struct
from msgspec.structs import replace

from gpufleet.features.vllm.catalogue import Model, device_gib
from gpufleet.features.vllm.configs import Found
from gpufleet.features.vllm.memory import CONTEXT_GIB, PINNED, Setup
from gpufleet.kube.containers import option_in
from gpufleet.kube.quantities import GIB
from gpufleet.model.cluster import Offer, Pool

TENSOR = ("--tensor-parallel-size", "-tp")
PIPELINE = ("--pipeline-parallel-size", "-pp")
DATA = ("--data-parallel-size", "-dp")
CONTEXT = "--max-model-len"
FRACTION = "--gpu-memory-utilization"
FIXED_CACHE = "--kv-cache-memory-bytes"
CACHE_TYPE = "--kv-cache-dtype"
OLDER_ESTIMATE = "--no-enable-extensible-kv-cache"
# With these, the formula knows nothing of the cache.
CHANGE_THE_CACHE = (
    *("--enable-lora", "--speculative-config", "--hf-overrides", "--num-gpu-blocks-override"),
    *("--decode-context-parallel-size", "-dcp", "--disable-hybrid-kv-cache-manager"),
)
# With these, it knows nothing of the weights either.
CHANGE_THE_WEIGHTS = (
    *("--config", "--nnodes", "--quantization", "-q", "--enable-expert-parallel"),
    "--offload-group-size",
)
_NUMBER = re.compile(r"([0-9]{1,15}(?:\.[0-9]{0,9})?|\.[0-9]{1,9})([kmgtKMGT]?)")


class Options(Struct, frozen=True):
    words: list[str]

    def text(self, *names: str) -> str | None:
        found = option_in(self.words, *names)
        return found and found[1]

    def first_of(self, names: tuple[str, ...]) -> str | None:
        """Also one with a field after a dot, as in --speculative-config.method."""
        stems = {re.split("[=.]", word)[0].replace("_", "-") for word in self.words}
        return next((name for name in names if name in stems), None)

    def number(self, *names: str) -> float | None:
        """`32k` is 32,000 and `32K` is 32,768."""
        if not (found := _NUMBER.fullmatch(self.text(*names) or "")):
            return None
        power = "kmgt".index(found[2].lower()) + 1 if found[2] else 0
        return float(float(found[1]) * (1024 if found[2].isupper() else 1000) ** power)

    def count(self, *names: str) -> int | None:
        return int(self.number(*names) or 0) or None


def version_of(image: str) -> int:
    """The minor version in the tag of vLLM's own image. Any other is taken for the pinned one."""
    found = re.search(r"vllm-openai:v0\.([0-9]{1,3})\.", image)
    return int(found[1]) if found else PINNED


def share_fraction(total: float, offer: Offer, shares: int = 1) -> float:
    """The most of a shared device that leaves the other shares theirs."""
    return max(int((shares / offer.replicas - CONTEXT_GIB / total) * 1000), 1) / 1000


def read_setup(
    found: Found | None, pool: Pool, offer: Offer, options: Options, image: str
) -> Setup:
    """A model that is not known weighs nothing, and has a `gap`."""
    model = (found and found.model) or Model(weights_gib=0)
    total, version = device_gib(pool.gpu_id, pool.gpu, offer.key), version_of(image)
    cache_type, fixed = options.text(CACHE_TYPE) or "auto", options.number(FIXED_CACHE)
    gap = found.gap if found and found.model else "gpufleet does not know it"
    if flag := options.first_of(CHANGE_THE_CACHE):
        gap = gap or f"{flag} changes its cache"
    if cache_type not in ("auto", "float16", "bfloat16", "fp8", "fp8_e4m3", "fp8_e5m2"):
        gap = gap or f"{CACHE_TYPE} {cache_type[:40]} is not modelled"
    flag = options.first_of(CHANGE_THE_WEIGHTS)
    # Naming the checkpoint's own method changes nothing.
    if flag in ("--quantization", "-q") and model.quantization:
        flag = None
    if flag or (model.has_experts and (options.count(*DATA) or 1) > 1):
        model, gap = replace(model, weights_gib=0), f"{flag or DATA[0]} is not modelled"
    if options.first_of(("--language-model-only",)):
        model = replace(model, takes_images=False)
    return Setup(
        model=model,
        total=total,
        allowed=total / offer.replicas if offer.sharing == "mps" else total,
        capability=pool.gpu.capability,
        tensor=options.count(*TENSOR) or 1,
        pipeline=options.count(*PIPELINE) or 1,
        context=options.count(CONTEXT) if options.text(CONTEXT) else model.context or None,
        fraction=options.number(FRACTION),
        fixed_cache=fixed / GIB if fixed else None,
        dtype=options.text("--dtype") or "auto",
        has_fp8_cache=cache_type.startswith("fp8"),
        batch=options.count("--max-num-batched-tokens"),
        offloaded=options.number("--cpu-offload-gb") or 0,
        version=version,
        is_extensible=version >= 34 and not options.first_of((OLDER_ESTIMATE,)),
        gap=gap,
    )
