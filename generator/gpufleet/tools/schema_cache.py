"""Upstream's CRDs as strict schemas, converted once and kept in the cache."""

import contextlib
import hashlib
import json
from functools import cache
from pathlib import Path

from gpufleet.tools import crd_schemas, documents
from gpufleet.tools.cache import cache_folder, store
from gpufleet.tools.documents import Json
from gpufleet.tools.downloads import UpstreamFile, fetch


@cache
def _converter_digest() -> str:
    """Changes with the code that converts, so that no gpufleet reads another's schemas."""
    sources = (crd_schemas.__file__, documents.__file__, __file__)
    return hashlib.sha256(b"".join(Path(file).read_bytes() for file in sources)).hexdigest()[:16]


def upstream_schemas(file: UpstreamFile) -> dict[str, Json]:
    """The schemas of the CRDs in a file, by `group/version/Kind`."""
    kept = cache_folder() / "schemas" / _converter_digest() / f"{file.sha256}.json"
    schemas: dict[str, Json] = {}
    with contextlib.suppress(OSError, ValueError):
        schemas = json.loads(kept.read_bytes())
    if not schemas:
        for crd in filter(crd_schemas.is_crd, documents.load_documents(fetch(file).read_bytes())):
            schemas |= crd_schemas.convert(crd)
        store(kept, json.dumps(schemas).encode())
    return schemas
