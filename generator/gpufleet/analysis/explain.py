"""Looks up what `gpufleet explain` tells of: rules and the spec's keys."""

import importlib
import json
import re
from typing import NamedTuple

from gpufleet.findings import KeyPath, Rule
from gpufleet.platforms.registry import all_rules
from gpufleet.spec.schema import Schema, child, keys, strict_schema, types_of, unless_words

_WILDCARDS = ("<name>", "[]")
_TYPES = {"string": "text", "integer": "a number", "boolean": "true or false", "array": "a list"}


def every_rule() -> dict[str, Rule]:
    """With those of the writer, which lies above the rules and so cannot be loaded by them."""
    importlib.import_module("gpufleet.rendering")
    return all_rules()


class Key(NamedTuple):
    path: KeyPath
    schema: Schema

    @property
    def name(self) -> str:
        return ".".join(map(str, self.path)).replace(".[]", "[]")

    def facts(self) -> dict[str, str]:
        """What it takes, where it applies and what lies below it."""
        schema = self.schema
        default = json.dumps(schema["default"]).strip('"') if "default" in schema else ""
        facts = {
            "Value": _value(schema),
            "Default": default,
            "Required": "yes" if self._is_required() else _required_where(schema),
            "Only": _where(schema.get("x-only", {})),
            "Keys": ", ".join(_inner_keys(schema)),
        }
        return {label: text for label, text in facts.items() if text}

    def _is_required(self) -> bool:
        parent = strict_schema()
        for step in self.path[:-1]:
            parent = child(parent, 0 if step == "[]" else step) or {}
        return self.path[-1] in parent.get("required", ())


def _value(schema: Schema) -> str:
    if "enum" in schema:
        return ", ".join(json.dumps(value).strip('"') for value in schema["enum"])
    if "maximum" in schema:
        return f"{schema['minimum']} to {schema['maximum']:,}"
    if schema.get("x-format") == "range-list":
        return f"a range list such as name[1-4,7], in which each entry is {schema['x-expects']}"
    if schema.get("x-format") == "index-list":
        return "an index list such as 0, 0-3,6 or all"
    words = " or ".join(_TYPES.get(kind, "a map") for kind in types_of(schema))
    return str(schema.get("x-expects", words))


def _where(conditions: dict[str, list[str]]) -> str:
    return " and ".join(f"with {key} {', '.join(values)}" for key, values in conditions.items())


def _required_where(schema: Schema) -> str:
    unless = unless_words(schema) if "x-unless" in schema else ""
    return ", ".join(filter(None, (_where(schema.get("x-required", {})), unless)))


def _inner_keys(schema: Schema) -> list[str]:
    inner = child(schema, "") or child(schema, 0)
    return list(schema.get("properties", ())) or (_inner_keys(inner) if inner else [])


def every_key() -> list[Key]:
    return [Key(path, schema) for path, schema in keys()]


def find_keys(written: str) -> list[Key]:
    """By a whole path or its end. A pool's or workload's name may stand in it, or be left out."""
    steps = [step for step in re.split(r"\.|\[[0-9]*\]", written.lower()) if step]
    found = [key for key in every_key() if steps and _ends_with(key.path, steps)]
    return sorted(found, key=lambda key: len(key.path))


def _ends_with(path: KeyPath, steps: list[str]) -> bool:
    if not steps or not path:
        return not steps
    if path[-1] in _WILDCARDS:
        is_named = path[-1] == "<name>" and len(steps) > 1 and _ends_with(path[:-1], steps[:-1])
        return is_named or _ends_with(path[:-1], steps)
    return str(path[-1]).lower() == steps[-1] and _ends_with(path[:-1], steps[:-1])
