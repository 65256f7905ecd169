"""The folder in which gpufleet keeps what it can fetch or compute again."""

import os
import uuid
from pathlib import Path

from gpufleet.findings import GpufleetError


def cache_folder() -> Path:
    if chosen := os.environ.get("GPUFLEET_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gpufleet")


def store(path: Path, content: bytes) -> None:
    """Writes by rename, so that concurrent runs see the whole file or none of it."""
    staged = path.with_name(f".{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            staged.write_bytes(content)
            staged.replace(path)
        finally:
            staged.unlink(missing_ok=True)
    except OSError as error:
        message = f"cannot write to the cache in {path.parent}: {error.strerror}"
        fix = "Set GPUFLEET_CACHE to a folder that you can write to."
        raise GpufleetError(message, fix) from error
