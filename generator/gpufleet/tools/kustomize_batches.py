"""Builds many folders with little work for kustomize.

Folders of the same content are built once. So is a file that several folders only list.
"""

import re
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from pathlib import Path

from gpufleet.parallel import cores
from gpufleet.tools.kustomize_inputs import InputReader, Inputs
from gpufleet.tools.kustomize_runs import Built, Part, build_alone, build_together

# kustomize's time grows with the square of the objects in one run.
_OBJECTS_PER_RUN = 250
_KIND_AND_NAME = re.compile(
    r"^kind: (\w+)\n(?s:.*?)^metadata:\n(?:  .*\n|\n)*?  name: ([-.:\w]+)$", re.MULTILINE
)
# Annotations under these can make kustomize rename an object, and so change those of other files.
_DIRECTIVES = re.compile(rb"config\.k(?:ubernetes|8s)\.io/")


class _Runs:
    """Collects parts, and starts a run as soon as it has enough of them."""

    def __init__(self, pool: ThreadPoolExecutor) -> None:
        self._pool = pool
        self._waiting: dict[Hashable, Part] = {}
        self._objects = 0
        self._started: dict[Hashable, tuple[Future[list[list[str] | None]], int]] = {}

    def add(self, key: Hashable, part: Part, files: Sequence[bytes]) -> None:
        """Parts of one key must build alike."""
        if key not in self._started and key not in self._waiting:
            self._waiting[key] = part
            self._objects += sum(text.count(b"\n---") + 1 for text in files)
            if self._objects >= _OBJECTS_PER_RUN:
                self.start(1)

    def start(self, runs: int) -> None:
        for keys in filter(None, (list(self._waiting)[first::runs] for first in range(runs))):
            run = self._pool.submit(build_together, [self._waiting[key] for key in keys])
            self._started |= {key: (run, index) for index, key in enumerate(keys)}
        self._waiting, self._objects = {}, 0

    def objects(self, key: Hashable) -> list[str] | None:
        run, index = self._started[key]
        return run.result()[index]


def build_all(folders: Sequence[Path]) -> Iterator[tuple[Path, Built]]:
    """Each folder with its result, in no fixed order.

    What one way leaves in doubt goes to the next, and only a folder's own build gives an error.
    """
    reader, left = InputReader(), dict.fromkeys(folders)
    pool = ThreadPoolExecutor(cores())
    try:
        for by_file in (True, False):
            known = ((each, found) for each in list(left) if (found := reader.of(str(each))))
            for folder, objects in _build_shared(known, _Runs(pool), by_file=by_file):
                del left[folder]
                yield folder, objects
        yield from zip(left, pool.map(build_alone, left), strict=True)
    finally:
        pool.shutdown(cancel_futures=True)


def _build_shared(
    folders: Iterator[tuple[Path, Inputs]], runs: _Runs, *, by_file: bool
) -> Iterator[tuple[Path, list[str]]]:
    """The first folder with each outline is built whole, so kustomize reads every kustomization."""
    firsts: dict[Hashable, Inputs] = {}
    alike: dict[Inputs, list[Path]] = {}
    for folder, inputs in folders:
        if inputs not in alike:
            is_split = by_file and not inputs.has_patches and not _has_directives(inputs)
            if firsts.setdefault(inputs.outline if is_split else inputs, inputs) is inputs:
                runs.add(inputs, folder, inputs.files)
            else:
                for text in inputs.files:
                    runs.add(text, text, [text])
        alike.setdefault(inputs, []).append(folder)
    runs.start(cores())
    whole = set(firsts.values())
    for inputs, same in alike.items():
        objects = runs.objects(inputs if inputs in whole else firsts[inputs.outline])
        if objects is not None and inputs not in whole:
            objects = _joined([runs.objects(text) for text in inputs.files])
        if objects is not None:
            yield from ((folder, objects) for folder in same)


def _has_directives(inputs: Inputs) -> bool:
    return any(map(_DIRECTIVES.search, inputs.files))


def _joined(files: Sequence[list[str] | None]) -> list[str] | None:
    """None if a file gave nothing, or if two objects may be one, which kustomize refuses."""
    objects = sorted(chain.from_iterable(filter(None, files)))
    names = {found.groups() for found in map(_KIND_AND_NAME.search, objects) if found}
    return objects if all(files) and len(names) == len(objects) else None
