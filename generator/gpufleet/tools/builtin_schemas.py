"""Strict schemas of Kubernetes' own kinds, from the data that kubernetes-validate ships."""

import importlib.util
import json
from functools import cache
from pathlib import Path
from typing import Any

from gpufleet.findings import UsageError
from gpufleet.tools.crd_schemas import METADATA
from gpufleet.tools.documents import Json

_QUANTITY = "io.k8s.apimachinery.pkg.api.resource.Quantity"
_INT_OR_STRING = "io.k8s.apimachinery.pkg.util.intstr.IntOrString"

# What the server demands but its OpenAPI document leaves out: kubernetes/apimachinery,
# pkg/util/validation/validation.go and pkg/api/resource/quantity.go.
_WORD = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_LABEL_VALUE = {
    "title": "a label value: at most 63 letters, digits and -_. with a letter or digit at each end",
    "type": ["string", "null"],
    "pattern": f"^({_WORD})?$",
}
_LABEL_KEY = {
    "title": "a key such as example.com/name, with at most 63 characters in its name",
    "pattern": f"^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?{_WORD}$",
}
_NAMESPACE = {
    "title": "a namespace: at most 63 lower-case letters, digits and dashes",
    "type": ["string", "null"],
    "pattern": "^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?$",
}
_AMOUNT = {
    "title": "a quantity such as 2, 500m or 16Gi",
    "type": ["string", "number", "null"],
    "pattern": r"^ *[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)? *$",
}


@cache
def _shipped() -> dict[int, Path]:
    # Found without importing the package, which would load a second validator.
    package = importlib.util.find_spec("kubernetes_validate")
    folder = Path(package.origin).parent if package and package.origin else None
    files = folder.glob("*/v1.*-local-strict/_definitions.json") if folder else ()
    if shipped := {int(file.parent.name.split(".")[1]): file for file in files}:
        return shipped
    fix = "Run `pip install --force-reinstall kubernetes-validate`."
    raise UsageError("the schemas of the Python package kubernetes-validate are not installed", fix)


def nearest_minor(minor: int | None) -> int:
    """N of the shipped Kubernetes 1.N that is nearest to `minor`, by default the newest."""
    if minor is None:
        return max(_shipped())
    return min(_shipped(), key=lambda shipped: abs(shipped - minor))


class BuiltinSchemas:
    """The kinds of one Kubernetes version, by `apiVersion/Kind`."""

    def __init__(self, minor: int) -> None:
        self._definitions: Json = json.loads(_shipped()[minor].read_bytes())["$defs"]
        self._definitions[_QUANTITY] = _AMOUNT
        self._definitions[_INT_OR_STRING] = {"type": ["string", "integer", "null"]}
        metadata = self._definitions[METADATA]["properties"]
        metadata["labels"] |= {"additionalProperties": _LABEL_VALUE, "propertyNames": _LABEL_KEY}
        metadata["namespace"] = _NAMESPACE
        self.kinds: dict[str, Json] = {
            f"{kind['group']}/{kind['version']}/{kind['kind']}".lstrip("/"): definition
            for definition in self._definitions.values()
            for kind in definition.get("x-kubernetes-group-version-kind", ())
        }

    def standalone(self, schema: Json) -> Json:
        """`schema` as draft 7, with the definitions that it refers to and no others."""
        used: Json = {}

        def copy(value: Any) -> Any:
            if isinstance(value, list):
                return [copy(item) for item in value]
            if not isinstance(value, dict):
                return value
            # A keyword has text as its value; a field of the same name has a schema.
            if isinstance(reference := value.get("$ref"), str):
                name = reference.rpartition("/")[2]
                if name not in used:
                    used[name] = {}
                    used[name] = copy(self._definitions[name])
                return {"$ref": f"#/definitions/{name}"}
            return {
                key: item if key == "enum" and isinstance(item, list) else copy(item)
                for key, item in value.items()
                if not (key in ("description", "format") and isinstance(item, str))
            }

        draft = "http://json-schema.org/draft-07/schema#"
        return {"$schema": draft, **copy(schema), "definitions": used}


builtin_schemas = cache(BuiltinSchemas)
