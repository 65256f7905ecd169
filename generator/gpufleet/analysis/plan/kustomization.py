"""Builds a committed overlay without kustomize.

It knows what gpufleet writes: `resources`, and inline JSON 6902 patches that name one object.
It refuses anything else, since a guess could hide a change.
"""

import posixpath
from collections.abc import Mapping
from typing import Any

from gpufleet.extension.planning.edits import load
from gpufleet.kube.objects import Object, dig, identity
from gpufleet.output.overlays import KUSTOMIZATION
from gpufleet.platforms.kubernetes.manifests import flaw
from gpufleet.spec.nodes import InvalidInput

_KEYS = {"apiVersion", "kind", "resources", "patches"}
_TARGET = ("group", "kind", "namespace", "name")
_OPERATIONS = ("add", "remove", "replace")
_MOST_FOLDERS = 8


class Unbuildable(Exception):
    """The text says which file, and why."""


def documents(files: Mapping[str, bytes], path: str) -> list[Any]:
    if path not in files:
        raise Unbuildable(f"{path} is missing, or is not a plain file")
    try:
        return load(files[path].decode("utf-8-sig"), path)
    except UnicodeDecodeError:
        raise Unbuildable(f"{path} is not UTF-8") from None
    except InvalidInput as error:
        finding = error.findings[-1]
        raise Unbuildable(f"{path}:{finding.line}: {finding.message}") from None


def build(files: Mapping[str, bytes], folder: str, seen: list[str] | None = None) -> list[Object]:
    path, seen = f"{folder}/{KUSTOMIZATION}", seen or []
    if folder in seen or len(seen) >= _MOST_FOLDERS:
        raise Unbuildable(f"{path} is reached twice, or through too many folders")
    seen.append(folder)
    found = documents(files, path)
    if len(found) != 1 or not isinstance(kustomization := found[0], dict):
        raise Unbuildable(f"{path} is not a kustomization")
    if foreign := sorted(kustomization.keys() - _KEYS):
        raise Unbuildable(f"{path} has `{foreign[0]}`, which gpufleet does not write")
    objects: dict[tuple[str, ...], Object] = {}
    for resource in _list(kustomization, "resources", path):
        target = posixpath.normpath(posixpath.join(folder, str(resource)))
        is_folder = f"{target}/{KUSTOMIZATION}" in files
        for obj in build(files, target, seen) if is_folder else documents(files, target):
            if reason := flaw(obj):
                raise Unbuildable(f"{target} has a document that {reason}")
            if objects.setdefault(identity(obj), obj) is not obj:
                raise Unbuildable(f"{path} has {obj['kind']} {obj['metadata']['name']} twice")
    for patch in _list(kustomization, "patches", path):
        _apply(objects, patch, path)
    return list(objects.values())


def _list(kustomization: dict[str, Any], key: str, path: str) -> list[Any]:
    entries = kustomization.get(key) or []
    if not isinstance(entries, list):
        raise Unbuildable(f"in {path}, `{key}` is not a list")
    return entries


def _apply(objects: dict[tuple[str, ...], Object], patch: Any, path: str) -> None:
    import jsonpatch

    refusal = Unbuildable(f"{path} has a patch that gpufleet did not write, or that fails")
    key = tuple(str(dig(patch, "target", part) or "") for part in _TARGET)
    is_ours = key in objects and patch.keys() == {"target", "patch"}
    if not is_ours or patch["target"].keys() - _TARGET:
        raise refusal
    try:
        (operations,) = load(patch["patch"], path)
        if any(operation["op"] not in _OPERATIONS for operation in operations):
            raise refusal
        objects[key] = jsonpatch.apply_patch(objects[key], operations, in_place=True)
    except Exception:
        # jsonpatch lets TypeError, KeyError and others through for a malformed operation.
        raise refusal from None
    if flaw(objects[key]):
        raise refusal
