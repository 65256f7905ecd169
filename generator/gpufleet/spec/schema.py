"""The JSON Schemas of the spec: a strict one for merged specs, and a lenient one for editors.

`make generated` derives the strict one from `types/`. Doing so at each start would take longer
than rendering a cluster.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from gpufleet.findings import KeyPath

Schema = dict[str, Any]
_EXTENDS: Schema = {
    "description": "Files to inherit from, relative to this one.",
    "type": ["string", "array"],
    "items": {"type": "string"},
}


@cache
def strict_schema() -> Schema:
    """What a spec must satisfy once its parents are merged in and its scalars are typed."""
    data = (Path(__file__).parent / "data" / "cluster.schema.json").read_bytes()
    schema: Schema = msgspec.json.decode(data)
    return schema


def editor_schema() -> Schema:
    """What one file may hold before it is merged."""
    schema: Schema = _lenient(strict_schema()) | {"title": "gpufleet cluster, as written"}
    keys = schema["properties"]
    entries = [keys[name]["additionalProperties"] for name in ("pools", "workloads")]
    for holder in (schema, *entries):
        holder["properties"]["extends"] = _EXTENDS
    return schema


def types_of(schema: Schema) -> list[str]:
    kinds = schema.get("type", [])
    return [kinds] if isinstance(kinds, str) else kinds


def unless_words(schema: Schema) -> str:
    """What spares a key that is otherwise required."""
    given = (
        f"`{key}` is {' or '.join(values) or 'set'}" for key, values in schema["x-unless"].items()
    )
    return f"unless {' and '.join(given)}"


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
