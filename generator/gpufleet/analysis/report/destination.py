"""Writes the page to a file, without destroying anything but an earlier report."""

import os
import shutil
from pathlib import Path

from gpufleet.analysis.report.page import MARK
from gpufleet.findings import UsageError
from gpufleet.spec.repository import CLUSTERS, SPEC_SUFFIXES

_OTHER_NAME = "Name another file, such as fleet.html."


def check_destination(path: Path, root: Path) -> None:
    real = Path(os.path.realpath(path))
    if real.is_relative_to((root / CLUSTERS).resolve()) and real.suffix.lower() in SPEC_SUFFIXES:
        raise UsageError(f"{path} is the place of a spec", _OTHER_NAME)
    if path.is_dir():
        raise UsageError(f"{path} is a folder", f"Name a file, such as {path / 'fleet.html'}.")
    if not path.exists():
        return
    if not path.is_file():
        raise UsageError(f"{path} is not a plain file", "For standard output, use `-o -`.")
    with path.open("rb") as file:
        start = file.read(256)
    if start and not (start.startswith(b"<!doctype html>") and MARK.encode() in start):
        fix = f"{_OTHER_NAME} To replace this one, delete it first."
        raise UsageError(f"{path} exists and is not a gpufleet report", fix)


def write_page(path: Path, page: bytes) -> None:
    """All or nothing: a failed write leaves the earlier report as it was."""
    real = Path(os.path.realpath(path))
    staged = real.with_name(f".gpufleet-report-{os.urandom(4).hex()}")
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
        try:
            staged.write_bytes(page)
            if real.exists():
                shutil.copymode(real, staged)
            staged.replace(real)
        finally:
            staged.unlink(missing_ok=True)
    except OSError as error:
        reason = "a file is in the way" if isinstance(error, FileExistsError) else error.strerror
        raise UsageError(f"cannot write {path}: {reason}", "Choose another place.") from None
