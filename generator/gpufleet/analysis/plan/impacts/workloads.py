"""Objects that run pods."""

from __future__ import annotations

from collections.abc import Iterator

from gpufleet.analysis.plan.comparison import Comparison, change
from gpufleet.analysis.plan.fields import Edit, edits, in_words
from gpufleet.analysis.plan.labels import Selector, of_pods
from gpufleet.analysis.plan.model import Change, Impact
from gpufleet.analysis.plan.nodes import Group
from gpufleet.analysis.plan.state import Identity, State, stem
from gpufleet.targets.built import Object
from gpufleet.targets.kubernetes.objects import describe, dig, identity, pod_templates

_JOBS = ("Job", "MPIJob")
_KINDS = (*_JOBS, "Deployment", "StatefulSet", "DaemonSet", "CronJob", "Pod")
_PREFIX = "workload-"
# The parts of a path that every pod template has, and that tell a reader nothing.
_SCAFFOLD = {"spec", "template", "containers", "main", "mpiReplicaSpecs", "resources"}
_STOPS = "A run that has not finished is stopped."


def title(state: State, obj: Object) -> str:
    component = state.components.get(identity(obj), "")
    if component.startswith(_PREFIX) and stem(obj["metadata"]["name"]) == component[len(_PREFIX) :]:
        return f"workload {component.removeprefix(_PREFIX)}"
    return describe(obj)


def changes(c: Comparison) -> Iterator[Change]:
    c.claim_kinds(*_KINDS)
    new = [obj for obj in c.after.of(*_KINDS) if identity(obj) not in c.left]
    in_git = set(map(identity, new))
    gone = [obj for obj in c.before.of(*_KINDS) if identity(obj) not in in_git]
    replaced: set[Identity] = set()
    for obj in new:
        name = title(c.after, obj)
        earlier = [old for old in gone if obj["kind"] in _JOBS and _family(old) == _family(obj)]
        if old := c.before.objects.get(identity(obj)):
            yield from _edited(c, name, old, obj)
        elif earlier:
            replaced.update(map(identity, earlier))
            what = _in_words(_edits(earlier[-1], obj)) or "its name changes"
            stays = identity(earlier[-1]) in c.left
            reason = "The old job stays, and may hold its GPUs." if stays else _STOPS
            summary = f"{name} reruns: {what}"
            yield change(summary, "rerun", _groups(c, earlier[-1], obj), reason, [obj])
        else:
            yield change(f"{name} is new", "none", _groups(c, None, obj), objects=[obj])
    for obj in gone:
        if identity(obj) not in replaced and not c.is_live:
            stays = identity(obj) in c.left
            reason = "Nothing prunes it: delete it by hand." if stays else "Its pods are stopped."
            summary = f"{title(c.before, obj)} is removed"
            yield change(summary, "delete", _groups(c, obj, None), reason, [obj])


def _family(obj: Object) -> tuple[str, ...]:
    *rest, name = identity(obj)
    return (*rest, stem(name))


def _edits(old: Object, new: Object) -> list[Edit]:
    found = list(edits(old.get("spec"), new.get("spec")))
    for key in ("labels", "annotations"):
        found += edits(dig(old, "metadata", key), dig(new, "metadata", key), (key,))
    return found


def _in_words(found: list[Edit]) -> str:
    def short(edit: Edit) -> Edit:
        path = tuple(step for step in edit.path if step not in _SCAFFOLD and step != "metadata")
        # A variable's value may be something that a comment on a pull request should not hold.
        if "env" in path:
            return Edit(path[: path.index("env") + 2], [], [])
        return edit._replace(path=path or edit.path)

    return in_words(map(short, found))


def _edited(c: Comparison, name: str, old: Object, new: Object) -> Iterator[Change]:
    if not (found := _edits(old, new)):
        return
    impact, reason = _judge(new["kind"], [e for e in found if not e.under("labels", "annotations")])
    groups = () if impact == "none" else _groups(c, old, new)
    yield change(f"{name}: {_in_words(found)}", impact, groups, reason, [new])


def _judge(kind: str, found: list[Edit]) -> tuple[Impact, str]:
    if not found or kind == "CronJob":
        return "none", ""
    if kind in (*_JOBS, "Pod"):
        return "unknown", "It keeps its name, so the edit is refused or ignored. Rename it."
    if any(edit.under("selector", "volumeClaimTemplates", "serviceName") for edit in found):
        return "unknown", "The API server refuses this edit, until someone deletes the object."
    if any(edit.under("template") for edit in found):
        return "restart", "Its pods are replaced."
    counts = [[1 if n is None else n for n in e[1:]] for e in found if e.path == ("replicas",)]
    if any(new < old for old, new in counts):
        return "restart", "Some of its pods are stopped."
    return "none", ""


def _groups(c: Comparison, old: Object | None, new: Object | None) -> list[Group]:
    def selector(obj: Object | None) -> Selector:
        specs = [template.get("spec") for template, _ in (pod_templates(obj) if obj else ())]
        return [t for spec in specs for t in of_pods(spec, dig(spec, "affinity", "nodeAffinity"))]

    return c.selected(selector(old), selector(new))
