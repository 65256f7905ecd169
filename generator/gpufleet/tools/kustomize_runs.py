"""One run of kustomize for many folders and files, since its start costs more than a folder does.

Each gets a number before its objects' apiVersion, so that those of two clusters do not collide.
"""

import json
import os
import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gpufleet.tools import kustomize
from gpufleet.tools.documents import split_documents
from gpufleet.tools.kustomize_inputs import FILE

_API_VERSION = re.compile(rb"^apiVersion: (?=[a-z])", re.MULTILINE)
_NUMBERED = re.compile(r"apiVersion: f([0-9]+)/(?=[a-z][-./\w]*\n)")
# Far cheaper than a JSON patch. A kustomize that is too old for it builds each folder alone.
_EVERY_API_VERSION = {
    "select": {"name": ".*"},
    "fieldPaths": ["apiVersion"],
    "options": {"delimiter": "/", "index": -1},
}
# Its own sort compares every object's id with every other's once more.
_UNSORTED = {"order": "fifo"}

# A folder, or the content of one file of manifests.
Part = Path | bytes
# The text of each of a folder's objects, sorted, or why it has none.
Built = list[str] | kustomize.BuildError


def build_alone(folder: Path) -> Built:
    try:
        return sorted(split_documents(kustomize.build(folder)))
    except kustomize.BuildError as error:
        return error


def build_together(parts: Sequence[Part]) -> list[list[str] | None]:
    """The objects of each part, or None where that is not sure. A folder alone then tells why."""
    built: list[list[str]] = [[] for _ in parts]
    with tempfile.TemporaryDirectory(prefix="gpufleet-") as name, suppress(ValueError):
        top = Path(name).resolve()
        expected = [_write(top / str(index), part) for index, part in enumerate(parts)]
        resources = [str(index) for index in range(len(parts))]
        (top / FILE).write_text(json.dumps({"resources": resources, "sortOptions": _UNSORTED}))
        texts = build_alone(top)
        if isinstance(texts, list) and all(map(_NUMBERED.match, texts)):
            for text in texts:
                _, number, rest = _NUMBERED.split(text, maxsplit=1)
                built[int(number)].append(f"apiVersion: {rest}")
            pairs = zip(built, expected, strict=True)
            return [found if count in (None, len(found)) else None for found, count in pairs]
    return [None] * len(parts)


def _write(path: Path, part: Part) -> int | None:
    """Numbers a part with the name of `path`. Of a file, returns how many objects it must give."""
    if isinstance(part, bytes):
        text, count = _API_VERSION.subn(b"apiVersion: f%b/" % path.name.encode(), part)
        path.write_bytes(text)
        return count
    path.mkdir()
    wrapper = {
        "resources": [os.path.relpath(os.path.realpath(part), path)],
        "replacements": [{"sourceValue": f"f{path.name}", "targets": [_EVERY_API_VERSION]}],
    }
    (path / FILE).write_text(json.dumps(wrapper))
    return None
