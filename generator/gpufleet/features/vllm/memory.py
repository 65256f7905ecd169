"""How much cache a model leaves on its GPUs, and how many tokens that holds. Sizes are in GiB.

The overheads are fitted to public logs of vLLM; docs/guides/serving.md gives the error. They also
size the cache of a server on a shared GPU, so another value would restart such servers.
"""

from bisect import bisect_right
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from gpufleet.features.vllm.catalogue import Model
from gpufleet.kube.quantities import GIB

# From this size on, vLLM takes larger batches, which need more memory.
_LARGE = 70
BLOCK = 16
# A process's CUDA context, which lies outside its budget.
CONTEXT_GIB = 0.5
# The minor version that the stacks pin.
PINNED = 35


class Setup(Struct, frozen=True, kw_only=True):
    """A model, the GPUs of one replica, and vLLM's options."""

    model: Model
    # What CUDA reports of one device, and the part that MPS allows.
    total: float
    allowed: float
    capability: tuple[int, ...]
    tensor: int = 1
    pipeline: int = 1
    # None for the longest that fits.
    context: int | None = None
    fraction: float | None = None
    fixed_cache: float | None = None
    dtype: str = "auto"
    has_fp8_cache: bool = False
    batch: int | None = None
    offloaded: float = 0
    version: int = PINNED
    is_extensible: bool = True
    # Why only the weights can be judged.
    gap: str | None = None

    @property
    def number_bytes(self) -> int:
        falls_back = self.model.refuses_float16 and self.capability < (8, 0)
        is_wide = self.dtype in ("float", "float32") or (self.dtype == "auto" and falls_back)
        return 4 if is_wide else 2

    @property
    def weights(self) -> float:
        """On each GPU."""
        model, widened = self.model, 1 if self.model.quantization else self.number_bytes // 2
        whole = model.weights_gib * model.load_factor * widened
        return max(whole / (self.tensor * self.pipeline) - self.offloaded, 0)

    @property
    def budget(self) -> float:
        if self.fixed_cache is not None:
            # vLLM then takes what it needs, whatever the fraction.
            return self.allowed
        if self.is_extensible:
            return min((self.fraction or 1) * self.total, self.allowed - 1.5)
        return min((self.fraction or 0.92) * self.total, self.allowed)

    @property
    def overhead(self) -> float:
        """Activations, NCCL's buffers, CUDA graphs and workspaces."""
        if self.total < _LARGE:
            return 1.6
        # Graphs count from 0.21 on.
        return 2.5 + 2 * (self.tensor > 1) + (self.version >= 21) + 2 * self.model.takes_images

    @property
    def doubt(self) -> float:
        """How far off the overhead has been seen to be."""
        return 5 if self.total >= _LARGE else 1

    def cache(self, overhead: float | None = None) -> float:
        """On each GPU. It is negative if the rest does not fit."""
        left = self.budget - self.weights - (self.overhead if overhead is None else overhead)
        return left if self.fixed_cache is None else min(left, self.fixed_cache)

    def request(self, tokens: int) -> float:
        """The cache on each GPU for one request of this length."""
        model, each = self.model, 1 if self.has_fp8_cache else self.number_bytes
        layer = each * (model.mla or 2 * max(model.kv_heads // self.tensor, 1) * model.head_size)
        full, sliding = _padded(model.layers - model.sliding_layers, model.sliding_layers)
        batch = self.batch or (16384 if self.total >= 160 else 2048)
        if not self.batch and _LARGE <= self.total < 160 and self.capability != (8, 0):
            batch = 8192
        held = full * tokens + sliding * min(tokens, model.window - 1 + 2 * batch)
        # The stage with the most layers decides.
        return layer * held * -(-model.layers // self.pipeline) / model.layers / GIB

    def longest(self, overhead: float | None = None) -> int:
        """The longest context of which one request fits."""
        lengths = range(BLOCK, self.model.context + 1, BLOCK)
        blocks = bisect_right(lengths, self.cache(overhead), key=self.request)
        return self.model.context if blocks == len(lengths) else blocks * BLOCK

    @property
    def safe_length(self) -> int:
        return self.longest(self.overhead + self.doubt)

    @property
    def length(self) -> int:
        return self.context or self.longest()

    @property
    def tokens(self) -> int | None:
        """As vLLM logs it: the context, times the requests of that length that fit."""
        if self.gap:
            return None
        length = self.length or BLOCK
        return max(int(length * self.cache() / self.request(length)), 0) // BLOCK * BLOCK

    def fits(self, overhead: float) -> bool:
        needed = 0 if self.gap else self.request(self.context or BLOCK)
        return self.cache(overhead) > 0 and self.cache(overhead) >= needed

    @property
    def can_start(self) -> bool:
        return self.fits(0)

    @property
    def is_safe(self) -> bool:
        return self.fits(self.overhead + self.doubt)

    def split_flaw(self) -> str | None:
        """vllm-project/vllm vllm/config/model.py, and vllm/model_executor/layers/"""
        model, ways = self.model, self.tensor
        if model.layers and self.pipeline > model.layers:
            return f"it has only {model.layers} layers for {self.pipeline} pipeline stages"
        sizes = {
            "attention heads": model.heads,
            "MLP width": model.intermediate,
            "padded vocabulary": -(-model.vocab // 64) * 64,
        }
        for name, size in sizes.items():
            if size % ways:
                return f"{ways} does not divide its {name}, {size}"
        if model.kv_heads % ways and ways % model.kv_heads and not model.mla:
            return f"neither of {ways} and its {model.kv_heads} KV heads divides the other"
        is_cut = model.block and not model.has_experts and model.intermediate // ways % model.block
        if ways > 1 and is_cut:
            return (
                f"a part of its MLP width, {model.intermediate // ways}, is no multiple of "
                f"{model.block}"
            )
        return None

    def splits(self, gpus: int) -> Iterator["Setup"]:
        """Those that the model allows, from the widest tensor split down."""
        ways = (n for n in range(gpus, 0, -1) if gpus % n == 0)
        if not self.model.heads:
            # A power of two divides nearly every model's heads.
            ways = (n for n in ways if n & (n - 1) == 0)
        each = (replace(self, tensor=n, pipeline=gpus // n) for n in ways)
        return (setup for setup in each if not setup.split_flaw())

    def on(self, gpus: int) -> "Setup":
        """With the widest tensor split that fits."""
        fallback = replace(self, tensor=1, pipeline=gpus)
        return max(self.splits(gpus), key=lambda s: (s.is_safe, s.can_start), default=fallback)

    def card_flaw(self) -> str | None:
        """vllm/model_executor/layers/quantization/, and vllm/v1/attention/backends/"""
        if self.capability >= (8, 0):
            needs = None
        elif self.model.quantization in ("mxfp4", "modelopt-fp8"):
            needs = f"its {self.model.quantization} weights need"
        elif self.has_fp8_cache:
            needs = "an fp8 cache needs"
        else:
            needs = "bfloat16 needs" if self.dtype == "bfloat16" else None
        if self.model.refuses_float16 and self.dtype in ("half", "float16"):
            return "it cannot run in float16"
        return needs and f"{needs} compute capability 8.0"


def _padded(full: int, sliding: int) -> tuple[int, int]:
    """Both sorts of layer fill groups of one size (vllm/v1/core/kv_cache_planning.py)."""
    fewer, more = sorted((full, sliding))
    group = more if more < 1.5 * fewer else fewer or 1
    return -(-full // group) * group, -(-sliding // group) * group
