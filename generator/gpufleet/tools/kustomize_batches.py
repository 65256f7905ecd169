"""Builds many folders with few runs of kustomize, whose start costs more than a folder does.

Folders of the same content are built once. The others are built together, each below a wrapper
that sets its objects' apiVersion aside, so that those of two clusters do not collide.
"""

import json
import os
import re
import tempfile
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

import yaml

from gpufleet.parallel import cores
from gpufleet.tools import kustomize
from gpufleet.tools.documents import load_documents, split_documents

_FILE = "kustomization.yaml"
# Other keys can act otherwise below a wrapper, or read files that are not compared here.
_PLAIN_KEYS = {"apiVersion", "kind", "resources", "patches"}
# kustomize's time grows with the square of the objects in one run.
_OBJECTS_PER_RUN = 250
_ASIDE = "zzGpufleetApiVersion"
_WRAPPED = re.compile(rf"\AapiVersion: f([0-9]+)/v1\n(.*\n){_ASIDE}: ([-./\w]+)\n\Z", re.DOTALL)

# The text of each of a folder's objects, or why it has none.
Built = list[str] | kustomize.BuildError


class _Contents:
    """Tells which folders must build alike."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[Hashable, int] | None] = {}
        self._resources = cache(_plain_resources)

    def of(self, folder: str) -> tuple[Hashable, int] | None:
        """All that it builds from, and about how many objects that is. None if that is not sure."""
        if folder not in self._known:
            # A folder that comes back to itself finds this.
            self._known[folder] = None
            with suppress(OSError, RecursionError):
                self._known[folder] = self._read(folder)
        return self._known[folder]

    def _read(self, folder: str) -> tuple[Hashable, int] | None:
        with os.scandir(folder) as entries:
            files = {each.name for each in entries if each.is_file(follow_symlinks=False)}
        if _FILE not in files or not files.isdisjoint(("kustomization.yml", "Kustomization")):
            return None
        parts: list[Hashable] = [text := _bytes(f"{folder}/{_FILE}")]
        resources, objects = self._resources(text), 0
        for name in resources or ():
            if name in files:
                parts.append(text := _bytes(f"{folder}/{name}"))
                objects += text.count(b"\n---") + 1
            elif name.startswith("../") and (base := self.of(os.path.realpath(f"{folder}/{name}"))):
                parts.append(base[0])
                objects += base[1]
            else:
                return None
        return None if resources is None else (tuple(parts), objects)


def _bytes(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


def _plain_resources(text: bytes) -> list[str] | None:
    with suppress(yaml.YAMLError, ValueError, TypeError, AttributeError, KeyError):
        (found,) = load_documents(text)
        is_inline = all(patch.keys() == {"target", "patch"} for patch in found.get("patches", ()))
        if found.keys() <= _PLAIN_KEYS and found["kind"] == "Kustomization" and is_inline:
            return list(map(str, found["resources"]))
    return None


def _alone(folder: Path) -> Built:
    try:
        return split_documents(kustomize.build(folder))
    except kustomize.BuildError as error:
        return error


def _together(folders: Sequence[Path]) -> list[Built] | None:
    """None if anything is amiss. Each folder alone then tells what."""
    built: list[list[str]] = [[] for _ in folders]
    with tempfile.TemporaryDirectory(prefix="gpufleet-") as name, suppress(ValueError):
        top = Path(name).resolve()
        for index, folder in enumerate(folders):
            operations = [
                {"op": "move", "from": "/apiVersion", "path": f"/{_ASIDE}"},
                {"op": "add", "path": "/apiVersion", "value": f"f{index}/v1"},
            ]
            (wrapper := top / str(index)).mkdir()
            patch = {"target": {"name": ".*"}, "patch": json.dumps(operations)}
            body = {"resources": [os.path.relpath(folder.resolve(), wrapper)], "patches": [patch]}
            (wrapper / _FILE).write_text(json.dumps(body))
        body = {"resources": [str(index) for index in range(len(folders))]}
        (top / _FILE).write_text(json.dumps(body))
        if isinstance(texts := _alone(top), kustomize.BuildError):
            return None
        for found in map(_WRAPPED.match, texts):
            if found is None:
                return None
            built[int(found[1])].append(f"apiVersion: {found[3]}\n{found[2]}")
        return list(built)
    return None


def _build(folders: Sequence[Path]) -> list[Built]:
    return (len(folders) > 1 and _together(folders)) or [_alone(folder) for folder in folders]


def build_all(folders: Sequence[Path]) -> Iterator[tuple[Path, Built]]:
    """Each folder with its result, in no fixed order."""
    contents, alike = _Contents(), dict[Hashable, list[Path]]()
    sizes: dict[Hashable, int] = {}
    for folder in folders:
        key, size = contents.of(os.path.realpath(folder)) or (folder, _OBJECTS_PER_RUN)
        alike.setdefault(key, []).append(folder)
        sizes[key] = size
    batches: list[list[Hashable]] = []
    room, most = 0, min(sum(sizes.values()) // cores() + 1, _OBJECTS_PER_RUN)
    for key, size in sizes.items():
        if size >= room:
            batches.append([])
            room = most
        batches[-1].append(key)
        room -= size
    pool = ThreadPoolExecutor(cores())
    try:
        runs = pool.map(_build, ([alike[key][0] for key in batch] for batch in batches))
        for batch, results in zip(batches, runs, strict=True):
            for key, result in zip(batch, results, strict=True):
                first, *others = alike[key]
                yield first, result
                # An error's text names its own folder.
                is_error = isinstance(result, kustomize.BuildError)
                yield from ((each, _alone(each) if is_error else result) for each in others)
    finally:
        pool.shutdown(cancel_futures=True)
