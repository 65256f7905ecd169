"""The size of the all-reduce, and the bus bandwidth in GB/s that it must reach.

Both are part of a job, so another value here would run every burn-in again.
"""

from gpufleet.features.burn_in.fields import BurnInFields
from gpufleet.model.cluster import Workload

# By card and count: the mark, and the GiB that it is for (Azure/azurehpc-health-checks conf/).
_ALONE = {
    **dict.fromkeys((("a100-sxm4-40gb", 8), ("a100-sxm4-80gb", 8)), (228, 8)),
    **dict.fromkeys((("a100-pcie-40gb", 4), ("a100-pcie-80gb", 4)), (25, 8)),
    ("h100-nvl", 2): (208, 16),
    ("h100-sxm5-80gb", 8): (460, 16),
    ("h200-sxm", 8): (431, 16),
}
# For eight rails, by card and Gb/s. The first is a tenth below a measured 189.6
# (oracle-quickstart/oci-hpc-oke), and the others are the marks of NVIDIA/aicr recipes/overlays.
_IN_PAIRS = {
    **dict.fromkeys((("a100-sxm4-40gb", 200), ("a100-sxm4-80gb", 200)), 170),
    **dict.fromkeys((("h100-sxm5-80gb", 400), ("h200-sxm", 400)), 250),
}
_ON_EFA = {"h100-sxm5-80gb": 300, "h200-sxm": 300}


def _known(workload: Workload) -> tuple[int | None, int]:
    return _ALONE.get((workload.pool.gpu_id, workload.pool.spec.gpus_per_node), (None, 8))


def size_gib(workload: Workload) -> int:
    """The test holds three buffers of this size on each GPU (NVIDIA/nccl-tests src/common.cu)."""
    gib = _known(workload)[1]
    while gib > 1 and 3 * gib + 2 > 0.9 * workload.pool.gpu.memory_gb:
        gib //= 2
    return gib


def node_mark(workload: Workload) -> int | None:
    spec = workload.fields(BurnInFields)
    own = spec.min_node_bandwidth or (None if workload.fabric else spec.min_bandwidth)
    return own or _known(workload)[0]


def pair_mark(workload: Workload) -> int | None:
    """A default holds only for all the rails of a known machine, with GPUDirect."""
    spec, pool, fabric = workload.fields(BurnInFields), workload.pool, workload.fabric
    if spec.min_bandwidth or not (fabric and pool.machine and spec.gpu_direct):
        return spec.min_bandwidth
    if pool.spec.gpus_per_node != 8 or spec.rails:
        return None
    if fabric.is_efa:
        return _ON_EFA.get(pool.gpu_id)
    has_all = len(pool.ports_on(fabric.name)) == 8
    return _IN_PAIRS.get((pool.gpu_id, pool.machine.rail_gbps or 0)) if has_all else None
