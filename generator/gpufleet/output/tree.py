"""A rendered folder, and the file list that says which of its files are gpufleet's."""

import json
import os
import re
from collections.abc import Container
from pathlib import Path

import msgspec
from msgspec import Struct

from gpufleet.findings import GpufleetError

OVERLAYS = "overlays"
BASES = "_base"
HUB = "_hub"
LISTING = ".gpufleet.json"
FORMAT = 1
_STRAYS = re.compile(r"/(?:\.{0,2}|\.git)/|[\\\0]")


class Listing(msgspec.Struct, frozen=True):
    format: int
    # What `validate` and partial renders need to know without reading the spec.
    about: dict[str, str]
    files: list[str]
    executable: list[str] = []

    def encode(self) -> bytes:
        # json's own indenting is written in Python, and slow.
        return (
            msgspec.json.format(json.dumps(msgspec.structs.asdict(self)).encode(), indent=1) + b"\n"
        )


class Tree(Struct, frozen=True):
    """The files of one cluster, of one platform and stack's bases, or of the hub."""

    # Below overlays/.
    folder: str
    files: dict[str, bytes]
    about: dict[str, str] = {}
    executables: frozenset[str] = frozenset()

    def listing(self) -> Listing:
        return Listing(FORMAT, self.about, sorted(self.files), sorted(self.executables))


def base_folder(about: dict[str, str]) -> str | None:
    return f"{BASES}/{about['platform']}-{about['stack']}" if "stack" in about else None


def parse_listing(data: bytes, where: str) -> Listing:
    mend = "Restore it from Git; after a merge conflict, take either side and render again."
    try:
        listing = msgspec.json.decode(data, type=Listing)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise GpufleetError(f"{where} is not a file list: {error}", mend) from None
    if listing.format > FORMAT:
        message = f"{where} has format {listing.format}, from a newer gpufleet"
        raise GpufleetError(message, "Upgrade gpufleet.")
    for name in listing.files if _STRAYS.search(f"/{'/'.join(listing.files)}/") else ():
        if _STRAYS.search(f"/{name}/"):
            raise GpufleetError(f'{where} lists "{name}", which is not in its folder', mend)
    if "stack" in listing.about and "platform" not in listing.about:
        raise GpufleetError(f"{where} names a stack but no platform", mend)
    return listing


def read_listing(folder: Path | str) -> Listing | None:
    """The folder's file list, or None if gpufleet did not write the folder."""
    path = os.path.join(folder, LISTING)
    if os.path.islink(path) or not os.path.isfile(path):
        return None
    with open(path, "rb", buffering=0) as file:
        return parse_listing(file.read(), path)


def written_folders(overlays: Path, skip: Container[str] = ()) -> dict[str, Listing]:
    """Every folder that has a file list, by its path below overlays/."""
    found = {}
    for prefix in ("", f"{BASES}/"):
        parent = overlays / prefix
        if parent.is_dir() and not parent.is_symlink() and not overlays.is_symlink():
            for entry in sorted(os.scandir(parent), key=lambda entry: entry.name):
                is_folder = entry.is_dir(follow_symlinks=False) and entry.name[0] != "."
                name = prefix + entry.name
                if is_folder and name not in skip and (listing := read_listing(entry.path)):
                    found[name] = listing
    return found
