"""What each cluster's folder was rendered from, so that `--base` can tell that nothing reaches it.

Each record vouches for itself. One that is stale, edited or badly merged matches nothing, and its
cluster is checked. So the file never makes overlays/ stale.
"""

import hashlib
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

from gpufleet.output.tree import LISTING, OVERLAYS, Tree
from gpufleet.tools.git_ids import tree_id

RECORDS = f"{OVERLAYS}/.gpufleet-inputs"
_MOST_BYTES = 64 << 20


class Record(msgspec.Struct, frozen=True, array_like=True):
    name: str
    digest: str
    # The folder of its bases below overlays/, if it has one.
    base: str | None
    # Every file that was read for it, starting with its spec.
    inputs: list[str]


@cache
def code_digest() -> str:
    """Of gpufleet's own code and data, since its version number does not tell one from another."""
    package, digest = os.path.dirname(os.path.dirname(__file__)), hashlib.sha256()
    for folder, folders, names in os.walk(package):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        for name in sorted(name for name in names if not name.endswith(".pyc")):
            with open(f"{folder}/{name}", "rb", buffering=0) as file:
                content = file.read()
            content = content.replace(b"\r\n", b"\n") if b"\r" in content else content
            digest.update(b"%b %d\0%b" % (os.fsencode(name), len(content), content))
    return digest.hexdigest()


def digest_of(name: str, inputs: Mapping[str, str], folder_id: str, base_id: str) -> str:
    """`inputs` has each file's digest. The ids are Git's, of the two folders."""
    parts = [code_digest(), name, folder_id, base_id, *inputs, *inputs.values()]
    return hashlib.sha256(os.fsencode("\0".join(parts))).hexdigest()[:32]


def folder_id(tree: Tree) -> str:
    return tree_id({**tree.files, LISTING: tree.listing().encode()}, tree.executables)


def parse_records(data: bytes) -> list[Record]:
    decoder, found = msgspec.json.Decoder(Record), []
    for line in filter(None, data.splitlines()):
        with suppress(msgspec.DecodeError, ValueError, RecursionError):
            found.append(decoder.decode(line))
    return [record for record in found if record.inputs]


def written_records(root: Path) -> list[Record]:
    path = root / RECORDS
    is_plain = path.is_file() and not path.is_symlink() and path.stat().st_size <= _MOST_BYTES
    return parse_records(path.read_bytes()) if is_plain else []


def encode_records(records: Iterable[Record]) -> bytes:
    """With a blank line after each, so that Git merges the edits of two clusters."""
    # A file's name can hold bytes that are not UTF-8. Such a cluster is always checked.
    usable = (each for each in records if "".join(each.inputs).isprintable())
    ordered = sorted(usable, key=lambda record: record.name)
    return b"\n".join(msgspec.json.encode(record) + b"\n" for record in ordered)
