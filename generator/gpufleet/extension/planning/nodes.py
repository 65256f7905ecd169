"""A cluster's nodes, in groups to which the same things happen."""

from collections.abc import Container, Mapping

from msgspec import Struct

from gpufleet.kube.selectors import Match, Selector, match
from gpufleet.kube.taints import Taint
from gpufleet.model.cluster import Pool
from gpufleet.model.pools import POOL_LABEL


class NodeView(Struct, frozen=True):
    """A group's nodes at one time."""

    labels: Mapping[str, str]
    # The keys whose absence from `labels` is a fact. None for a dumped node, where all are.
    known: Container[str] | None
    pool: Pool | None = None
    # What rules do to the nodes beside giving fixed labels. See `LabelRule`.
    effects: tuple[str, ...] = ()
    hides_labels: bool = False
    # Those that rules give.
    taints: frozenset[Taint] = frozenset()

    @property
    def pool_name(self) -> str | None:
        return self.pool.name if self.pool else self.labels.get(POOL_LABEL)

    def match(self, selector: Selector) -> Match:
        return match(selector, self.labels, self.known)


class NodeGroup(Struct, eq=False):
    before: NodeView
    after: NodeView
    names: list[str] = []
    # For nodes whose names are not known.
    words: str | None = None
    # For dumped nodes: whether they have a GPU, and the MIG instances that each has now.
    has_gpus: bool = True
    instances: Mapping[str, int] | None = None
    # The labels that a provisioner has set, and that no sync changes.
    by_hand: Mapping[str, str] = {}

    @property
    def pool(self) -> Pool | None:
        """For facts about the hardware, which a sync does not change."""
        return self.after.pool or self.before.pool

    @property
    def views(self) -> tuple[NodeView, NodeView]:
        return self.before, self.after

    @property
    def size(self) -> int:
        return len(self.names) or (self.pool.node_count if self.pool else 1)

    @property
    def pool_size(self) -> int:
        return self.pool.node_count if self.pool else self.size

    @property
    def title(self) -> str:
        name = self.after.pool_name or self.before.pool_name
        return f"pool {name}" if name else "outside the pools"
