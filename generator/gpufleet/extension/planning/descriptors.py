"""How a feature tells `plan` what its objects do: its `impacts` module exposes `IMPACTS`.

No field has a default. For an operator that runs nothing on the nodes, the whole module is:

    IMPACTS = controller_only("mpi", used_for="MPIJob")
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from gpufleet.extension.planning.changes import Change, Pace, Verdict
from gpufleet.extension.planning.comparison import Clash, Comparison, change
from gpufleet.extension.planning.edits import Edit
from gpufleet.extension.planning.first_sync import FirstSync
from gpufleet.extension.planning.nodes import NodeGroup
from gpufleet.extension.planning.state import Install, State
from gpufleet.kube.objects import Object
from gpufleet.model.cluster import Cluster


class Upgrade(NamedTuple):
    old: Install
    new: Install
    summary: str

    @property
    def is_olm_downgrade(self) -> bool:
        return "channel" in self.new.settings and () < self.new.line < self.old.line

    def restart(self, groups: list[NodeGroup], pace: Pace = "rolling") -> Change:
        reason = "The operator and its operands restart."
        return change(self.summary, "restart", groups, reason, self.new.objects[:1], pace)


class ValueImpacts(Struct, frozen=True, kw_only=True):
    """What an edit of a chart's values does. Paths are dotted, and start with `values`."""

    # The values to compare, with the defaults that matter filled in.
    compared: Callable[[Install], dict[str, Any]]
    # Those that are as good as another version of the operator.
    upgrades: tuple[str, ...]
    # For any other edit: its impact and reason, or None where a classifier tells of it.
    judge: Callable[[Comparison, Edit], Verdict | None]
    # Those that are also in the pods on each node that it serves, and those that reach every node.
    in_daemons: tuple[str, ...]
    cluster_wide: tuple[str, ...]


class OperatorImpacts(Struct, frozen=True, kw_only=True):
    # Whether a cluster that does not install it relies on it all the same.
    was_used: Callable[[State], bool]
    # Whether these nodes depend on it.
    serves: Callable[[Comparison, NodeGroup], bool]
    # What another version does, once it is installed.
    upgrade: Callable[[Comparison, Upgrade], Iterable[Change]]
    # None makes every edit of its values `unknown`.
    values: ValueImpacts | None


class FeatureImpacts(Struct, frozen=True, kw_only=True):
    # By each operator's key.
    operators: Mapping[str, OperatorImpacts]
    # Each claims the objects that it answers for. Other objects' changes are `unknown`.
    classifiers: tuple[Callable[[Comparison], Iterable[Change]], ...]
    # By kind, the type of each field that they compute with. Others are only compared, or dug for.
    field_types: Mapping[str, Mapping[str, type]]
    # Between an object in Git and one that stays on the cluster without being in Git.
    clashes: tuple[Callable[[Comparison], Iterable[Clash]], ...]
    # Each corrects one node's resources from the objects, on side 0 (before) or 1 (after).
    advertised: tuple[Callable[[Comparison, NodeGroup, int, dict[str, int]], dict[str, int]], ...]
    # Whether its rules label the pools' nodes. If no feature's do, the nodes' provisioner does.
    labels_nodes: Callable[[Cluster], bool]
    # The kinds whose `spec.nodeSelector` may take nodes that no pool has.
    node_policies: tuple[str, ...]
    # The components whose edits can meet a policy that an earlier commit left behind, each with
    # its files that hold such policies.
    leftovers: Mapping[str, tuple[str, ...]]
    # By kind, the path to the spec of the pods that count, where others hold nothing on a node.
    worker_pods: Mapping[str, tuple[str, ...]]
    # For `--live`. By kind, how a dumped object is compared with our state: None passes it over.
    # Of other kinds, only the fields that we set are compared.
    dumped: Mapping[str, Callable[[Object, State], Object | None]]
    # For `--live`, before the classifiers. Each adds to the `FirstSync`, and may amend the groups.
    first_sync: tuple[Callable[[Comparison, FirstSync], None], ...]


# For a feature to replace the fields that it has something to say in.
NO_IMPACTS = FeatureImpacts(
    operators={},
    classifiers=(),
    field_types={},
    clashes=(),
    advertised=(),
    labels_nodes=lambda cluster: False,
    node_policies=(),
    leftovers={},
    worker_pods={},
    dumped={},
    first_sync=(),
)


def has_any(*kinds: str) -> Callable[[State], bool]:
    """Whether a state has objects of these kinds. Without kinds, whether it has any."""
    return lambda state: bool(state.of(*kinds) if kinds else state.objects)


def controller_only(key: str, *, used_for: str) -> FeatureImpacts:
    """For a feature whose operator has no pods on the nodes, so that an upgrade disturbs none."""
    operator = OperatorImpacts(
        was_used=has_any(used_for),
        serves=lambda c, group: True,
        upgrade=lambda c, upgrade: [upgrade.restart([])],
        values=None,
    )
    return replace(NO_IMPACTS, operators={key: operator})
