"""The shapes of open models, and the memory that CUDA finds on each card."""

from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from gpufleet.catalog.gpus import Gpu, catalogue, profile_memory_gb
from gpufleet.model.cluster import WHOLE


class Model(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    # The checkpoint, with every expert and any vision tower.
    weights_gib: float
    # GPU memory over the checkpoint's size.
    load_factor: float = 1
    dtype: str = "bfloat16"
    quantization: str | None = None
    # The weights that share one scale, along a matrix's width.
    block: int = 0
    # 0 where the size of the cache does not follow from the shape.
    layers: int = 0
    heads: int = 0
    kv_heads: int = 0
    head_size: int = 0
    # With latent attention: the numbers that each layer caches for a token, on every GPU.
    mla: int = 0
    # So many of the layers keep only a window of tokens.
    sliding_layers: int = 0
    window: int = 0
    intermediate: int = 0
    has_experts: bool = False
    vocab: int = 0
    context: int = 0
    refuses_float16: bool = False
    takes_images: bool = False
    is_gated: bool = False
    source: tuple[str, ...] = ()
    unverified: tuple[str, ...] = ()


class _Card(Struct, frozen=True):
    smi_mib: int
    cuda_gib: float | None = None


class Catalogue(Struct, frozen=True):
    sources: dict[str, str]
    models: dict[str, Model]
    cards: dict[str, _Card]
    # By MIG layout and profile.
    instances_mib: dict[str, dict[str, int]]


@cache
def known() -> Catalogue:
    data = (Path(__file__).parent / "data" / "catalogue.json").read_bytes()
    return msgspec.json.decode(data, type=Catalogue)


def matching(model: str, names: list[str]) -> str | None:
    """A hub id in any letter case. A folder is known by its last part."""
    wanted = model.lower()
    alike = [name for name in names if name.lower() == wanted]
    if model.startswith("/"):
        alike += [n for n in names if n.lower().rpartition("/")[2] == wanted.rpartition("/")[2]]
    return next(iter(alike), None)


def device_gib(gpu_id: str, gpu: Gpu, unit: str) -> float:
    """The total that CUDA reports for a whole card or a MIG instance. It is well under nominal."""
    card = known().cards.get(gpu_id) if catalogue().models.get(gpu_id) == gpu else None
    # The driver reserves up to 616 MiB of the known cards, and each has 90% of its nominal size.
    whole = (card.cuda_gib or (card.smi_mib - 650) / 1024) if card else 0.9 * gpu.memory_gb
    if unit == WHOLE:
        return whole
    if mib := known().instances_mib.get(str(gpu.mig_layout), {}).get(unit):
        return mib / 1024
    layout = gpu.layout
    if layout and (profile := layout.profile(unit)):
        return 0.95 * whole * profile.memory_slices / layout.memory_slices
    return 0.9 * profile_memory_gb(unit)
