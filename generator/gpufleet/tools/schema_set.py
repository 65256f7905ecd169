"""The strict schemas that hold on one cluster. Upstream's are converted once, and cached."""

import contextlib
import hashlib
import json
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

import jsonschema_rs

from gpufleet.findings import nearest
from gpufleet.tools import crd_schemas, documents
from gpufleet.tools.builtin_schemas import builtin_schemas, nearest_minor
from gpufleet.tools.documents import Json
from gpufleet.tools.downloads import UpstreamFile, cache_folder, fetch, store
from gpufleet.tools.violations import Violation, explain


def kind_of(manifest: Json) -> str:
    """`apiVersion/Kind`, the name by which schemas are found."""
    return f"{manifest.get('apiVersion', '')}/{manifest.get('kind', '')}"


def _split(name: str) -> tuple[str, str, str]:
    """Group, version and kind."""
    api_version, _, kind = name.rpartition("/")
    group, _, version = api_version.rpartition("/")
    return group, version, kind


class SchemaSet:
    """Built-in kinds, upstream's CRDs, and the user's own, which win over upstream's.

    An upstream file is fetched only when an object of its kind is met.
    """

    def __init__(
        self, minor: int | None, files: Iterable[UpstreamFile], own: Mapping[str, Json]
    ) -> None:
        self.minor = nearest_minor(minor)
        self._builtin = builtin_schemas(self.minor)
        self._files = {kind: file for file in files for kind in file.kinds}
        self._own = own
        self._own_kinds = {_split(name)[::2] for name in own}
        self._schemas: dict[str, Json | None] = {}
        self._validators: dict[str, jsonschema_rs.Draft7Validator] = {}

    def schema(self, name: str) -> Json | None:
        if name not in self._schemas:
            found = self._source(name).get(name)
            self._schemas[name] = None if found is None else self._builtin.standalone(found)
        return self._schemas[name]

    def violations(self, manifest: Json) -> list[Violation]:
        """What is wrong with an object, judged in this process."""
        name = kind_of(manifest)
        if (schema := self.schema(name)) is None:
            return [self._unknown_kind(name)]
        if name not in self._validators:
            try:
                self._validators[name] = jsonschema_rs.Draft7Validator(schema)
            except ValueError as error:
                reason = str(error).splitlines()[0]
                return [Violation((), f"its CRD is not a valid schema: {reason}", "Mend the CRD.")]
        errors = self._validators[name].iter_errors(manifest)
        secret = name == "v1/Secret"
        found = (item for error in errors for item in explain(error, schema, secret=secret))
        return list(dict.fromkeys(found))

    def _source(self, name: str) -> Mapping[str, Json]:
        group, _, kind = _split(name)
        if (group, kind) in self._own_kinds:
            return self._own
        if file := self._files.get(f"{group}/{kind}"):
            return upstream_schemas(file)
        return self._builtin.kinds

    def _unknown_kind(self, name: str) -> Violation:
        group, _, kind = _split(name)
        api_version = name.rpartition("/")[0]
        known = [*self._source(name), *self._own]
        versions = sorted({other.rpartition("/")[0] for other in known if _split(other)[2] == kind})
        siblings = [_split(other)[2] for other in known if _split(other)[0] == group]
        siblings += [other.partition("/")[2] for other in self._files if _split(other)[1] == group]
        fix = "Give its CRD with `--crd FILE_OR_DIR`, or add the CRD to the cluster's `manifests`."
        if versions and kind in siblings:
            fix = f"Use apiVersion {' or '.join(versions)}."
        elif versions:
            fix = f"Did you mean apiVersion {' or '.join(versions)}? If not: {fix}"
        elif close := nearest(kind, siblings):
            fix = f'Did you mean "{close}"? If not: {fix}'
        message = f'there is no schema for "{kind}" in "{api_version}" on Kubernetes 1.{self.minor}'
        return Violation((), message, fix)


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
