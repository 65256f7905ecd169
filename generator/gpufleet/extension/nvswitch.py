"""What an HGX or DGX board needs before CUDA starts on it, as lines of Markdown."""

import re
from collections.abc import Iterable, Iterator

from gpufleet.markdown import codes
from gpufleet.model.cluster import Pool

# From this compute capability on, the NVSwitches are managed through InfiniBand devices
# (NVIDIA/gpu-driver-container ubuntu24.04/nvidia-driver, _ensure_nvlink5_prerequisites).
_NVLINK_5 = (10, 0)


def _has_nvswitches(pool: Pool) -> bool:
    """Boards of four SXM cards link them directly."""
    is_sxm = re.search("sxm|^(b[23]00|h20)(-|$)", pool.gpu_id)
    return bool(is_sxm) and pool.spec.gpus_per_node >= 8 and pool.gpu.capability >= (8, 0)


def nvswitch_prerequisites(pools: Iterable[Pool], *, on_host: bool) -> Iterator[str]:
    """`on_host` is for a driver that the host has. NVIDIA's container runs the manager itself."""
    boards = [pool for pool in pools if _has_nvswitches(pool)]
    if boards and on_host:
        yield (
            "NVIDIA's fabric manager, of the driver's exact version, on the nodes of pool "
            f"{codes(pool.name for pool in boards)}. Without it, CUDA fails with error 802."
        )
    if newer := [pool.name for pool in boards if pool.gpu.capability >= _NVLINK_5]:
        manager = ", and the NVLink subnet manager `nvlsm`" if on_host else ""
        yield (
            "The InfiniBand kernel modules `ib_umad` and `mlx5_core`, loaded at boot on the nodes "
            f"of pool {codes(newer)}{manager}. The fabric manager waits for them, even where "
            "there is no InfiniBand network."
        )
