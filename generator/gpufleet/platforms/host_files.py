"""The files that differ between two trees of a Slurm or workstation cluster."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TypeVar

from gpufleet.extension.planning.changes import Change, Impact, Snapshot
from gpufleet.findings import listing
from gpufleet.spec.ranges import fold

T = TypeVar("T")
State = TypeVar("State", bound=Hashable)


class Unreadable(Exception):
    """A file that is not in the form that gpufleet writes."""


def lines(snapshot: Snapshot, path: str) -> list[str]:
    """The lines that are neither blank nor comments. A script's first line counts."""
    text = snapshot.files.get(path, b"").decode(errors="replace")
    kept = (line.strip() for line in text.split("\n"))
    return [line for line in kept if line and (line[0] != "#" or line.startswith("#!"))]


def named(nodes: Iterable[str]) -> str:
    return listing(fold(nodes))


def by_transition(
    before: Mapping[str, State], after: Mapping[str, State]
) -> dict[tuple[State | None, State | None], list[str]]:
    """The nodes whose state changes, grouped by their old and new state."""
    groups: dict[tuple[State | None, State | None], list[str]] = {}
    for node in {**after, **before}:
        if before.get(node) != after.get(node):
            groups.setdefault((before.get(node), after.get(node)), []).append(node)
    return groups


class FileDiff:
    """Collects changes. A file that differs and that no change accounts for ends as `unknown`."""

    def __init__(self, before: Snapshot, after: Snapshot) -> None:
        self.before, self.after = before, after
        self.nodes: list[str] = []
        self._changes: list[Change] = []
        self._open = set(before.differing(after))

    def both(self, read: Callable[[Snapshot], T]) -> tuple[T, T]:
        return read(self.before), read(self.after)

    def differing(self, *paths: str) -> list[str]:
        """Those of the paths in which more than comments differ."""
        return [path for path in paths if lines(self.before, path) != lines(self.after, path)]

    def comes_or_goes(self, path: str) -> bool:
        return (path in self.before.files) != (path in self.after.files)

    def open_below(self, prefix: str) -> list[str]:
        return sorted(path for path in self._open if path.startswith(prefix))

    def add(
        self, summary: str, impact: Impact, nodes: Iterable[str], reason: str, *paths: str
    ) -> None:
        files = tuple(p for p in paths if self.before.files.get(p) != self.after.files.get(p))
        self._changes.append(Change(summary, impact, tuple(nodes), reason=reason, objects=files))
        self.settle(*paths)

    def settle(self, *paths: str) -> None:
        self._open -= set(paths)

    def changes(self) -> list[Change]:
        kept = self.before.files.keys() & self.after.files.keys()
        for path in sorted(kept & (self.before.executables ^ self.after.executables)):
            is_executable = path in self.after.executables
            summary = f"{path} becomes {'' if is_executable else 'not '}executable"
            self._changes.append(Change(summary, "none" if is_executable else "unknown"))
        for path in self.differing(*sorted(self._open - {"README.md"})):
            reason = "gpufleet cannot tell what this does: read the file's diff."
            self.add(f"{path} changes", "unknown", self.nodes, reason, path)
        if self._open and not self._changes:
            self.add("only comments or the README change", "none", (), "", *sorted(self._open))
        return self._changes
