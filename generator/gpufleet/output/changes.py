"""Compares a tree with the disk. It reads only, and follows no symlink."""

import os
import posixpath
import stat
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gpufleet.findings import Finding, Place, Rule
from gpufleet.output.merged import written_elsewhere
from gpufleet.output.tree import FORMAT, LISTING, OVERLAYS, Listing, Tree, read_listing

IN_THE_WAY = Rule(
    "output-path-taken",
    "gpufleet overwrites only what its own file list names, and never writes through a link.",
    "Move it away, or delete it. To ship objects of your own, name them under `manifests`.",
)


class FolderChange(Struct):
    """What must happen to one folder below overlays/."""

    folder: str
    # The file list on disk, and the one to end with. None where there is, or is to be, none.
    old: Listing | None
    new: Listing | None
    exists: bool = True
    writes: dict[str, bytes] = {}
    deletes: list[str] = []
    conflicts: list[Finding] = []
    # The folder in which the new files wait, once they do.
    staged: str = ""

    @property
    def is_empty(self) -> bool:
        return not (self.writes or self.deletes) and self.old == self.new

    def paths(self) -> dict[str, str]:
        """Each file that differs, from the repository's root: `create`, `update` or `delete`."""
        known = {*self.old.files, LISTING} if self.old else set()
        verbs = {name: "update" if name in known else "create" for name in self.writes}
        verbs |= dict.fromkeys(self.deletes, "delete")
        if self.old != self.new:
            verbs[LISTING] = "delete" if not self.new else "update" if self.old else "create"
        return {f"{OVERLAYS}/{self.folder}/{name}": verb for name, verb in sorted(verbs.items())}


class _Disk:
    """Looks at paths below the repository's root, remembering what each folder turned out to be."""

    def __init__(self, root: Path) -> None:
        self._root = str(root)
        self._obstacles: dict[str, str | None] = {"": None}

    def mode(self, path: str) -> int:
        try:
            return os.lstat(f"{self._root}/{path}").st_mode
        except (FileNotFoundError, NotADirectoryError):
            return 0

    def obstacle(self, folder: str) -> str | None:
        """The first thing on the way to `folder` that exists and is not a real folder."""
        if folder not in self._obstacles:
            found = self.obstacle(posixpath.dirname(folder))
            if not found and (mode := self.mode(folder)) and not stat.S_ISDIR(mode):
                found = folder
            self._obstacles[folder] = found
        return self._obstacles[folder]

    def holds(self, path: str, content: bytes) -> bool:
        """Line ends aside, since Git may convert them."""
        with open(f"{self._root}/{path}", "rb") as file:
            found = file.read(2 * len(content) + 1)
        return found == content or found.replace(b"\r\n", b"\n") == content


def _taken(path: str, what: str) -> Finding:
    return IN_THE_WAY.at(Place(path), f"{path} is {what}")


def compare(root: Path, tree: Tree) -> FolderChange:
    disk, top = _Disk(root), f"{OVERLAYS}/{tree.folder}"
    change = FolderChange(tree.folder, None, tree.listing())
    if obstacle := disk.obstacle(top):
        change.conflicts.append(_taken(obstacle, "a link or a file, where a folder must be"))
        return change
    if not disk.mode(top):
        change.exists, change.writes = False, dict(tree.files)
        return change
    change.old = _with_merged_files(root / top, read_listing(root / top))
    if change.old is None and disk.mode(f"{top}/{LISTING}"):
        change.conflicts.append(_taken(f"{top}/{LISTING}", "not a plain file"))
    owned = set(change.old.files) if change.old else set()
    for name, content in tree.files.items():
        path = f"{top}/{name}"
        if obstacle := disk.obstacle(posixpath.dirname(path)):
            change.conflicts.append(_taken(obstacle, "a link or a file, where a folder must be"))
        elif not (mode := disk.mode(path)):
            change.writes[name] = content
        elif not stat.S_ISREG(mode):
            change.conflicts.append(_taken(path, "a link or a folder, where a file must be"))
        elif not disk.holds(path, content):
            change.writes[name] = content
            if name not in owned:
                change.conflicts.append(_taken(path, "a file that gpufleet did not write"))
        elif name in tree.executables and not mode & stat.S_IXUSR and os.name == "posix":
            change.writes[name] = content
    change.deletes = _deletable(disk, top, owned - tree.files.keys())
    return change


def _with_merged_files(folder: Path, listing: Listing | None) -> Listing | None:
    known = listing or Listing(FORMAT, {}, [])
    merged = written_elsewhere(folder, set(known.files))
    if not merged:
        return listing
    # With another `about`, so that the list on disk is always written again.
    return replace(known, about={"merged": "true"}, files=[*known.files, *merged])


def removal(root: Path, folder: str, listing: Listing) -> FolderChange:
    listing = _with_merged_files(root / OVERLAYS / folder, listing) or listing
    deletes = _deletable(_Disk(root), f"{OVERLAYS}/{folder}", set(listing.files))
    return FolderChange(folder, listing, None, deletes=deletes)


def _deletable(disk: _Disk, top: str, names: set[str]) -> list[str]:
    """What now stands behind a link, or is no plain file, is not the file that we wrote."""
    return [
        name
        for name in sorted(names)
        if not disk.obstacle(posixpath.dirname(f"{top}/{name}"))
        and stat.S_ISREG(disk.mode(f"{top}/{name}"))
    ]
