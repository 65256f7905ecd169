"""The ids that Git would give files that are not committed yet."""

import hashlib
from collections.abc import Container, Mapping
from functools import lru_cache


# Most of a fleet's files and folders come many times.
@lru_cache(maxsize=256)
def _object_id(kind: bytes, content: bytes) -> bytes:
    return hashlib.sha1(
        b"%b %d\0%b" % (kind, len(content), content), usedforsecurity=False
    ).digest()


def tree_id(files: Mapping[str, bytes], executables: Container[str] = ()) -> str:
    """The id that Git gives a folder of just these files, unless it uses SHA-256."""
    # Git sorts a folder as if its name ended in a slash.
    entries: dict[str, list[tuple[str, bytes]]] = {"": []}
    for path, content in files.items():
        folder, _, name = path.rpartition("/")
        mode = b"100755" if path in executables else b"100644"
        entry = b"%b %b\0%b" % (mode, name.encode(), _object_id(b"blob", content))
        entries.setdefault(folder, []).append((name, entry))
    while True:
        path = max(entries, key=len)
        own = _object_id(b"tree", b"".join(entry for _, entry in sorted(entries.pop(path))))
        if not path:
            return own.hex()
        folder, _, name = path.rpartition("/")
        entries.setdefault(folder, []).append((f"{name}/", b"40000 %b\0%b" % (name.encode(), own)))
