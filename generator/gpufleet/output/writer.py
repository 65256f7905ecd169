"""The one writer of overlays/. It stages everything, then renames, and deletes last.

A file is on its folder's list before it exists, and stays there until it is gone. So after a
crash at any point, the next run still knows which files are its own.
"""

import contextlib
import errno
import os
import posixpath
import shutil
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import msgspec

from gpufleet.output.changes import FolderChange
from gpufleet.output.records import RECORDS
from gpufleet.output.tree import BASES, LISTING, OVERLAYS
from gpufleet.parallel import map_in_order

STAGING = ".gpufleet-staging"
# The file list that holds while a folder changes: its old files and its new ones.
_INTERIM = ".gpufleet-interim.json"


@contextlib.contextmanager
def locked(root: Path, *, shared: bool = False) -> Iterator[None]:
    """Locks the repository's folder itself, so that no lock file can be left behind."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(root, os.O_RDONLY)
    try:
        # Some network file systems cannot lock a folder.
        with contextlib.suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def write_new(path: Path, content: bytes) -> None:
    """A file that does not exist, whole or not at all: half a spec may well be a valid one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f".{path.name}{STAGING}")
    _discard(staged)
    try:
        with staged.open("xb") as file:
            file.write(content)
        if os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path))
        os.rename(staged, path)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        _discard(staged)


def write(root: Path, changes: list[FolderChange], records: bytes) -> None:
    """Makes the changes, in order. The caller holds the lock, and has seen no conflict."""
    overlays = root / OVERLAYS
    staging = overlays / STAGING
    if not overlays.is_symlink():
        _discard(staging)
    if not changes:
        return
    try:
        staging.mkdir(parents=True)
        staged = list(map_in_order(partial(_stage, staging, changes), range(len(changes))))
        # First, since a run that finds the folders in place leaves the records alone.
        _replace_records(root / RECORDS, staging / "records", records)
        for change, source in zip(changes, staged, strict=True):
            _move_in(change, source, overlays / change.folder)
        for change, source in reversed(list(zip(changes, staged, strict=True))):
            _finish(change, source, overlays / change.folder)
        with contextlib.suppress(OSError):
            (overlays / BASES).rmdir()
    finally:
        _discard(staging)


def _replace_records(path: Path, staged: Path, records: bytes) -> None:
    if path.is_dir():
        return
    if records:
        staged.write_bytes(records)
        os.replace(staged, path)
    else:
        path.unlink(missing_ok=True)


def _discard(staging: Path) -> None:
    if staging.is_symlink() or staging.is_file():
        staging.unlink()
    elif staging.exists():
        shutil.rmtree(staging)


def _stage(staging: Path, changes: list[FolderChange], index: int) -> Path:
    change, folder = changes[index], staging / str(index)
    if change.new is None:
        return folder
    files = {**change.writes, LISTING: change.new.encode()}
    if change.exists:
        both = sorted({*change.new.files, *(change.old.files if change.old else ())})
        files[_INTERIM] = msgspec.structs.replace(change.new, files=both).encode()
    for inner in _folders(files):
        os.mkdir(f"{folder}/{inner}")
    for name, content in files.items():
        mode = 0o777 if name in change.new.executable else 0o666
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
        descriptor = os.open(f"{folder}/{name}", flags, mode)
        try:
            while content:
                content = content[os.write(descriptor, content) :]
        finally:
            os.close(descriptor)
    return folder


def _folders(names: Iterable[str]) -> list[str]:
    """The folders that hold these files, from the outermost, which is ""."""
    folders = {""}
    for name in names:
        while (name := posixpath.dirname(name)) not in folders:
            folders.add(name)
    return sorted(folders)


def _move_in(change: FolderChange, source: Path, target: Path) -> None:
    if change.new is None:
        return
    if not change.exists:
        target.parent.mkdir(exist_ok=True)
        os.rename(source, target)
        return
    if change.old != change.new:
        os.replace(source / _INTERIM, target / LISTING)
    for name in change.writes:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        os.replace(source / name, target / name)


def _finish(change: FolderChange, source: Path, target: Path) -> None:
    if not change.exists or change.old == change.new:
        return
    for name in change.deletes:
        os.unlink(target / name)
    dropped = set(change.old.files if change.old else ())
    dropped -= set(change.new.files if change.new else ())
    # A folder that holds someone's own file stays.
    for inner in reversed(_folders(dropped)[1:]):
        if (target / inner).resolve() == target / inner:
            with contextlib.suppress(OSError):
                (target / inner).rmdir()
    if change.new:
        os.replace(source / LISTING, target / LISTING)
    else:
        os.unlink(target / LISTING)
        with contextlib.suppress(OSError):
            target.rmdir()
