"""The arguments of `vllm serve`. An option that the user gives is left to them."""

from msgspec.structs import replace

from gpufleet.features.vllm import options as o
from gpufleet.features.vllm.configs import Found
from gpufleet.features.vllm.fields import VllmFields
from gpufleet.features.vllm.memory import BLOCK, Setup
from gpufleet.kube.containers import words_of
from gpufleet.kube.quantities import MIB
from gpufleet.model.cluster import Offer, Pool

# By default SIGTERM aborts the running requests.
SHUTDOWN_SECONDS = 120


def arguments(
    spec: VllmFields, found: Found | None, pool: Pool, offer: Offer, image: str
) -> list[str]:
    own = o.Options(words_of(spec.args))
    # vLLM's default is the model's whole context, which often does not fit.
    flags = {o.CONTEXT: str(spec.context or "auto")}
    setup = o.read_setup(
        found, pool, offer, o.Options([o.CONTEXT, flags[o.CONTEXT], *own.words]), image
    )
    if offer.sharing:
        flags |= _share(setup, offer)
    elif (gpus := spec.gpus // (own.count(*o.DATA) or 1)) > 1:
        # A pod with several GPUs would use one.
        tensor, pipeline = own.count(*o.TENSOR), own.count(*o.PIPELINE)
        tensor = tensor or (max(gpus // pipeline, 1) if pipeline else setup.on(gpus).tensor)
        sizes = {o.TENSOR: tensor, o.PIPELINE: max(gpus // tensor, 1)}
        flags |= {names[0]: str(n) for names, n in sizes.items() if n > 1 and not own.text(*names)}
    if spec.is_local:
        flags["--served-model-name"] = (
            found.name if found else spec.model.rpartition("/")[2]
        ).lstrip("/")
    flags["--shutdown-timeout"] = str(SHUTDOWN_SECONDS)
    ours = [
        word for flag, value in flags.items() if own.text(flag) is None for word in (flag, value)
    ]
    return [spec.model, *ours, *spec.args]


def _share(setup: Setup, offer: Offer) -> dict[str, str]:
    """By default the first pod takes the whole card."""
    fraction = setup.fraction or o.share_fraction(setup.total, offer)
    flags = {o.FRACTION: f"{fraction:g}"}
    if not setup.gap:
        # Pods that start together spoil each other's measurement, and this skips it
        # (vllm/v1/worker/gpu_worker.py).
        setup = replace(setup, fraction=fraction, is_extensible=False)
        least = setup.request(-(-(setup.context or 1024) // BLOCK) * BLOCK + BLOCK)
        flags[o.FIXED_CACHE] = str((int(max(setup.cache(), least) * 1024) + 1) * MIB)
    return flags
