"""The reference of the spec's keys, from the strict schema."""

from __future__ import annotations

import json

from gpufleet.findings import KeyPath
from gpufleet.markdown import table
from gpufleet.spec.schema import Schema, child, strict_schema, types_of, unless_words

INTRODUCTION = """\
# Spec reference

Generated from `schemas/cluster.schema.json` by `make generated`. [Spec files](files.md) explains
inheritance, scalars and range lists. `gpufleet explain KEY` prints the same for one key.

"Only" says where a key applies. Anywhere else it is an error, never ignored.
"""
_WORDS = {"string": "text", "integer": "number", "boolean": "true, false", "array": "list"}


def files() -> dict[str, str]:
    sections = list(_sections(strict_schema(), (), {}))
    return {"docs/reference/spec.md": "\n".join([INTRODUCTION, *sections])}


def _name(path: KeyPath) -> str:
    return ".".join(map(str, path)).replace(".[]", "[]")


def _holder(schema: Schema, path: KeyPath) -> tuple[Schema, KeyPath] | None:
    """The map with fixed keys that a key holds, directly or in its entries."""
    if "properties" in schema:
        return schema, path
    for step, label in (("", "<name>"), (0, "[]")):
        if inner := child(schema, step):
            return _holder(inner, (*path, label))
    return None


def _sections(schema: Schema, path: KeyPath, seen: dict[str, KeyPath]) -> list[str]:
    rows, below = [], []
    for key, inner in schema["properties"].items():
        value = _value(inner)
        if holder := _holder(inner, (*path, key)):
            # Two keys of one shape share a section.
            first = seen.setdefault(json.dumps(holder[0]["properties"]), holder[1])
            anchor = "".join(c for c in _name(first).lower() if c.isalnum() or c in "-_")
            value = f"[{value}](#{anchor})"
            below += _sections(*holder, seen) if first == holder[1] else []
        rows.append([f"`{key}`", value, _only(inner), _meaning(key, inner, schema)])
    heading = f"`{_name(path)}`" if path else "Top level"
    return [f"## {heading}\n\n{table(['Key', 'Value', 'Only', 'Meaning'], rows)}\n", *below]


def _value(schema: Schema) -> str:
    if "enum" in schema:
        return ", ".join(f"`{json.dumps(value).strip(chr(34))}`" for value in schema["enum"])
    if schema.get("x-format") in ("range-list", "index-list", "bytes"):
        return str(schema["x-format"]).replace("-", " ").replace("bytes", "size")
    if "maximum" in schema:
        return f"{schema['minimum']} to {schema['maximum']:,}"
    return " or ".join(_WORDS.get(kind, "map") for kind in types_of(schema))


def _where(conditions: dict[str, list[str]]) -> str:
    return "; ".join(
        ("" if key == "platform" else f"{key} ") + ", ".join(values)
        for key, values in conditions.items()
    )


def _only(schema: Schema) -> str:
    return _where(schema.get("x-only", {}))


def _meaning(key: str, schema: Schema, parent: Schema) -> str:
    sentences = [schema["description"]]
    required = schema.get("x-required")
    if "x-unless" in schema:
        where = f" for {_where(required)}," if required else ""
        sentences.append(f"Required{where} {unless_words(schema)}.")
    elif key in parent.get("required", ()) or (required and required == schema.get("x-only")):
        sentences.insert(0, "**Required.**")
    elif required:
        sentences.append(f"Required for {_where(required)}.")
    if "default" in schema and schema["default"] is not False:
        sentences.append(f"Default: `{json.dumps(schema['default']).strip(chr(34))}`.")
    return " ".join(sentences)
