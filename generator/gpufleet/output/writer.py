"""The one writer of overlays/. It stages everything, then renames, and deletes last.

A file is on its folder's list before it exists, and stays there until it is gone. So after a
crash at any point, the next run still knows which files are its own.
"""

import contextlib
import errno
import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from gpufleet.output.changes import FolderChange
from gpufleet.output.records import RECORDS
from gpufleet.output.tree import BASES, LISTING, OVERLAYS

STAGING = ".gpufleet-staging"
# The file list that holds while a folder changes: its old files and its new ones.
_INTERIM = ".gpufleet-interim.json"
_NUMBERS = itertools.count()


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


@contextlib.contextmanager
def staging_area(root: Path) -> Iterator[None]:
    """Around `stage` and `write`. The caller holds the lock. What is only staged is discarded."""
    overlays = root / OVERLAYS
    if overlays.is_symlink():
        # Every change then has a conflict, so nothing is staged.
        yield
        return
    existed = overlays.exists()
    _discard(overlays / STAGING)
    try:
        yield
    finally:
        _discard(overlays / STAGING)
        if not existed:
            with contextlib.suppress(OSError):
                overlays.rmdir()


def write(root: Path, changes: list[FolderChange], records: bytes) -> None:
    """Makes the changes, in order. The caller has seen no conflict."""
    if not changes:
        return
    overlays = root / OVERLAYS
    for change in changes:
        stage(root, change)
    # First, since a run that finds the folders in place leaves the records alone.
    _replace_records(root / RECORDS, overlays / STAGING / "records", records)
    for change in changes:
        if change.staged:
            _move_in(change, Path(change.staged), overlays / change.folder)
    for change in reversed(changes):
        _finish(change, Path(change.staged), overlays / change.folder)
    with contextlib.suppress(OSError):
        (overlays / BASES).rmdir()


def _replace_records(path: Path, staged: Path, records: bytes) -> None:
    if path.is_dir():
        return
    if records:
        staged.parent.mkdir(exist_ok=True)
        staged.write_bytes(records)
        os.replace(staged, path)
    else:
        path.unlink(missing_ok=True)


def _discard(staging: Path) -> None:
    if staging.is_symlink() or staging.is_file():
        staging.unlink()
    elif staging.exists() and not os.listdir(staging):
        staging.rmdir()
    elif staging.exists():
        import shutil

        shutil.rmtree(staging)


def stage(root: Path, change: FolderChange) -> None:
    """Puts the new files aside, and keeps only their names in memory. Workers do this early."""
    if change.new is None or change.staged or change.conflicts:
        return
    # A name of its own, also for two clusters of one name.
    folder = f"{root}/{OVERLAYS}/{STAGING}/{os.getpid()}-{next(_NUMBERS)}"
    os.makedirs(folder)
    files = {**change.writes, LISTING: change.new.encode()}
    if change.exists:
        both = sorted({*change.new.files, *(change.old.files if change.old else ())})
        files[_INTERIM] = msgspec.structs.replace(change.new, files=both).encode()
    for inner in _folders(files)[1:]:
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
    change.staged, change.writes = folder, dict.fromkeys(change.writes, b"")


def _folders(names: Iterable[str]) -> list[str]:
    """The folders that hold these files, from the outermost, which is ""."""
    folders = {""}
    for name in names:
        while (name := name.rpartition("/")[0]) not in folders:
            folders.add(name)
    return sorted(folders)


def _move_in(change: FolderChange, source: Path, target: Path) -> None:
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
