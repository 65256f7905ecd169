"""Text to values, each with its line. JSON has a path of its own, as dumps are large."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from gpufleet.dumps.mistakes import cut_short, refuse_template, stop
from gpufleet.findings import Finding, GpufleetError, Place
from gpufleet.spec import limits, reader
from gpufleet.spec.nodes import InvalidInput, Mapping, Node, Sequence, typed

_SPACE = re.compile(r"[ \t\n]*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
# kubectl and Helm read YAML 1.1, in which these are booleans and 0644 is octal.
_BOOLEANS = {
    spell(word): value
    for value, words in ((True, "y yes on"), (False, "n no off"))
    for word in words.split()
    for spell in (str.lower, str.upper, str.title)
}
_OCTAL = re.compile(r"0[0-7]{1,20}")


class Document(NamedTuple):
    value: Any
    place: Place
    # The line of each of its `items`, or of each element if it is a list itself.
    item_lines: list[int]


def parse_documents(text: str, file: str, repeated: list[Finding]) -> list[Document]:
    """`repeated` gets each key that stands twice, which Helm and the operands let pass."""
    if re.match(r"\s*(?:\{\s*[\"}]|\[)", text):
        try:
            return list(_JsonReader(text, file).documents())
        except json.JSONDecodeError as error:
            if "\n" not in text[error.pos :].rstrip() and not text.rstrip().endswith(("}", "]")):
                raise cut_short(file, text) from None
            if error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated"):
                raise cut_short(file, text) from None
        except RecursionError:
            raise _too_deep(Place(file)) from None
        except ValueError:
            pass  # The YAML reader takes more than JSON does, and explains what it refuses.
    return _yaml_documents(text, file, repeated)


def refusal(finding: Finding) -> GpufleetError:
    return stop(Place(finding.file, finding.line), finding.message, finding.fix)


def _yaml_documents(text: str, file: str, repeated: list[Finding]) -> list[Document]:
    try:
        # Without aliases, a value takes several characters.
        nodes, findings = reader.parse(text, file, max_nodes=limits.SPEC_NODES + len(text) // 4)
    except InvalidInput as error:
        last = error.findings[-1]
        if last.rule == reader.SYNTAX.id:
            refuse_template(text, file, last.line)
            if last.line > text.rstrip().count("\n") and re.match(r"apiVersion: v1\nitems:", text):
                raise cut_short(file, text) from None
        raise refusal(last) from None
    for finding in findings:
        if finding.rule != reader.DUPLICATE_KEY.id or _starts_another_object(finding):
            raise refusal(finding)
        repeated.append(finding)
    return [Document(_as_kubernetes_reads(node), node.place, _item_lines(node)) for node in nodes]


def _starts_another_object(finding: Finding) -> bool:
    """Files that were joined without `---` would lose all but their last object."""
    return finding.message.startswith(('"apiVersion"', '"kind"', '"items"', '"metadata"'))


def _item_lines(node: Node) -> list[int]:
    items = node.get("items") if isinstance(node, Mapping) else node
    return [item.place.line for item in items.items] if isinstance(items, Sequence) else []


def _as_kubernetes_reads(node: Node) -> Any:
    if isinstance(node, Mapping):
        return {key: _as_kubernetes_reads(entry.value) for key, entry in node.entries.items()}
    if isinstance(node, Sequence):
        return [_as_kubernetes_reads(item) for item in node.items]
    if node.plain and node.text in _BOOLEANS:
        return _BOOLEANS[node.text]
    return int(node.text, 8) if node.plain and _OCTAL.fullmatch(node.text) else typed(node)


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


def _too_deep(place: Place) -> GpufleetError:
    return stop(place, f"the file nests more than {limits.NESTING} levels deep", "Flatten it.")


class _JsonReader:
    """Walks the outermost object and its `items` itself, to learn where each item starts."""

    def __init__(self, text: str, file: str) -> None:
        self._text = text
        self._file = file
        self._decoder = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)
        self._at = self._counted = 0
        self._line = 1

    def documents(self) -> Iterator[Document]:
        while first := self._peek():
            place, lines = self._place(), list[int]()
            value = self._object(lines) if first == "{" else self._list(lines)
            yield Document(value, place, lines)

    def _object(self, lines: list[int]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for _ in self._members("{", "}"):
            self._take('"')
            self._at -= 1
            key = self._value()
            self._take(":")
            if key in found:
                raise ValueError(key)
            is_items = key == "items" and self._peek() == "["
            found[key] = self._list(lines) if is_items else self._value()
        return found

    def _list(self, lines: list[int]) -> list[Any]:
        items = []
        for _ in self._members("[", "]"):
            lines.append(self._place().line)
            items.append(self._value())
        return items

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self._peek() != closing:
            yield
            while self._peek() == ",":
                self._at += 1
                yield
        self._take(closing)

    def _value(self) -> Any:
        place = self._place()
        value, self._at = self._decoder.raw_decode(self._text, self._at)
        if _SURROGATE.search(self._text, self._counted, self._at):
            # Half of a surrogate pair is no character, and raises a ValueError here.
            json.dumps(value, ensure_ascii=False).encode()
        if limits.is_too_deep(value):
            raise _too_deep(place)
        return value

    def _peek(self) -> str:
        space = _SPACE.match(self._text, self._at)
        self._at = space.end() if space else self._at
        return self._text[self._at : self._at + 1]

    def _take(self, character: str) -> None:
        if self._peek() != character:
            raise json.JSONDecodeError(f"Expecting {character}", self._text, self._at)
        self._at += 1

    def _place(self) -> Place:
        self._peek()
        self._line += self._text.count("\n", self._counted, self._at)
        self._counted = self._at
        return Place(self._file, self._line)
