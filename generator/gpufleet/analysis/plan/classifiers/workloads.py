"""Objects that run pods."""

from collections.abc import Iterator

from gpufleet.analysis.plan.features import feature_impacts
from gpufleet.analysis.plan.state import stem
from gpufleet.extension.planning.changes import Change, Impact, Pace, by_limit
from gpufleet.extension.planning.comparison import Comparison, change
from gpufleet.extension.planning.edits import Edit, edits, in_words
from gpufleet.extension.planning.nodes import NodeGroup
from gpufleet.extension.planning.state import Identity, State
from gpufleet.kube.kinds import kinds
from gpufleet.kube.objects import Object, describe, dig, dig_map, identity, pod_templates
from gpufleet.kube.selectors import Selector, of_pods

_JOBS = kinds("job")
_KINDS = kinds("workload")
_PREFIX = "workload-"
# The parts of a path that every pod template has, and that tell a reader nothing.
_SCAFFOLD = {"spec", "template", "containers", "main", "resources", "metadata"}
_QUIET = (
    *("replicas", "strategy", "minReadySeconds"),
    *("revisionHistoryLimit", "progressDeadlineSeconds"),
)
_MANY = 1000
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
    families: dict[tuple[str, ...], list[Object]] = {}
    for obj in (obj for obj in gone if obj["kind"] in _JOBS):
        families.setdefault(_family(obj), []).append(obj)
    replaced: set[Identity] = set()
    for obj in new:
        name = title(c.after, obj)
        earlier = families.get(_family(obj))
        if old := c.before.objects.get(identity(obj)):
            yield from _edited(c, name, old, obj)
        elif earlier:
            replaced.update(map(identity, earlier))
            what = _in_words(_edits(earlier[-1], obj)) or "its name changes"
            stays = identity(earlier[-1]) in c.left
            reason = "The old job stays, and may hold its GPUs." if stays else _STOPS
            summary = f"{name} reruns: {what}"
            yield change(summary, "rerun", _groups(c, earlier[-1], obj), reason, [obj], "at-once")
        else:
            yield change(f"{name} is new", "none", _groups(c, None, obj), objects=[obj])
    for obj in gone:
        if identity(obj) not in replaced and not c.is_live:
            stays = identity(obj) in c.left
            reason = "Nothing prunes it: delete it by hand." if stays else "Its pods are stopped."
            summary = f"{title(c.before, obj)} is removed"
            pace: Pace = "manual" if stays else "at-once"
            yield change(summary, "delete", _groups(c, obj, None), reason, [obj], pace)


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
        path = tuple(s for s in edit.path if s not in _SCAFFOLD and not s.endswith("ReplicaSpecs"))
        # A variable's value may be something that a comment on a pull request should not hold.
        if "env" in path:
            return Edit(path[: path.index("env") + 2], [], [])
        return edit._replace(path=path or edit.path)

    return in_words(map(short, found))


def _edited(c: Comparison, name: str, old: Object, new: Object) -> Iterator[Change]:
    if not (found := _edits(old, new)):
        return
    in_spec = [edit for edit in found if not edit.under("labels", "annotations")]
    impact, reason = _judge(new["kind"], in_spec)
    groups = () if impact == "none" else _groups(c, old, new)
    pace = _pace(new, in_spec) if impact == "restart" else None
    yield change(f"{name}: {_in_words(found)}", impact, groups, reason, [new], pace)


def _pace(obj: Object, found: list[Edit]) -> Pace:
    spec = dig_map(obj, "spec")
    strategy = dig_map(spec, "strategy") or dig_map(spec, "updateStrategy")
    if _has_fewer_pods(found) or strategy.get("type") == "Recreate":
        return "at-once"
    if strategy.get("type") == "OnDelete" or spec.get("paused"):
        return "manual"
    # A DaemonSet has as many pods as nodes, so only a percentage can take them all.
    pods = spec.get("replicas", _MANY if obj["kind"] == "DaemonSet" else 1)
    limit = dig(strategy, "rollingUpdate", "maxUnavailable") or 1
    return by_limit(limit, pods) if isinstance(pods, int) else "at-once"


def _has_fewer_pods(found: list[Edit]) -> bool:
    counts = [[1 if n is None else n for n in e[1:]] for e in found if e.path == ("replicas",)]
    return any(isinstance(old, int) and isinstance(new, int) and new < old for old, new in counts)


def _judge(kind: str, found: list[Edit]) -> tuple[Impact, str]:
    if not found or kind == "CronJob":
        return "none", ""
    if kind in (*_JOBS, "Pod"):
        return "unknown", "It keeps its name, so the edit is refused or ignored. Rename it."
    if any(edit.under("selector", "volumeClaimTemplates", "serviceName") for edit in found):
        return "unknown", "The API server refuses this edit, until someone deletes the object."
    if any(edit.under("template") for edit in found):
        return "restart", "Its pods are replaced."
    if _has_fewer_pods(found):
        return "restart", "Some of its pods are stopped."
    if any(edit.under("paused", "updateStrategy") for edit in found):
        return "restart", "If an edit of its pods was waiting, they are replaced now."
    return "none" if all(edit.under(*_QUIET) for edit in found) else "unknown", ""


def _groups(c: Comparison, old: Object | None, new: Object | None) -> list[NodeGroup]:
    paths = {kind: path for each in feature_impacts() for kind, path in each.worker_pods.items()}

    def selector(obj: Object | None) -> Selector:
        specs = [template.get("spec") for template, _ in (pod_templates(obj) if obj else ())]
        if obj and obj["kind"] in paths and (workers := dig(obj, *paths[obj["kind"]])):
            specs = [workers]
        return [t for spec in specs for t in of_pods(spec, dig(spec, "affinity", "nodeAffinity"))]

    return c.selected(selector(old), selector(new))
