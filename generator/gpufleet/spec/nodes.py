"""YAML as it was typed: a tree that knows each value's text and position."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import Struct

from gpufleet.findings import Finding, KeyPath, Place
from gpufleet.spec import limits


class Scalar(Struct):
    place: Place
    text: str
    # Unquoted and untagged: only then can the text mean a number, a boolean or null.
    plain: bool = True
    # A key without a colon inside braces, as `b` in `{X: a,b}`.
    stray: bool = False

    @property
    def is_null(self) -> bool:
        return self.plain and self.text in ("null", "Null", "NULL", "~")

    @property
    def is_empty(self) -> bool:
        return self.plain and not self.text


class Sequence(Struct):
    place: Place
    items: list[Node]


class Entry(NamedTuple):
    key_place: Place
    value: Node


class Mapping(Struct):
    place: Place
    entries: dict[str, Entry]

    def get(self, key: str) -> Node | None:
        entry = self.entries.get(key)
        return entry.value if entry else None


Node = Scalar | Sequence | Mapping


class InvalidInput(Exception):
    """A file that cannot be read any further."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__(*findings)
        self.findings = list(findings)


_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")
_BASED = re.compile(r"0o[0-7]{1,20}|0x[0-9a-fA-F]{1,15}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+\.[0-9]*|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?")
_BOOLEANS = {
    spell(str(value)): value for value in (True, False) for spell in (str.lower, str.upper, str)
}


def typed(scalar: Scalar) -> Any:
    """A scalar's value under YAML 1.2. A number that JSON cannot carry exactly stays text."""
    text = scalar.text
    if not scalar.plain:
        return text
    if not text or scalar.is_null:
        return None
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _BASED.fullmatch(text):
        return int(text, 0)
    if _FLOAT.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return text


def to_data(node: Node) -> Any:
    """Plain dicts, lists and scalars, under YAML 1.2."""
    if isinstance(node, Scalar):
        return typed(node)
    if isinstance(node, Sequence):
        return [to_data(item) for item in node.items]
    return {key: to_data(entry.value) for key, entry in node.entries.items()}


def weight(text: str) -> int:
    return 1 + len(text) // limits.CHARACTERS_PER_VALUE


def size(node: Node) -> int:
    """The values in a node, with its keys, once aliases are expanded. Long text counts for more."""
    if isinstance(node, Scalar):
        return weight(node.text)
    if isinstance(node, Sequence):
        return 1 + sum(map(size, node.items))
    return 1 + sum([weight(key) + size(entry.value) for key, entry in node.entries.items()])


def trail(node: Node, path: KeyPath) -> Iterator[Entry]:
    """The entries along `path`, as far as they exist."""
    for step in path:
        if isinstance(node, Mapping) and step in node.entries:
            entry = node.entries[str(step)]
        elif isinstance(node, Sequence) and isinstance(step, int) and step < len(node.items):
            entry = Entry(node.items[step].place, node.items[step])
        else:
            return
        yield entry
        node = entry.value


def locate(node: Node, path: KeyPath, *, key: bool = False) -> Place:
    """Where the value at `path` was written, or else the nearest thing that holds it."""
    place = node.place
    for key_place, value in trail(node, path):
        at_value = isinstance(value, Scalar) and value.text and not key
        place = value.place if at_value else key_place
    return place
