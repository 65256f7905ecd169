"""Whether a node of a rack has joined its NVLink domain."""

from collections.abc import Iterator

from gpufleet.dumps.nodes import LiveNode
from gpufleet.extension.drifting import Difference, DriftChecks
from gpufleet.extension.rules import Outcome
from gpufleet.features.nvlink.build import CLIQUE
from gpufleet.model.cluster import Pool


def _differences(outcome: Outcome, pool: Pool, node: LiveNode) -> Iterator[Difference]:
    # Without a driver, GFD sets no label at all.
    is_described = "nvidia.com/gpu.count" in node.labels
    if pool.spec.nvlink_nodes and is_described and CLIQUE not in node.labels:
        cause = "Its GPUs have not registered with the rack's NVLink fabric."
        fix = "See `Fabric` in `nvidia-smi -q`. Mend that, then restart GFD's pod on the node."
        yield Difference("no-nvlink", f"lacks the label {CLIQUE}", cause, fix)


CHECKS = DriftChecks(node_fault=None, differences=_differences, draining=None, in_no_pool=None)
