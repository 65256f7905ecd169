"""Finds the files that gpufleet wrote on another branch, and that a merge left off the list.

Whoever takes one side of a conflict in a file list still gets the files that the other side added.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from gpufleet.findings import GpufleetError
from gpufleet.output.tree import LISTING, parse_listing

if TYPE_CHECKING:
    from gpufleet.tools.git import Commit


def written_elsewhere(folder: Path, listed: set[str]) -> list[str]:
    """The unlisted files that are, byte for byte, as some commit has them on its list."""
    strays = _plain_files(str(folder), "") - listed - {LISTING}
    if not strays:
        return []
    # Imported late, since few runs come this far.
    from gpufleet.tools import git

    found: set[str] = set()
    try:
        for commit in git.commits_that_changed(folder, sorted(strays)):
            if LISTING in commit.files:
                found.update(_listed_in(commit, folder, strays - found))
    except GpufleetError:
        pass  # Without a history that can be read, every such file is the user's.
    return sorted(found)


def _listed_in(commit: "Commit", folder: Path, names: set[str]) -> list[str]:
    listing = parse_listing(commit.read([LISTING])[LISTING], LISTING)
    blobs = {name: commit.files[name] for name in names & set(listing.files) & set(commit.files)}
    return [
        name
        for name, blob in blobs.items()
        # Git may have converted the line ends.
        if (folder / name).stat().st_size <= 2 * blob.size
        and blob.holds((folder / name).read_bytes().replace(b"\r\n", b"\n"))
    ]


def _plain_files(top: str, prefix: str) -> set[str]:
    found = set()
    with os.scandir(f"{top}/{prefix}") as entries:
        for entry in entries:
            # No file of ours lies deeper.
            if entry.is_dir(follow_symlinks=False) and prefix.count("/") < 8:
                found |= _plain_files(top, f"{prefix}{entry.name}/")
            elif entry.is_file(follow_symlinks=False):
                found.add(prefix + entry.name)
    return found
