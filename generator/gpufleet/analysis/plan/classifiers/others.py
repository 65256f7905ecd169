"""Every object that no other classifier answers for. What is not listed here is `unknown`."""

from base64 import b64encode
from collections.abc import Iterator

from gpufleet.extension.planning.changes import Change, Impact
from gpufleet.extension.planning.comparison import Comparison, change
from gpufleet.extension.planning.edits import Edit, edits, embedded, in_words
from gpufleet.extension.planning.state import Identity, kind_of
from gpufleet.kube.kinds import kinds
from gpufleet.kube.objects import Object, describe, dig_map
from gpufleet.kube.quantities import amount
from gpufleet.platforms.kubernetes import argocd, flux
from gpufleet.platforms.kubernetes.namespaces import POD_SECURITY

_QUIET_OR_DATA = kinds("quiet", "data")
_FIXED = {
    "RoleBinding": ("roleRef",),
    "ClusterRoleBinding": ("roleRef",),
    "Service": ("spec.clusterIP",),
    "OperatorGroup": ("spec",),
    "PersistentVolumeClaim": tuple(
        f"spec.{key}" for key in ("accessModes", "storageClassName", "volumeMode", "volumeName")
    ),
}
_NODE_SELECTORS = ("openshift.io/node-selector", "scheduler.alpha.kubernetes.io/node-selector")
_RETENTION = (argocd.OPTIONS, argocd.COMPARE_OPTIONS, flux.PRUNE)
_REFUSED = "The API server or the operator may refuse this edit, until someone deletes the object."


def changes(c: Comparison) -> Iterator[Change]:
    added, relabelled = [], []
    for key in {**c.before.objects, **c.after.objects}:
        old, new = c.before.objects.get(key), c.after.objects.get(key)
        if old and new:
            yield from _moved(c, key, new)
        if c.is_claimed(key) or old is new:
            continue
        kind = kind_of(key)
        if old and new:
            found = list(edits(_content(old), _content(new)))
            if harm := next(filter(None, (_harm(kind, edit) for edit in found)), None):
                yield change(f"{describe(new)}: {in_words(found)}", "unknown", (), harm, [new])
            elif found and all(_is_only_a_mark(kind, edit) for edit in found):
                relabelled.append(new)
            elif found:
                yield _edited(kind, found, new)
        elif old:
            impact: Impact = "delete" if kind in _QUIET_OR_DATA else "unknown"
            yield change(f"{describe(old)} is deleted", impact, objects=[old])
        elif new and kind in _QUIET_OR_DATA:
            added.append(new)
        elif new:
            yield change(f"{describe(new)} is new", "unknown", objects=[new])
    for what, objects in (("new", added), ("other labels or annotations", relabelled)):
        if objects:
            yield change(f"{what}: {in_words(map(describe, objects))}", "none", objects=objects)


def _harm(kind: str, edit: Edit) -> str | None:
    """Edits that stop no pod, and are not harmless."""
    if kind == "Service" and edit.under("spec.selector"):
        return "Its traffic goes to other pods, or to none."
    is_admission = kind == "Namespace" and edit.path[-1] in (POD_SECURITY, *_NODE_SELECTORS)
    if is_admission and edit.new not in (None, "", "privileged"):
        return "Running pods go on, but their replacements may be refused or find no node."
    return None


def _is_only_a_mark(kind: str, edit: Edit) -> bool:
    """On a kind that is not known a label can select nodes, as a MachineConfig's does."""
    return edit.under("metadata") and (kind in _QUIET_OR_DATA or edit.path[-1] in _RETENTION)


def _moved(c: Comparison, key: Identity, obj: Object) -> Iterator[Change]:
    old, new = c.before.components.get(key), c.after.components.get(key)
    if old and new and old != new:
        reason = "The engine may prune it from the one before it applies it from the other."
        yield change(f"{describe(obj)} moves from {old}/ to {new}/", "unknown", (), reason, [obj])


def _edited(kind: str, found: list[Edit], new: Object) -> Change:
    if kind == "Secret":
        found = [Edit(edit.path[:1], [], []) for edit in found]
    summary = f"{describe(new)}: {in_words(found)}"
    if any(edit.under(*_FIXED.get(kind, ())) or _shrinks(edit) for edit in found):
        return change(summary, "unknown", (), _REFUSED, [new])
    return change(summary, "none" if kind in kinds("quiet") else "unknown", objects=[new])


def _shrinks(edit: Edit) -> bool:
    is_size = edit.under("spec.resources.requests.storage")
    return is_size and (amount(str(edit.new)) or 0) < (amount(str(edit.old)) or 0)


def _content(obj: Object) -> Object:
    if obj["kind"] == "Secret":
        # The server stores `stringData` as `data`.
        written = dig_map(obj, "stringData").items()
        data = {key: b64encode(str(text).encode()).decode() for key, text in written}
        return obj | {"data": dig_map(obj, "data") | data, "stringData": None}
    if obj["kind"] != "ConfigMap":
        return obj
    return obj | {"data": {key: embedded(text) for key, text in dig_map(obj, "data").items()}}
