"""The strict JSON Schema, from the spec's types: the package's copy and the published one."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from msgspec import NODEFAULT, inspect

from gpufleet.features import FEATURES
from gpufleet.spec.schema import Schema, types_of
from gpufleet.spec.types import Operators, Spec, Workload

DIALECT = "https://json-schema.org/draft/2020-12/schema"


def files() -> dict[str, str]:
    schema = {"$schema": DIALECT, "title": "gpufleet cluster", **_schema(inspect.type_info(Spec))}
    text = json.dumps(schema, indent=1) + "\n"
    folders = ("schemas", "generator/gpufleet/spec/data")
    return {f"{folder}/cluster.schema.json": text for folder in folders}


def _schema(info: inspect.Type) -> Schema:
    """Written out in place, and unions as one schema: with anyOf, errors blame the wrong key."""
    match info:
        case inspect.Metadata():
            return _schema(info.type) | (info.extra_json_schema or {})
        case inspect.StructType(cls=cls) if cls is Workload:
            return _with_branches(_workload(info))
        case inspect.StructType(cls=cls) if cls is Operators:
            return _schema(inspect.type_info(FEATURES.fields.operators))
        case inspect.StructType():
            return _with_branches(_object(info))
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
                maxProperties=info.max_length,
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
        has_default = field.default is not NODEFAULT and isinstance(field.default, str | int)
        if has_default and "x-unless" not in properties[field.encode_name]:
            properties[field.encode_name]["default"] = field.default
    spared = [
        _required_unless(name, inner["x-unless"])
        for name, inner in properties.items()
        if "x-unless" in inner and "x-required" not in inner
    ]
    return _present(
        type="object",
        properties=properties,
        required=[field.encode_name for field in info.fields if field.required] or None,
        additionalProperties=False,
        allOf=spared or None,
    )


def _required_unless(name: str, unless: dict[str, list[str]]) -> Schema:
    values = {key: {"enum": allowed} for key, allowed in unless.items() if allowed}
    when = _present(properties=values or None, required=list(unless))
    return {"if": when, "else": {"required": [name]}}


def _workload(shared: inspect.StructType) -> Schema:
    """The keys of all types in one map, in which each says for which types it is."""
    schema = _object(shared)
    keys, common = schema["properties"], set(schema["properties"])
    keys["type"] = {"type": "string", "enum": sorted(FEATURES.workload_types), **keys["type"]}
    for name, each in sorted(FEATURES.workload_types.items()):
        own = _object(inspect.type_info(each.fields))["properties"]
        for key in (key for key in own if key not in common):
            only = keys.setdefault(key, own[key]).get("x-only", {})
            if keys[key] | {"x-only": None} != own[key] | {"x-only": None}:
                keys[key] = _either(key, keys[key], name, own[key])
            keys[key]["x-only"] = only | {"type": [*only.get("type", ()), name]}
    keys["ignore"] = keys.pop("ignore")
    return schema


def _either(key: str, known: Schema, name: str, other: Schema) -> Schema:
    """A key that is a map for some types of workload, and text for another."""
    if set(types_of(known)) & set(types_of(other)):
        raise TypeError(f"two types of workload mean different things by `{key}`")
    shapes = dict.fromkeys(known["x-only"]["type"], known["type"]) | {name: other["type"]}
    description = f"{known['description']} {other['description']}"
    return _union([known, other]) | {"description": description, "x-type-of": shapes}


def _with_branches(schema: Schema) -> Schema:
    return schema | _present(allOf=[*schema.get("allOf", ()), *_branches(schema)] or None)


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
    required, spared = [], []
    for name, inner in schema.get("properties", {}).items():
        if value not in inner.get("x-only", {}).get(key, [value]):
            properties[name] = False
        elif key == "type" and "x-type-of" in inner:
            properties[name] = {"type": inner["x-type-of"][value]}
        elif below := _conditions(inner, key, value):
            properties[name] = below
        if value in inner.get("x-required", {}).get(key, ()):
            if "x-unless" in inner:
                spared.append(_required_unless(name, inner["x-unless"]))
            else:
                required.append(name)
    nested = {
        keyword: _conditions(schema[keyword], key, value) or None
        for keyword in ("additionalProperties", "items")
        if schema.get(keyword)
    }
    return _present(
        properties=properties or None, required=required or None, allOf=spared or None, **nested
    )
