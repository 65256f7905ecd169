"""Brings dumped objects into the form in which they can be compared with ours."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from gpufleet.analysis.plan.state import State, kind_of, stem
from gpufleet.kube.merging import merge_patch
from gpufleet.kube.objects import Object, dig, dig_map, identity
from gpufleet.kube.quantities import quantity

# Their defaults are known, so a field that only the cluster has counts as one that goes.
_COMPARED_WHOLE = frozenset(
    (
        *("NVIDIADriver", "NicClusterPolicy", "NodeFeatureRule", "IPPool"),
        *("SriovNetworkNodePolicy", "SriovNetworkPoolConfig", "SriovOperatorConfig"),
        *("SriovNetwork", "SriovIBNetwork", "IPoIBNetwork", "MacvlanNetwork"),
    )
)
# No server fills these in.
_USERS_OWN = ("values", "valuesObject", "nodeSelector")
_QUANTITIES = ("limits", "requests", "hard", "emptyDir")
_CHART_LABELS = dict.fromkeys(("helm.sh/chart", "app.kubernetes.io/managed-by"))


def dumped_state(objects: Iterable[Object], ours: State) -> State:
    rules = {rule["metadata"]["name"] for rule in ours.of("NodeFeatureRule")}
    state = State(cluster=ours.cluster)
    for obj in objects:
        key = identity(obj)
        if kind_of(key) == "ClusterPolicy" and dig_map(obj, "spec", "daemonsets", "labels"):
            obj = merge_patch(obj, {"spec": {"daemonsets": {"labels": _CHART_LABELS}}})
        # A policy's status and annotations tell whether it counts, and whose it is.
        if key in ours.objects and kind_of(key) != "ClusterPolicy":
            whole = ("spec",) if kind_of(key) in _COMPARED_WHOLE else ("data",)
            # They would stay beside our `source`, and Argo CD would go on with them.
            rivals = {"spec": {"sources": dig(obj, "spec", "sources")}}
            obj = _as_far_as(obj, ours.objects[key]) | {k: obj[k] for k in whole if k in obj}
            obj = merge_patch(obj, rivals) if kind_of(key) == "Application" else obj
        # OpenShift keeps a copy of each rule in upstream's group.
        is_copy = obj["kind"] == "NodeFeatureRule" and key not in ours.objects and key[3] in rules
        if obj["kind"] != "Node" and not is_copy:
            state.objects[key] = obj
    return state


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
    amount = quantity(str(one))
    return amount is not None and amount == quantity(str(other))


def not_in_dump(dump: State, ours: State) -> list[Object]:
    """Our objects of the kinds that the dump has none of, and so says nothing about."""
    kinds = set(map(kind_of, dump.objects))
    return [obj for key, obj in ours.objects.items() if kind_of(key) not in kinds]


def hashed_maps(ours: State) -> list[Object]:
    """Where a live policy names one of these, the name tells the content."""
    return [m for m in ours.of("ConfigMap") if stem(m["metadata"]["name"]) != m["metadata"]["name"]]
