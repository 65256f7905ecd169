"""Applies users' patches to the built objects, so that checks and plans see the result."""

import json
import re
import sys
from bisect import bisect_left
from fnmatch import fnmatchcase

from gpufleet.extension.built import HASH_LENGTH, Built, Component, edit_between, traced
from gpufleet.findings import Rule, listing, suggest
from gpufleet.kube.merging import merge_patch
from gpufleet.kube.objects import Object, copy, describe
from gpufleet.model.cluster import Cluster
from gpufleet.platforms.kubernetes.manifests import cleaned, flaw
from gpufleet.spec import limits, types
from gpufleet.spec.nodes import size, trail
from gpufleet.spec.reader import TOO_LARGE

NO_MATCH = Rule(
    "patch-matches-nothing",
    "Kustomize lets such a patch pass in silence, and the setting never reaches the cluster.",
    "Correct the target; `gpufleet show` prints the objects.",
)
BAD_PATCH = Rule(
    "patch-fails",
    "A patch needs one of `merge`, `ops` and `remove`, and must leave a whole object.",
    "Compare the patch with the object that `gpufleet show` prints.",
)
_HASH_SUFFIX = re.compile(rf"-(\*|[0-9a-f?]{{{HASH_LENGTH}}})$")


class _Failed(Exception):
    pass


class _Index:
    """The objects by kind and name, so that a patch tries only those named like its target."""

    def __init__(self, built: Built) -> None:
        self._held = [(obj, each) for each in built.components for obj in each.objects]
        self._keys = sorted((*_key(obj), n) for n, (obj, _) in enumerate(self._held))

    def near(self, patch: types.Patch) -> list[tuple[Object, Component]]:
        start = re.split(r"[*?\[]", _HASH_SUFFIX.sub("", patch.target.name or ""))[0]
        ends = ((patch.target.kind, name) for name in (start, start + chr(sys.maxunicode)))
        first, last = (bisect_left(self._keys, end) for end in ends)
        return [self._held[n] for n in sorted(key[2] for key in self._keys[first:last])]

    def remove(self, obj: Object, holder: Component) -> None:
        holder.objects = [other for other in holder.objects if other is not obj]
        at = bisect_left(self._keys, _key(obj))
        while self._held[self._keys[at][2]][0] is not obj:
            at += 1
        del self._keys[at]


def _key(obj: Object) -> tuple[str, str]:
    return obj["kind"], obj["metadata"]["name"]


def apply_patches(cluster: Cluster, built: Built) -> None:
    if not cluster.spec.patches:
        return
    values, index = 0, _Index(built)
    for name, patch in cluster.spec.patches.items():
        path = ("patches", name)
        if (patch.merge is not None) + (patch.ops is not None) + patch.remove != 1:
            message = f"patch {name} needs exactly one of `merge`, `ops` and `remove: true`"
            built.findings.append(BAD_PATCH.at(cluster.source.place(path), message, "Keep one."))
            continue
        found = [(obj, holder) for obj, holder in index.near(patch) if _matches(built, patch, obj)]
        targets = [obj for obj, _ in found]
        *_, written = trail(cluster.source.tree, path)
        values += size(written.value) * len(targets)
        if values > limits.ADDED_VALUES:
            message = f"the patches would write more than {limits.ADDED_VALUES:,} values in all"
            built.findings.append(TOO_LARGE.at(written.key_place, message))
            return
        if not targets:
            at = cluster.source.place((*path, "target"))
            message = f"patch {name} matches nothing"
            built.findings.append(NO_MATCH.at(at, message, _hint(built, patch)))
        elif patch.remove:
            for obj, holder in found:
                index.remove(obj, holder)
        else:
            keys = list(map(_key, targets))
            _change(cluster, built, name, targets)
            index = index if keys == list(map(_key, targets)) else _Index(built)


def _matches(built: Built, patch: types.Patch, obj: Object) -> bool:
    target, metadata = patch.target, obj["metadata"]
    if target.kind != obj["kind"] or target.namespace not in (None, metadata.get("namespace")):
        return False
    glob = target.name or "*"
    # The hash is not known yet, so such a name matches with any hash or with none.
    globs = {glob, _HASH_SUFFIX.sub("", glob) if built.origin(obj).stem else glob}
    return any(fnmatchcase(metadata["name"], each) for each in globs)


def _hint(built: Built, patch: types.Patch) -> str:
    kind = patch.target.kind
    if others := [describe(obj).removeprefix(f"{kind} ") for obj in built.objects(kind)]:
        there = listing(others, 12)
        return f"Correct the name or namespace. Of the kind {kind} there are: {there}."
    return suggest(kind, sorted({obj["kind"] for obj in built.objects()}))


def _change(cluster: Cluster, built: Built, name: str, targets: list[Object]) -> None:
    patch = cluster.spec.patches[name]
    for obj in targets:
        try:
            changed = merge_patch(obj, patch.merge) if patch.ops is None else _run(patch.ops, obj)
            changed = cleaned(changed) if isinstance(changed, dict) else {}
            if reason := flaw(changed):
                raise _Failed(f"the result {reason}")
        except _Failed as error:
            at = cluster.source.place(("patches", name, "merge" if patch.ops is None else "ops"))
            message = f"patch {name} fails on {describe(obj)}: {error}"
            built.findings.append(BAD_PATCH.at(at, message))
            return
        origin, edit = built.origin(obj), edit_between(obj, changed, ("patches", name))
        traced(obj).origin = origin._replace(edits=(*origin.edits, edit))
        obj.clear()
        obj.update(changed)


def _run(operations: list[Object], obj: Object) -> object:
    import jsonpatch

    result = copy(obj)
    for number, operation in enumerate(operations, 1):
        try:
            result = jsonpatch.apply_patch(result, [copy(operation)], in_place=True)
        except Exception as error:
            # jsonpatch lets TypeError, KeyError and others through for a malformed operation.
            reason = re.sub(r" in [{\[].*", "", str(error), flags=re.DOTALL)[:200]
            raise _Failed(f"operation {number} ({operation.get('path')}): {reason}") from None
        if operation["op"] in ("copy", "move") or operation["path"].count("/") > limits.NESTING:
            _check_size(result, number)
    return result


def _check_size(result: object, number: int) -> None:
    """Repeated `copy` doubles an object each time, and `move` can nest it without end."""
    if limits.is_too_deep(result) or len(json.dumps(result)) > limits.SPEC_BYTES:
        raise _Failed(f"operation {number} makes the object too large or too deep")
