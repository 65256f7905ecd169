"""Networks and address pools. A pod reads them once, when it starts."""

from collections.abc import Iterator
from typing import Any

from gpufleet.extension.planning.changes import Change, Impact, Pace
from gpufleet.extension.planning.comparison import Comparison, change
from gpufleet.extension.planning.edits import edits, embedded, folded, in_words, settings
from gpufleet.extension.planning.nodes import NodeGroup, NodeView
from gpufleet.extension.planning.state import State
from gpufleet.features.network.impacts import nic, sriov
from gpufleet.kube.kinds import kinds
from gpufleet.kube.objects import Object, dig, dig_map, identity
from gpufleet.kube.selectors import by_terms

_REASONS = {
    "restart": "Running pods keep their old interfaces and addresses until you restart them.",
    "delete": "New pods that attach it do not start.",
}


def changes(c: Comparison) -> Iterator[Change]:
    yield from _changes(c, "network", kinds("network"))
    yield from _changes(c, "address pool", ("IPPool",))


def _changes(c: Comparison, noun: str, of_kinds: tuple[str, ...]) -> Iterator[Change]:
    c.claim_kinds(*of_kinds)
    old, new = (_by_name(state, of_kinds) for state in (c.before, c.after))
    found: dict[tuple[str, Impact], list[Object]] = {}
    for name in {**old, **new}:
        if verdict := _judge(old.get(name), new.get(name)):
            found.setdefault(verdict, []).append(new.get(name) or old[name])
    for (what, impact), objects in found.items():
        groups = [] if impact == "none" else _reached(c, objects)
        summary = f"{noun} {folded(obj['metadata']['name'] for obj in objects)}{what}"
        pace: Pace | None = "manual" if impact == "restart" else None
        yield change(summary, impact, groups, _REASONS.get(impact, ""), objects, pace)


def _by_name(state: State, of_kinds: tuple[str, ...]) -> dict[tuple[str, str], Object]:
    """As pods name them, so that another link type is an edit and not a deletion."""
    order = {key: index for index, key in enumerate(state.objects)}
    objects = sorted(state.of(*of_kinds), key=lambda obj: -order[identity(obj)])
    return {(str(dig(o, "spec", "networkNamespace")), o["metadata"]["name"]): o for o in objects}


def _judge(old: Object | None, new: Object | None) -> tuple[str, Impact] | None:
    if old is None or new is None:
        return (" is new", "none") if new else (" is deleted", "delete")
    if not (found := list(edits(_settings(old), _settings(new)))):
        return None
    if all(edit.under("nodeSelector", "logLevel") for edit in found):
        return f": {in_words(f'{edit.path[0]} changes' for edit in found)}", "none"
    return f": {in_words(found)}", "restart"


def _settings(obj: Object) -> dict[str, Any]:
    spec = dig_map(obj, "spec")
    parsed = {key: embedded(spec.get(key)) for key in ("ipam", "metaPlugins", "capabilities")}
    defaults = {"logLevel": "info"} if obj["kind"] == "SriovNetwork" else None
    return {"kind": obj["kind"], **settings(spec | parsed, defaults)}


def _reached(c: Comparison, objects: list[Object]) -> list[NodeGroup]:
    pools = [obj for obj in objects if obj["kind"] == "IPPool"]
    on_vfs = [obj for obj in objects if obj["kind"].startswith("Sriov")]
    selectors = [by_terms(dig(obj, "spec", "nodeSelector")) for obj in pools]
    selected = {group for each in selectors for group in c.selected(each, each)}
    resources = [dig(obj, "spec", "resourceName") for obj in on_vfs]
    has_others = len(pools) + len(on_vfs) < len(objects)

    def is_served(state: State, view: NodeView) -> bool:
        ports = sriov.claims(state, view).values() if resources else ()
        offered = (claim.settings.get("resourceName") for claims in ports for claim in claims)
        return any(name in resources for name in offered) or bool(
            has_others and nic.running(state, view)
        )

    return [g for g in c.groups if g in selected or any(is_served(*side) for side in c.sides(g))]
