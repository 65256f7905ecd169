"""What a workload asks of the cluster, in the terms of `capacity`."""

from typing import Any, Literal

from msgspec import Struct

from gpufleet.findings import KeyPath, Place
from gpufleet.model.free_capacity import Resources


class Demand(Struct, frozen=True):
    """Like pods, or like Slurm jobs."""

    name: str
    path: KeyPath
    pods: int
    requests: Resources
    # The pools whose nodes the pod's selectors and tolerations allow.
    pools: list[str]
    namespace: str | None = None
    # All of its pods run, or none.
    gang: bool = False
    # For a gang: its scheduler finds nodes for all of its pods before it starts any.
    is_placed_whole: bool = False
    # The only nodes that it may use, in the pools that name theirs.
    nodes: frozenset[str] | None = None
    one_per_node: bool = False
    # It takes each node's one NVLink channel, and with `rack` keeps to one NVLink domain.
    nvlink: Literal["any", "rack"] | None = None
    # The tenant whose queue must admit it, and its rank there.
    queue: str | None = None
    priority: int = 0
    # A scheduling constraint that is not modelled, and may keep any of the pods waiting.
    unmodelled: str | None = None
    # What its feature adds to `capacity`: figures for the JSON, and the same in words.
    figures: dict[str, int | None] = {}
    remark: str | None = None
    # For a carried object, its place in its own file.
    place: Place | None = None
    # On Kubernetes, the object and the pod template that it was read from.
    obj: dict[str, Any] = {}
    template: dict[str, Any] = {}
