"""A node's EFA devices against its machine's."""

from collections.abc import Iterator

from gpufleet.dumps.nodes import LiveNode
from gpufleet.extension.drifting import Difference, DriftChecks
from gpufleet.extension.rules import Outcome
from gpufleet.model.cluster import EFA_RESOURCE, Pool


def _differences(outcome: Outcome, pool: Pool, node: LiveNode) -> Iterator[Difference]:
    wanted, found = pool.advertised.get(EFA_RESOURCE, 0), node.allocatable.get(EFA_RESOURCE, 0)
    if found < wanted:
        cause = "It was launched with fewer EFA interfaces than its instance type takes."
        fix = "Attach all of them in the launch template or EC2NodeClass, and replace the node."
        if EFA_RESOURCE not in node.capacity:
            cause = "It was launched without EFA, or EFA's device plugin does not run on it."
            fix = f"Sync `efa-operator`. If the plugin finds no device: {fix}"
        yield Difference("lost-rdma", f"offers {found} x {EFA_RESOURCE}, not {wanted}", cause, fix)


CHECKS = DriftChecks(node_fault=None, differences=_differences, draining=None, in_no_pool=None)
