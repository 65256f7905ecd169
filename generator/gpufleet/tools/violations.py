"""Puts a schema error into words, with a fix."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from jsonschema_rs import ValidationError, ValidationErrorKind

from gpufleet.findings import KeyPath, listing, suggest, type_words
from gpufleet.tools.documents import Json


class Violation(NamedTuple):
    path: KeyPath
    message: str
    fix: str

    @property
    def field(self) -> str:
        """The path as people write it: `spec.containers[0].image`."""
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)
        return "".join(steps).removeprefix(".")


def explain(error: ValidationError, root: Json, *, secret: bool) -> Iterator[Violation]:
    """With `secret`, no value is quoted, since the message may end up in a public log."""
    path = tuple(error.instance_path)
    *steps, keyword = error.schema_path
    # An error about a key holds the key's own error.
    if isinstance(error.kind, ValidationErrorKind.PropertyNames):
        error = error.kind.error
    value = error.instance
    found = "this value" if secret else _shown(value)
    # `schema_path` is the keyword's place after following references.
    schema: Any = root
    for step in steps:
        schema = schema[step if isinstance(schema, list) else str(step)]

    if keyword == "additionalProperties" and isinstance(value, dict):
        known = schema.get("properties", {})
        rest = f" The fields here are: {listing(known, 12)}." if known else ""
        for name in (name for name in value if name not in known):
            fix = suggest(str(name), known, f"Remove it.{rest}")
            yield Violation((*path, name), "unknown field", fix)
    elif keyword == "required" and isinstance(value, dict):
        for name in (name for name in schema["required"] if name not in value):
            yield Violation((*path, name), "this required field is missing", "Add it.")
    elif keyword == "type":
        types = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
        wanted = type_words(types, "a mapping")
        fix = f"Write {wanted}, or remove the field." if value is None else f"Write {wanted}."
        if "string" in types and isinstance(value, int | float):
            fix = "Put the value in quotes."
        yield Violation(path, f"{found} is not {wanted}", fix)
    elif keyword == "enum":
        choices = [str(choice) for choice in schema["enum"] if choice is not None]
        yield Violation(path, f"{found} is not allowed here", suggest(str(value), choices))
    elif keyword == "pattern":
        wanted = schema.get("title") or f"text that matches {schema['pattern']}"
        yield Violation(path, f"{found} has the wrong form", f"Write {wanted}.")
    else:
        message = error.message.replace(json.dumps(value, separators=(",", ":")), found, 1)
        limit = json.dumps(schema[keyword])[:200]
        yield Violation(path, message[:300], f"Make it satisfy {keyword}: {limit}.")


def _shown(value: object) -> str:
    if isinstance(value, dict | list):
        return "this mapping" if isinstance(value, dict) else "this list"
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 80 else f"{text[:77]}..."
