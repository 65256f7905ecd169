"""The JSON Schemas of the spec: a strict one for merged specs, and a lenient one for editors."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any

from msgspec import NODEFAULT, inspect

from gpufleet.findings import KeyPath
from gpufleet.spec.types import Spec

Schema = dict[str, Any]
_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_EXTENDS: Schema = {
    "description": "Files to inherit from, relative to this one.",
    "type": ["string", "array"],
    "items": {"type": "string"},
}


@cache
def strict_schema() -> Schema:
    """What a spec must satisfy once its parents are merged in and its scalars are typed."""
    return {"$schema": _DIALECT, "title": "gpufleet cluster", **_schema(inspect.type_info(Spec))}


def editor_schema() -> Schema:
    """What one file may hold before it is merged."""
    schema: Schema = _lenient(strict_schema()) | {"title": "gpufleet cluster, as written"}
    keys = schema["properties"]
    for holder in (
        schema,
        *(keys[name]["additionalProperties"] for name in ("pools", "workloads")),
    ):
        holder["properties"]["extends"] = _EXTENDS
    return schema


def types_of(schema: Schema) -> list[str]:
    kinds = schema.get("type", [])
    return [kinds] if isinstance(kinds, str) else kinds


def child(schema: Schema, step: str | int) -> Schema | None:
    """The schema of a key or list item, or None if there may be no such thing."""
    if isinstance(step, int):
        return schema.get("items")
    found: Schema | None = schema.get("properties", {}).get(step)
    return found or schema.get("additionalProperties") or None


def keys(schema: Schema | None = None, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Schema]]:
    """Every fixed key, parents first. `<name>` stands for a map's keys, `[]` for list items."""
    schema = strict_schema() if schema is None else schema
    for key, inner in schema.get("properties", {}).items():
        yield (*path, key), inner
        yield from keys(inner, (*path, key))
    if inner := schema.get("additionalProperties"):
        yield from keys(inner, (*path, "<name>"))
    if inner := schema.get("items"):
        yield from keys(inner, (*path, "[]"))


def _schema(info: inspect.Type) -> Schema:
    """Written out in place, and unions as one schema: with anyOf, errors blame the wrong key."""
    match info:
        case inspect.Metadata():
            return _schema(info.type) | (info.extra_json_schema or {})
        case inspect.StructType():
            return _object(info)
        case inspect.UnionType():
            return _union([_schema(t) for t in info.types if not isinstance(t, inspect.NoneType)])
        case inspect.LiteralType():
            return {"type": "string", "enum": list(info.values)}
        case inspect.BoolType():
            return {"type": "boolean"}
        case inspect.IntType():
            return _present(type="integer", minimum=info.ge, maximum=info.le)
        case inspect.StrType():
            return _present(type="string", pattern=info.pattern, maxLength=info.max_length)
        case inspect.ListType():
            items = _schema(info.item_type)
            return _present(
                type="array", items=items, minItems=info.min_length, maxItems=info.max_length
            )
        case inspect.DictType():
            names = _schema(info.key_type)
            return _present(
                type="object",
                propertyNames=names if "pattern" in names else None,
                additionalProperties=_schema(info.value_type) or None,
                minProperties=info.min_length,
            )
        case inspect.AnyType():
            return {}
    raise TypeError(f"no schema for {info}")


def _present(**keywords: Any) -> Schema:
    return {name: value for name, value in keywords.items() if value is not None}


def _union(options: list[Schema]) -> Schema:
    merged = {name: value for option in options for name, value in option.items()}
    kinds = [kind for option in options for kind in types_of(option)]
    merged["type"] = kinds[0] if len(kinds) == 1 else kinds
    if "enum" in merged and "boolean" in kinds:
        merged["enum"] = [False, True, *merged["enum"]]
    return merged


def _object(info: inspect.StructType) -> Schema:
    properties = {}
    for field in info.fields:
        properties[field.encode_name] = _schema(field.type)
        if field.default is not NODEFAULT and isinstance(field.default, str | int):
            properties[field.encode_name]["default"] = field.default
    schema = _present(
        type="object",
        properties=properties,
        required=[field.encode_name for field in info.fields if field.required] or None,
        additionalProperties=False,
    )
    if branches := list(_branches(schema)):
        schema["allOf"] = branches
    return schema


def _branches(schema: Schema) -> Iterator[Schema]:
    """An if/then for each value of a key, such as `platform`, that other keys depend on."""
    for key, deciding in schema["properties"].items():
        for value in deciding.get("enum", ()):
            if then := _conditions(schema, key, value):
                is_default = deciding.get("default") == value
                when = _present(
                    properties={key: {"const": value}}, required=None if is_default else [key]
                )
                yield {"if": when, "then": then}


def _conditions(schema: Schema, key: str, value: str) -> Schema:
    """What is refused and required below `schema` when `key` has `value`."""
    properties: dict[str, Any] = {}
    required = []
    for name, inner in schema.get("properties", {}).items():
        if value not in inner.get("x-only", {}).get(key, [value]):
            properties[name] = False
        elif below := _conditions(inner, key, value):
            properties[name] = below
        if value in inner.get("x-required", {}).get(key, ()):
            required.append(name)
    nested = {
        keyword: _conditions(schema[keyword], key, value) or None
        for keyword in ("additionalProperties", "items")
        if schema.get(keyword)
    }
    return _present(properties=properties or None, required=required or None, **nested)


def _lenient(schema: Schema) -> Schema:
    dropped = ("required", "allOf", "minProperties")
    loose = {name: value for name, value in schema.items() if name not in dropped}
    if "properties" in loose:
        loose["properties"] = {key: _lenient(inner) for key, inner in loose["properties"].items()}
    for keyword in ("additionalProperties", "items"):
        if loose.get(keyword):
            loose[keyword] = _lenient(loose[keyword])
    kinds = types_of(schema)
    if "string" in kinds:
        # An unquoted 4.20 or true is read as the text that was typed.
        kinds = [*kinds, "number", "boolean"]
    elif "integer" in kinds or "boolean" in kinds:
        kinds = [*kinds, "string"]
        loose["pattern"] = "^([0-9]+|[Tt]rue|TRUE|[Ff]alse|FALSE)$"
    if "enum" in loose:
        # Editors offer the examples; the pattern lets any letter case through.
        loose["examples"] = loose.pop("enum")
        words = [str(value) for value in loose["examples"]]
        either_case = ["".join(_either_case(letter) for letter in word) for word in words]
        loose["pattern"] = f"^({'|'.join(either_case)})$"
    if kinds:
        loose["type"] = list(dict.fromkeys([*kinds, "null"]))
    return loose


def _either_case(letter: str) -> str:
    return f"[{letter.upper()}{letter.lower()}]" if letter.isalpha() else letter
