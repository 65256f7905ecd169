"""Fetches upstream's files into the cache, from GitHub or from a mirror, and verifies them."""

import hashlib
import os
import time
import uuid
from pathlib import Path

import msgspec

from gpufleet.findings import GpufleetError, UsageError

_GITHUB = "https://raw.githubusercontent.com"
_TIMEOUT_SECONDS = 30
# Before the second and the third try.
PAUSE_SECONDS = (0.5, 2.0)
# Far above the largest pinned file. What is cut off here fails its checksum.
_MOST_BYTES = 16 * 2**20


class UpstreamFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A file at `<owner>/<repo>/<ref>/<path>`, with the `group/Kind` of each CRD in it."""

    path: str
    sha256: str
    kinds: tuple[str, ...] = ()


class Unavailable(UsageError):
    """A file could not be fetched, which says nothing about the user's manifests."""


def _in_cache(file: UpstreamFile) -> Path:
    return cache_folder() / "upstream" / file.sha256 / Path(file.path).name


def is_cached(file: UpstreamFile) -> bool:
    copy = _in_cache(file)
    return copy.is_file() and hashlib.sha256(copy.read_bytes()).hexdigest() == file.sha256


def fetch(file: UpstreamFile) -> Path:
    """The verified copy of a file in the cache. One that is missing or damaged is fetched."""
    copy = _in_cache(file)
    if is_cached(file):
        return copy
    source = f"{(os.environ.get('GPUFLEET_MIRROR') or _GITHUB).rstrip('/')}/{file.path}"
    content = _read(source)
    if (found := hashlib.sha256(content).hexdigest()) != file.sha256:
        raise GpufleetError(
            f"{_without_login(source)} has the SHA-256 checksum {found}, not {file.sha256}",
            "Put upstream's file there unchanged, line ends included, "
            "or set GPUFLEET_MIRROR to a mirror that has it.",
        )
    store(copy, content)
    return copy


def _read(source: str) -> bytes:
    import http.client
    import urllib.error

    try:
        if "://" not in source:
            return Path(source).expanduser().read_bytes()
        if source != _without_login(source):
            raise ValueError("a user name or password in the URL is not supported")
        for pause in PAUSE_SECONDS:
            try:
                return _download(source)
            except (OSError, http.client.HTTPException) as error:
                if _is_final(error):
                    raise
                time.sleep(pause)
        return _download(source)
    except (OSError, ValueError, http.client.HTTPException) as error:
        if isinstance(error, urllib.error.HTTPError):
            error.close()
        reason = getattr(error, "strerror", None) or getattr(error, "reason", error)
        raise Unavailable(
            f"cannot fetch {_without_login(source)}: {reason}",
            "Set GPUFLEET_MIRROR to a folder or URL that holds the files which "
            "`gpufleet schemas list` prints, or unset it to download them from GitHub.",
        ) from error


def _download(url: str) -> bytes:
    import http.client
    import urllib.request

    with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
        content = bytes(response.read(_MOST_BYTES))
        # A read of so many bytes does not complain when the connection breaks.
        if getattr(response, "length", 0) and len(content) < _MOST_BYTES:
            raise http.client.IncompleteRead(content, response.length)
        return content


def _is_final(error: Exception) -> bool:
    """A file that is missing or forbidden stays so."""
    import urllib.error

    if isinstance(error, urllib.error.HTTPError):
        error.close()
        return error.code < 500 and error.code not in (408, 429)
    return isinstance(getattr(error, "reason", error), FileNotFoundError)


def _without_login(source: str) -> str:
    """A URL that is fit for a CI log."""
    scheme, separator, rest = source.partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}{separator}{host.rpartition('@')[2]}{slash}{path}"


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
