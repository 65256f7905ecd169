"""Nodes to data: the schema says whether `4.20` or `no` is text, a number or a boolean."""

import re
from typing import Any

from gpufleet.findings import KeyPath
from gpufleet.spec.nodes import Mapping, Node, Scalar, Sequence, to_data, typed
from gpufleet.spec.schema import Schema, child, types_of

_WHOLE = re.compile(r"[-+]?[0-9]{1,18}(?:\.0*)?")


def as_wanted(node: Node, schema: Schema | None) -> Any:
    """The node's data. What does not fit is left for the validator to refuse."""
    if not schema:
        return to_data(node)
    if isinstance(node, Mapping):
        return {key: as_wanted(e.value, child(schema, key)) for key, e in node.entries.items()}
    if isinstance(node, Sequence):
        return [as_wanted(item, schema.get("items")) for item in node.items]
    return _scalar(node, schema)


def _scalar(node: Scalar, schema: Schema) -> Any:
    kinds = types_of(schema)
    if kinds == ["string"] and len(node.text) > len("null") and "enum" not in schema:
        return node.text
    if node.is_empty and kinds == ["object"]:
        return {}
    if node.is_empty or node.is_null:
        return None
    folded = node.text.lower()
    if "boolean" in kinds and folded in ("true", "false"):
        return folded == "true"
    if "integer" in kinds and _WHOLE.fullmatch(node.text):
        return int(node.text.partition(".")[0])
    if "string" not in kinds:
        return typed(node)
    spellings = (value for value in schema.get("enum", ()) if str(value).lower() == folded)
    return next(spellings, node.text)


def stray_keys(node: Node, path: KeyPath = ()) -> list[KeyPath]:
    """Keys inside braces that have no value: usually the rest of a value that holds a comma."""
    if isinstance(node, Scalar):
        return [path] if node.stray else []
    children: list[tuple[str | int, Node]] = (
        list(enumerate(node.items))
        if isinstance(node, Sequence)
        else [(key, entry.value) for key, entry in node.entries.items()]
    )
    return [found for step, inner in children for found in stray_keys(inner, (*path, step))]
