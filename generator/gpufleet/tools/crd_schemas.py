"""Turns a CustomResourceDefinition into JSON Schemas (draft 7) that refuse unknown fields.

Follows kubernetes/apiextensions-apiserver, pkg/apiserver/schema/{pruning,defaulting}: a field
that the server would prune is one that strict validation refuses.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from gpufleet.findings import UsageError
from gpufleet.tools.documents import Json, load_documents

METADATA = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"

_MINIMUMS = {"minimum", "minItems", "minLength", "minProperties"}
_MAXIMUMS = {"maximum", "maxItems", "maxLength", "maxProperties"}
# `format` is left out: validators disagree with each other and with Kubernetes about it.
_KEPT = {"enum", "multipleOf", "pattern", "required", "type", *_MINIMUMS, *_MAXIMUMS}
_RESOURCE_FIELDS = {
    "apiVersion": {"type": "string"},
    "kind": {"type": "string"},
    "metadata": {"$ref": f"#/definitions/{METADATA}"},
}
_FIX = "Give what `kubectl get crd NAME -o yaml` prints, or the CRD file that its operator ships."


def is_crd(document: object) -> bool:
    return (
        isinstance(document, dict)
        and document.get("kind") == "CustomResourceDefinition"
        and document.get("apiVersion") == "apiextensions.k8s.io/v1"
    )


def convert(crd: Json) -> dict[str, Json]:
    """A schema for each served version, by `group/version/Kind`. Raises ValueError on a bad CRD."""
    try:
        spec = crd["spec"]
        schemas = {
            f"{spec['group']}/{version['name']}/{spec['names']['kind']}": _convert(
                version["schema"]["openAPIV3Schema"] | {"x-kubernetes-embedded-resource": True}
            )
            for version in spec["versions"]
            if version["served"]
        }
    except KeyError as error:
        raise ValueError(f"it lacks the field {error}") from None
    except (TypeError, AttributeError):
        raise ValueError("one of its fields has the wrong type") from None
    for name in schemas:
        if not re.fullmatch(r"[a-z0-9][a-z0-9.-]*/[a-z0-9-]+/[A-Za-z0-9-]+", name):
            raise ValueError(f'"{name}" is not a valid group, version and kind')
    return schemas


def _without_case_flag(pattern: str) -> str:
    """Go's `(?i)`, which JSON Schema's expressions lack, with both cases spelled out."""

    def both(found: re.Match[str]) -> str:
        if found[0].startswith("["):
            letters = re.sub(r"\\.|([a-zA-Z](?:-[a-zA-Z])?)|.", r"\1", found[0])
            return re.sub(r"^\[\^?", lambda start: start[0] + letters.swapcase(), found[0])
        return f"[{found[0]}{found[0].swapcase()}]" if found[0].isalpha() else found[0]

    before, _, after = pattern.partition("(?i)")
    return before + re.sub(r"\\.|\[(?:\\.|[^]])*\]|[a-zA-Z]", both, after)


def _convert(source: Json, *, close: bool = True, preserve: bool = False) -> Json:
    # Go reads a null keyword as an absent one, and the Route CRD has `anyOf: null`.
    source = {key: value for key, value in source.items() if value is not None}
    schema = {key: value for key, value in source.items() if key in _KEPT}
    if isinstance(schema.get("pattern"), str):
        schema["pattern"] = _without_case_flag(schema["pattern"])
    preserve = preserve or source.get("x-kubernetes-preserve-unknown-fields", False)
    _convert_fields(source, schema, close=close)
    if close and not preserve and source.get("type") == "object":
        schema.setdefault("additionalProperties", False)
    if "items" in source:
        schema["items"] = _convert(source["items"], close=close, preserve=preserve)
    if source.get("x-kubernetes-list-type") == "set":
        schema["uniqueItems"] = True

    # These name only the fields that they constrain, so they must stay open.
    for key in ("allOf", "anyOf", "oneOf"):
        if key in source:
            schema[key] = [_convert(branch, close=False) for branch in source[key]]
    if "not" in source:
        schema["not"] = _convert(source["not"], close=False)

    for bound in ("minimum", "maximum"):
        if source.get(exclusive := f"exclusive{bound.title()}") and bound in schema:
            schema[exclusive] = schema.pop(bound)
    types = [schema["type"]] if "type" in schema else []
    if source.get("x-kubernetes-int-or-string"):
        types = ["integer", "string"]
        if schema.get("anyOf") == [{"type": [name]} for name in types]:
            del schema["anyOf"]
    if types:
        schema["type"] = [*types, "null"] if source.get("nullable") else types
    return schema


def _convert_fields(source: Json, schema: Json, *, close: bool) -> None:
    fields = source.get("properties") or {}
    if fields:
        schema["properties"] = {name: _convert(item, close=close) for name, item in fields.items()}
    if source.get("x-kubernetes-embedded-resource"):
        own = schema.get("properties", {})
        schema["properties"] = own | _RESOURCE_FIELDS
        # A CRD may narrow the name, as those of singletons do.
        if name := own.get("metadata", {}).get("properties", {}).get("name"):
            both = [_RESOURCE_FIELDS["metadata"], {"properties": {"name": name}}]
            schema["properties"]["metadata"] = {"allOf": both}
    if (others := source.get("additionalProperties")) is not None:
        is_flag = isinstance(others, bool)
        schema["additionalProperties"] = others if is_flag else _convert(others, close=close)
    if "required" in schema:
        # The server fills in defaults before it validates.
        schema["required"] = [
            name for name in schema["required"] if "default" not in fields.get(name, {})
        ]


def read_crds(paths: Iterable[Path]) -> dict[str, Json]:
    """The schemas of every CRD in these files and folders. Other objects are passed over."""
    schemas: dict[str, Json] = {}
    for path in paths:
        found: dict[str, Json] = {}
        for file in _files(path):
            for crd in filter(is_crd, _objects(file)):
                try:
                    found |= convert(crd)
                except ValueError as error:
                    raise UsageError(f"{file}: a CRD cannot be used: {error}", _FIX) from None
        if not found:
            raise UsageError(f"{path} holds no CRD of apiextensions.k8s.io/v1", _FIX)
        schemas |= found
    return schemas


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    suffixes = (".yaml", ".yml", ".json")
    return sorted(f for f in path.rglob("*") if f.suffix.lower() in suffixes and f.is_file())


def _objects(file: Path) -> list[Any]:
    try:
        documents = load_documents(file.read_bytes())
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{file}:{mark.line + 1}:{mark.column + 1}" if mark else file
        reason = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise UsageError(f"{where}: this is not valid YAML: {reason}", _FIX) from None
    objects = []
    for document in documents:
        items = document.get("items") if isinstance(document, dict) else None
        objects += items if isinstance(items, list) else [document]
    return objects
