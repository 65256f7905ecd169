"""Reads all that kustomize would build a folder from, to tell which folders must build alike."""

import os
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import yaml

from gpufleet.tools.documents import load_documents

FILE = "kustomization.yaml"
# Other keys can act otherwise below a wrapper, or read files that are not compared here.
_PLAIN_KEYS = {"apiVersion", "kind", "resources", "patches"}


class Inputs(NamedTuple):
    """Of a folder and its bases."""

    # The text of each kustomization, nested as they use each other.
    outline: tuple[object, ...]
    files: tuple[bytes, ...]
    has_patches: bool


class InputReader:
    def __init__(self) -> None:
        self._known: dict[str, Inputs | None] = {}
        self._parse = cache(_parse_plain)
        self._realpath = cache(os.path.realpath)

    def of(self, path: str) -> Inputs | None:
        """None if the folder may read anything else."""
        if (folder := self._real(path)) not in self._known:
            # A folder that comes back to itself finds this.
            self._known[folder] = None
            with suppress(OSError, RecursionError):
                self._known[folder] = self._read(folder)
        return self._known[folder]

    def _real(self, path: str) -> str:
        """As `realpath`, which would look at the same ancestors again for every folder."""
        parent, name = os.path.split(path)
        is_plain = name not in ("", ".", "..") and not os.path.islink(path)
        return os.path.join(self._realpath(parent), name) if is_plain else self._realpath(path)

    def _read(self, folder: str) -> Inputs | None:
        with os.scandir(folder) as entries:
            names = {each.name for each in entries if each.is_file(follow_symlinks=False)}
        if FILE not in names or not names.isdisjoint(("kustomization.yml", "Kustomization")):
            return None
        outline: list[object] = [text := _bytes(f"{folder}/{FILE}")]
        if not (parsed := self._parse(text)):
            return None
        resources, has_patches = parsed
        files = []
        for name in resources:
            if name in names:
                files.append(_bytes(f"{folder}/{name}"))
            # kustomize joins the two as text, before it follows links.
            elif name.startswith("../") and (base := self.of(os.path.normpath(f"{folder}/{name}"))):
                outline.append(base.outline)
                files += base.files
                has_patches |= base.has_patches
            else:
                return None
        return Inputs(tuple(outline), tuple(files), has_patches)


def _bytes(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


def _parse_plain(text: bytes) -> tuple[list[str], bool] | None:
    """A kustomization's resources, and whether it has patches."""
    with suppress(yaml.YAMLError, ValueError, TypeError, AttributeError, KeyError):
        (found,) = load_documents(text)
        is_inline = all(patch.keys() == {"target", "patch"} for patch in found.get("patches", ()))
        if found.keys() <= _PLAIN_KEYS and found["kind"] == "Kustomization" and is_inline:
            return list(map(str, found["resources"])), "patches" in found
    return None
