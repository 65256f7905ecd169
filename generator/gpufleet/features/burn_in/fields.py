"""The keys of `type: burn-in`."""

from typing import Annotated

from msgspec import Meta

from gpufleet.features.mpi.fields import WithMpiJobs
from gpufleet.spec import fields as f
from gpufleet.spec import types
from gpufleet.spec.fields import doc
from gpufleet.spec.types.workloads import GpuDirect


class BurnInFields(WithMpiJobs, frozen=True, kw_only=True):
    run: types.Run = None
    nodes: Annotated[
        f.RangeList | None,
        f.NODE_NAMES,
        doc("The nodes to test. Default: all of its pool that are not in `maintenance`."),
    ] = None
    min_bandwidth: types.MinBandwidth = None
    min_node_bandwidth: Annotated[
        Annotated[int, Meta(ge=1, le=100_000)] | None,
        doc("The GB/s that each node must reach alone, where `minBandwidth` is for the pairs."),
    ] = None
    gpu_direct: GpuDirect = True

    @property
    def is_transient(self) -> bool:
        return True
