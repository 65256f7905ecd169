"""Validates a merged spec against the strict schema, and words each error for its author."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import jsonschema_rs

from gpufleet.findings import (
    KeyPath,
    Rule,
    close_matches,
    did_you_mean,
    listing,
    suggest,
    type_words,
)
from gpufleet.kube.quantities import respell_bytes
from gpufleet.spec.reader import name_character
from gpufleet.spec.schema import Schema, child, keys, strict_schema, types_of

UNKNOWN_KEY = Rule(
    "unknown-key",
    "A misspelt or misplaced key would otherwise do nothing.",
    "Correct the key, or remove it.",
)
MISSING_KEY = Rule("missing-key", "A key that has no default is missing.", "Add the key.")
KEY_NOT_HERE = Rule(
    "key-not-supported",
    "The key belongs to another platform, workload type, fabric mode or sync engine.",
    "Remove the key. If a parent file sets it, set it to null here.",
)
INVALID_VALUE = Rule(
    "invalid-value",
    "The value has the wrong type or form, or lies outside its bounds.",
    "Correct the value.",
)

_BOUNDS = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {:,}",
    "minItems": "needs at least {} entry",
    "minProperties": "needs at least {} entry",
    "maxItems": "may have at most {} entries",
    "maxProperties": "may have at most {} entries",
    "maxLength": "may have at most {} characters",
}


_POOL, _WORKLOAD = ("pools", "<name>"), ("workloads", "<name>")
_IN_POD = "Put it under `pod`, which is merged into the pod's spec."
# Keys that people expect, for which no spelling of ours is the answer.
_ADVICE: dict[KeyPath, str] = {
    (*_POOL, "sharing", "devices"): "This cannot be done: the device plugin shares all of a node's "
    "GPUs alike. Remove the key, and put the nodes whose GPUs are shared in a pool of their own.",
    (*_POOL, "gpus"): 'Did you mean "gpusPerNode"?',
    (*_POOL, "nodeSelector"): 'Did you mean "selector"?',
    (*_POOL, "tolerations"): "List the nodes' taints in `tolerate`, or set some with `taints`.",
    (*_POOL, "instanceType"): 'Did you mean "machine"?',
    (*_POOL, "canary"): "Put it under the pool's `driver`.",
    (
        *_WORKLOAD,
        "priorityClassName",
    ): "Name a PriorityClass with `pod: {priorityClassName: <name>}`.",
    (*_WORKLOAD, "maxModelLen"): 'Did you mean "context"?',
    (*_WORKLOAD, "resources"): "Use `gpus`, `cpus` and `memory`.",
    (*_WORKLOAD, "imagePullSecrets"): 'Did you mean "pullSecrets"?',
    **{
        (*_WORKLOAD, key): _IN_POD
        for key in ("affinity", "nodeSelector", "tolerations", "hostNetwork")
    },
}


class Mistake(NamedTuple):
    """A finding whose place is still a path. `at_key` points at the key, not its value."""

    rule: Rule
    path: KeyPath
    message: str
    fix: str | None = None
    at_key: bool = False


@cache
def _validator() -> Any:
    # The linear-time engine: no value can make a pattern backtrack.
    options = jsonschema_rs.RegexOptions()
    return jsonschema_rs.Draft202012Validator(strict_schema(), pattern_options=options)


def dotted(path: KeyPath) -> str:
    """`pools.a.mig[0]`"""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in path)
    return "".join(steps).removeprefix(".") or "the spec"


def shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a map" if isinstance(value, dict) else "a list"
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 100 else f'{text[:100]}..."'


def odd_character(text: str) -> str:
    """Names a character that a word processor or web page put in, for the end of a message."""
    odd = next((letter for letter in text if not " " <= letter <= "~"), None)
    return f"; it holds {name_character(odd)}" if odd else ""


def schema_mistakes(data: dict[str, Any]) -> list[Mistake]:
    if _validator().is_valid(data):
        return []
    errors = _validator().iter_errors(data)
    mistakes = [mistake for error in errors for mistake in _word(error, data)]
    # A misspelt key is one mistake, not an unknown key and a missing one.
    hints = (m for m in mistakes if m.rule is UNKNOWN_KEY and (m.fix or "").startswith("Did you"))
    meant = {(*m.path[:-1], key) for m in hints for key in (m.fix or "").split('"')[1::2]}
    refused = {m.path for m in mistakes if m.rule is KEY_NOT_HERE}
    return [
        m
        for m in dict.fromkeys(mistakes)
        if not (m.rule is MISSING_KEY and m.path in meant)
        and not any(
            m.path[:n] in refused for n in range(len(m.path) + (m.rule is not KEY_NOT_HERE))
        )
    ]


def _word(error: Any, data: dict[str, Any]) -> Iterator[Mistake]:
    path, schema, deciding = _descend(data, error.instance_path)
    kind, detail, value = error.kind.name, error.kind.as_dict(), error.instance
    name = dotted(path)
    if kind == "additionalProperties":
        for key in detail["unexpected"]:
            message = f"{name} has no key {shown(key)}{odd_character(key)}"
            yield Mistake(
                UNKNOWN_KEY, (*path, key), message, _place_key(key, path, schema), at_key=True
            )
    elif kind == "required":
        key = detail["property"]
        wanted = schema["properties"][key]
        options = f" One of: {listing(wanted['enum'])}." if "enum" in wanted else ""
        fix = f"Add `{key}`. {wanted['description']}{options}"
        yield Mistake(MISSING_KEY, (*path, key), f"{name} needs `{key}`", fix)
    elif kind == "falseSchema":
        for key, allowed in schema["x-only"].items():
            if key in deciding and deciding[key] not in allowed:
                setting = f"{key} {deciding[key]}"
                message = f"{name} does nothing with {setting}; it is for {listing(allowed)}"
                yield Mistake(KEY_NOT_HERE, path, message, at_key=True)
    elif kind == "propertyNames":
        key = detail["error"].instance
        message, fix = _bad_text(key, schema["propertyNames"])
        yield Mistake(INVALID_VALUE, (*path, key), f"in {name}, {message}", fix, True)
    elif kind == "type":
        if own := schema.get("x-type-of", {}).get(str(deciding.get("type"))):
            schema = schema | {"type": own}
        yield Mistake(INVALID_VALUE, path, *_wrong_type(path, value, schema))
    elif kind == "enum" and isinstance(value, str):
        words = [json.dumps(option).strip('"') for option in schema["enum"]]
        message = f"{name} cannot be {shown(value)}{odd_character(value)}"
        yield Mistake(INVALID_VALUE, path, message, suggest(value, words))
    elif kind == "pattern":
        message, fix = _bad_text(value, schema)
        yield Mistake(INVALID_VALUE, path, f"{name}: {message}", fix)
    elif kind in _BOUNDS:
        bound = _BOUNDS[kind].format(schema[kind])
        found = value if isinstance(value, int | float) else len(value)
        own_fix = schema.get("x-fix") if kind == "minimum" else None
        fix = own_fix or f"Change it: it {bound}."
        yield Mistake(INVALID_VALUE, path, f"{name} {bound}, not {found}", fix)
    elif kind != "enum":
        yield Mistake(INVALID_VALUE, path, f"{name}: {error.message[:200]}")


def _descend(data: Any, steps: list[str | int]) -> tuple[KeyPath, Schema, dict[str, Any]]:
    """The path and schema of an error, and the enumerations (`platform`, `type`) above it."""
    schema, path, deciding = strict_schema(), [], {}
    for step in steps:
        for key, inner in schema.get("properties", {}).items():
            if "enum" in inner:
                deciding[key] = data.get(key, inner.get("default"))
        if isinstance(data, dict):
            # The validator reports a key of digits, such as `007`, as a number.
            numbers = (key for key in data if key.isascii() and key.isdigit())
            same = (key for key in numbers if int(key[:30]) == step)
            step = step if step in data else next(same, str(step))
        path.append(step)
        data, schema = data[step], child(schema, step) or {}
    return tuple(path), schema, deciding


def _place_key(key: str, path: KeyPath, schema: Schema) -> str:
    known = list(schema["properties"])
    if key == "extends":
        return "`extends` stands at the top level, in a pool or in a workload."
    if ":" in key:
        return "Put a space after the colon."
    here = _pattern(path)
    if advice := _ADVICE.get((*here, key)):
        return advice
    # Wrong indentation moves a key up or down. Anywhere else, its namesake is another setting.
    homes = [at[:-1] for at, _ in keys() if at[-1] == key]
    below = [home for home in homes if home[: len(here)] == here]
    above = [home for home in reversed(homes) if here[: len(home)] == home]
    close, near = close_matches(key, known), above + sorted(below, key=len)
    if close and (not near or close[0].lower().startswith(key.lower())):
        return did_you_mean(close)
    if near:
        where = dotted(near[0]) if near[0] else "the top level"
        return f"Check the indentation: `{key}` belongs under {where}."
    return f"Use one of: {listing(known, 40)}."


def _pattern(path: KeyPath) -> KeyPath:
    """The path as `keys` gives it, with `<name>` and `[]`."""
    schema, steps = strict_schema(), []
    for step in path:
        is_fixed = step in schema.get("properties", ())
        steps.append(step if is_fixed else "[]" if isinstance(step, int) else "<name>")
        schema = child(schema, step) or {}
    return tuple(steps)


def _bad_text(value: str, schema: Schema) -> tuple[str, str]:
    expects = schema.get("x-expects") or f"text that matches {schema['pattern']}"
    if len(value) > schema.get("maxLength", len(value)):
        longest = schema["maxLength"]
        return f"{shown(value)} has {len(value)} characters", f"Use at most {longest}."
    message = f"{shown(value)} is not valid{odd_character(value)}"
    if schema.get("x-format") == "bytes" and (meant := respell_bytes(value)):
        return message, f'Write "{meant}": sizes end in Ki, Mi, Gi or Ti (or k, M, G, T).'
    return message, f"Use {expects}."


def _wrong_type(path: KeyPath, value: Any, schema: Schema) -> tuple[str, str]:
    kinds = types_of(schema)
    wanted = type_words(kinds, "a map of keys")
    if value is None:
        return f"{dotted(path)} has no value", f"Give it {wanted}, or remove it."
    message = f"{dotted(path)} must be {wanted}, not {shown(value)}"
    if isinstance(value, str):
        message += odd_character(value)
    if kinds == ["array"] and isinstance(value, dict):
        return message, "Start each entry with `- `."
    if kinds == ["array"]:
        return message, "Put the entries in brackets, with commas between them: [a, b]."
    if "string" in kinds and isinstance(value, dict | list):
        return message, "If it is meant as text, quote it."
    if kinds == ["object"] and "properties" in schema:
        return message, f"Write a map with the keys {listing(schema['properties'])}."
    return message, f"Write {wanted}."
