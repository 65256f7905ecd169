"""Builds many folders with few runs of kustomize, whose start costs more than a folder does.

Folders of the same content are built once. The others are built together, each below a wrapper
that puts a number before its objects' apiVersion, so that those of two clusters do not collide.
"""

import json
import os
import re
import tempfile
from collections.abc import Hashable, Iterable, Iterator, Sequence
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
_NUMBERED = re.compile(r"apiVersion: f([0-9]+)/(?=[a-z][-./\w]*\n)")
# Far cheaper than a JSON patch. A kustomize that is too old for it builds each folder alone.
_EVERY_API_VERSION = {
    "select": {"name": ".*"},
    "fieldPaths": ["apiVersion"],
    "options": {"delimiter": "/", "index": -1},
}
# Its own sort compares every object's id with every other's once more.
_UNSORTED = {"order": "fifo"}

# The text of each of a folder's objects, sorted, or why it has none.
Built = list[str] | kustomize.BuildError


class _Contents:
    """Tells which folders must build alike."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[Hashable, int] | None] = {}
        self._resources = cache(_plain_resources)
        self._real = cache(os.path.realpath)

    def real(self, path: str) -> str:
        """As `realpath`, which would look at the same ancestors again for every folder."""
        parent, name = os.path.split(path)
        is_plain = name not in ("", ".", "..") and not os.path.islink(path)
        return os.path.join(self._real(parent), name) if is_plain else self._real(path)

    def of(self, folder: str) -> tuple[Hashable, int] | None:
        """All that it builds from, and about how many objects that is. None if that is not sure."""
        if folder not in self._known:
            # A folder that comes back to itself finds this.
            self._known[folder] = None
            with suppress(OSError, RecursionError):
                self._known[folder] = self._read(folder)
        return self._known[folder]

    def _base(self, folder: str, name: str) -> str:
        """kustomize joins the two as text, before it follows links."""
        return self.real(os.path.normpath(f"{folder}/{name}"))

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
            elif name.startswith("../") and (base := self.of(self._base(folder, name))):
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
        return sorted(split_documents(kustomize.build(folder)))
    except kustomize.BuildError as error:
        return error


def _together(folders: Sequence[Path]) -> list[Built] | None:
    """None if anything is amiss. Each folder alone then tells what."""
    built: list[list[str]] = [[] for _ in folders]
    with tempfile.TemporaryDirectory(prefix="gpufleet-") as name, suppress(ValueError):
        top = Path(name).resolve()
        for index, folder in enumerate(folders):
            (wrapper := top / str(index)).mkdir()
            body = {
                "resources": [os.path.relpath(os.path.realpath(folder), wrapper)],
                "replacements": [{"sourceValue": f"f{index}", "targets": [_EVERY_API_VERSION]}],
            }
            (wrapper / _FILE).write_text(json.dumps(body))
        wrappers = [str(index) for index in range(len(folders))]
        (top / _FILE).write_text(json.dumps({"resources": wrappers, "sortOptions": _UNSORTED}))
        if isinstance(texts := _alone(top), kustomize.BuildError):
            return None
        for text in texts:
            if not (found := _NUMBERED.match(text)):
                return None
            built[int(found[1])].append(f"apiVersion: {text[found.end() :]}")
        return list(built)
    return None


def _build(folders: Sequence[Path]) -> list[Built]:
    return (len(folders) > 1 and _together(folders)) or [_alone(folder) for folder in folders]


def _batches(folders: Iterable[Path], alike: dict[Path, list[Path]]) -> Iterator[list[Path]]:
    """Of one folder for each content. `alike` gets the other folders of that content."""
    contents, firsts = _Contents(), dict[Hashable, Path]()
    batch: list[Path] = []
    objects = 0
    for folder in folders:
        key, size = contents.of(contents.real(str(folder))) or (folder, 0)
        first = firsts.setdefault(key, folder)
        if first is not folder:
            alike.setdefault(first, []).append(folder)
        elif key is folder:
            yield [folder]
        else:
            batch.append(folder)
            if (objects := objects + size) >= _OBJECTS_PER_RUN:
                yield batch
                batch, objects = [], 0
    yield from filter(None, (batch[start :: cores()] for start in range(cores())))


def build_all(folders: Sequence[Path]) -> Iterator[tuple[Path, Built]]:
    """Each folder with its result, in no fixed order."""
    alike: dict[Path, list[Path]] = {}
    pool = ThreadPoolExecutor(cores())
    try:
        runs = [(batch, pool.submit(_build, batch)) for batch in _batches(folders, alike)]
        for batch, run in runs:
            for first, result in zip(batch, run.result(), strict=True):
                yield first, result
                # An error's text names its own folder.
                is_error = isinstance(result, kustomize.BuildError)
                others = alike.get(first, ())
                yield from ((each, _alone(each) if is_error else result) for each in others)
    finally:
        pool.shutdown(cancel_futures=True)
