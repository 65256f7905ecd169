"""For `plan --live`: dumped objects in the form of ours, and what features find in a dump."""

from typing import Any

from msgspec import Struct

from gpufleet.extension.planning.changes import Change
from gpufleet.extension.planning.comparison import change
from gpufleet.extension.planning.nodes import NodeGroup
from gpufleet.extension.planning.state import State
from gpufleet.kube.objects import Object, identity
from gpufleet.kube.quantities import NANO, amount

# No server fills these in.
_USERS_OWN = ("values", "valuesObject", "nodeSelector")
_QUANTITIES = ("limits", "requests", "hard", "emptyDir")


class FirstSync(Struct):
    dump: State
    # The objects as they were dumped, with the Nodes.
    objects: list[Object]
    # Our objects of the kinds that the dump has none of, and so says nothing about.
    unseen: list[Object]
    # The keys of the operators whose install the dump shows.
    installed: set[str]
    # What features add to the plan.
    changes: list[Change] = []
    warnings: list[str] = []
    notes: list[str] = []
    # Live objects to list if they stay behind, and those that we replace under any name.
    worth_listing: list[Object] = []
    replaced: list[Object] = []

    def if_unseen(self, kind: str, outcome: str, groups: list[NodeGroup]) -> None:
        """`outcome` is what the sync does if the cluster has no such objects, or other ones."""
        if objects := [obj for obj in self.unseen if obj["kind"] == kind]:
            reason = f"If the cluster has none, or others, the first sync {outcome}."
            summary = f"the dump has no {kind}"
            self.changes.append(change(summary, "unknown", groups, reason, objects))


def in_our_fields(obj: Object, ours: State, whole: str = "data") -> Object:
    """A dumped object in the fields that ours sets, and in all of the field `whole`."""
    if identity(obj) not in ours.objects:
        return obj
    trimmed: Object = _as_far_as(obj, ours.objects[identity(obj)])
    return trimmed | ({whole: obj[whole]} if whole in obj else {})


def with_whole_spec(obj: Object, ours: State) -> Object:
    """For kinds whose defaults are known: a field that only the cluster has is one that goes."""
    return in_our_fields(obj, ours, "spec")


def _as_far_as(live: Any, ours: Any, key: str = "") -> Any:
    """The live value in the fields that we set. The rest is the server's, or someone else's."""
    if key in _USERS_OWN:
        return live
    if isinstance(live, list) and isinstance(ours, list) and len(live) == len(ours):
        return [_as_far_as(*pair) for pair in zip(live, ours, strict=True)]
    if not isinstance(ours, dict) or not isinstance(live, dict):
        # The server leaves out what is empty or false.
        return ours if live is None and not ours else live
    found = {name: _as_far_as(live.get(name), value, name) for name, value in ours.items()}
    if key in _QUANTITIES:
        found |= {name: v for name, v in ours.items() if _same_amount(v, found[name])}
    return {name: value for name, value in found.items() if value is not None}


def _same_amount(one: Any, other: Any) -> bool:
    nanos = amount(str(one), NANO)
    return nanos is not None and nanos == amount(str(other), NANO)
