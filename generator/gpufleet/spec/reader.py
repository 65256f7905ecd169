"""Bytes to YAML nodes, with a message that says how to mend whatever cannot be read."""

import codecs
import re
import unicodedata
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import yaml
from msgspec import Struct

from gpufleet.findings import Finding, Place, Rule
from gpufleet.spec import limits
from gpufleet.spec.nodes import Entry, InvalidInput, Mapping, Node, Scalar, Sequence, weight

SYNTAX = Rule(
    "yaml-syntax",
    "The file is not YAML in UTF-8 or UTF-16, or it uses a tag or a key that gpufleet cannot read.",
    "Mend the YAML at this place.",
)
DUPLICATE_KEY = Rule(
    "duplicate-key",
    "Most YAML readers let the second value win in silence.",
    "Keep one of the two.",
)
TOO_LARGE = Rule(
    "limit-exceeded",
    "A spec may come from anyone's pull request, so its size is bounded before it is expanded.",
    f"Make it smaller, or split it. Each {limits.CHARACTERS_PER_VALUE} characters of a text count "
    "as one more value.",
)

_Loader: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_STANDARD_TAGS = {
    f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "map", "seq")
}
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]")
_LOST_BY_KUSTOMIZE = re.compile("[\x7f-\x9f\ufffe\uffff]")
_ESCAPED_PAIR = re.compile(r"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")


def name_character(character: str) -> str:
    return f"U+{ord(character):04X} ({unicodedata.name(character, 'control character').lower()})"


def decode(data: bytes, file: str) -> str:
    """The text of a file in UTF-8, or in UTF-16 as PowerShell writes it."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif b"\0" in data[:2]:
        encoding = "utf-16-le" if data[0] else "utf-16-be"
    else:
        encoding, data = "utf-8", data.removeprefix(codecs.BOM_UTF8)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        place = _end_of(data[: error.start].decode(encoding, "replace"), file)
        message = f"byte 0x{data[error.start]:02x} is not {encoding.upper()}"
        raise InvalidInput(SYNTAX.at(place, message, "Save the file as UTF-8.")) from None
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if match := _FORBIDDEN.search(text):
        message = f"the file holds {name_character(match[0])}"
        fix = "Delete that character, and save the file as UTF-8."
        raise InvalidInput(SYNTAX.at(_end_of(text[: match.start()], file), message, fix))
    return text


def _end_of(text: str, file: str) -> Place:
    return Place(file, text.count("\n") + 1, len(text) - text.rfind("\n"))


def parse(
    text: str, file: str, *, max_nodes: int = limits.SPEC_NODES
) -> tuple[list[Node], list[Finding]]:
    """The documents that are not empty, and the mistakes that did not stop the reading."""
    if text.lstrip().startswith(("{", "[")):
        text = _ESCAPED_PAIR.sub(_join_surrogates, text)
    composer = _Composer(text, file, max_nodes)
    loader = _Loader(text)
    try:
        for event in iter(loader.get_event, None):
            composer.take(event)
    except yaml.MarkedYAMLError as error:
        raise InvalidInput(*composer.findings, _explain(error, text, file)) from None
    finally:
        loader.dispose()
    return composer.documents, composer.findings


def _join_surrogates(match: re.Match[str]) -> str:
    """JSON spells a character above U+FFFF as two escapes, which libyaml refuses."""
    if len(match[0]) == 2:
        return match[0]
    return bytes.fromhex(match[0].replace("\\u", "")).decode("utf-16-be")


def _too_deep(place: Place) -> Finding:
    return TOO_LARGE.at(
        place, f"the file nests more than {limits.NESTING} levels deep", "Flatten it."
    )


def unwritable(node: Node) -> Iterator[Finding]:
    """Text that kustomize would change or stop at. Such a character can come only by an escape."""
    if isinstance(node, Scalar):
        if not node.plain and (odd := _LOST_BY_KUSTOMIZE.search(node.text)):
            message = f"kustomize cannot carry {name_character(odd[0])}"
            yield SYNTAX.at(node.place, message, "Remove that escape.")
    elif isinstance(node, Sequence):
        for item in node.items:
            yield from unwritable(item)
    else:
        for key, (place, value) in node.entries.items():
            if len(key) > limits.KEY_LENGTH:
                yield TOO_LARGE.at(place, f"the key has over {limits.KEY_LENGTH} characters")
            elif not key.isprintable():
                yield from unwritable(Scalar(place, key, plain=False))
            yield from unwritable(value)


class _Open(Struct):
    """A map or list whose end has not come yet."""

    node: Mapping | Sequence
    anchor: str | None
    flow: bool
    nodes_before: int
    height: int = 1
    key: Scalar | None = None


class _Composer:
    """Builds nodes from events without recursion, so that depth and size can be bounded."""

    def __init__(self, text: str, file: str, max_nodes: int) -> None:
        self.documents: list[Node] = []
        self.findings: list[Finding] = []
        self._text = text
        self._file = file
        self._max_nodes = max_nodes
        self._nodes = 0
        self._open: list[_Open] = []
        # Each anchor's node, with its size and height once aliases are expanded.
        self._anchors: dict[str, tuple[Node, int, int]] = {}

    def take(self, event: Any) -> None:
        mark = event.start_mark
        # Spares a call in Python for every value.
        place = tuple.__new__(Place, (self._file, mark.line + 1, mark.column + 1))
        if isinstance(event, yaml.ScalarEvent):
            is_text = bool(event.style)
            if event.tag:
                self._check_tag(event, place)
                is_text = is_text or event.tag in ("!", "tag:yaml.org,2002:str")
            scalar = Scalar(place, event.value, not is_text)
            if len(scalar.text) > limits.TEXT_LENGTH:
                message = f"this text has over {limits.TEXT_LENGTH:,} characters"
                self._stop(TOO_LARGE.at(place, message, "Put it into an image or a volume."))
            self._nodes += (size := weight(scalar.text))
            if self._nodes > self._max_nodes:
                self._count(place, 0, 0)
            if event.anchor:
                self._anchors[event.anchor] = (scalar, size, 0)
            self._add(scalar, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            self._check_tag(event, place)
            is_map = isinstance(event, yaml.MappingStartEvent)
            node = Mapping(place, {}) if is_map else Sequence(place, [])
            self._count(place, 1, 1)
            self._open.append(_Open(node, event.anchor, bool(event.flow_style), self._nodes - 1))
        elif isinstance(event, yaml.CollectionEndEvent):
            done = self._open.pop()
            if isinstance(done.node, Mapping) and "<<" in done.node.entries:
                self._merge_in(done.node)
            if done.anchor:
                size = self._nodes - done.nodes_before
                self._anchors[done.anchor] = (done.node, size, done.height)
            self._add(done.node, done.height)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                message = f"*{event.anchor} names no anchor that ends before it"
                self._stop(SYNTAX.at(place, message, "Define the anchor first, or quote the text."))
            aliased, size, height = self._anchors[event.anchor or ""]
            self._count(place, size, height)
            self._add(aliased, height)

    def _stop(self, finding: Finding) -> None:
        raise InvalidInput(*self.findings, finding)

    def _check_tag(self, event: Any, place: Place) -> None:
        if event.tag and event.tag != "!" and event.tag not in _STANDARD_TAGS:
            message = f"the tag {event.tag} is not supported"
            fix = "Remove the tag. If the value starts with !, quote it."
            self.findings.append(SYNTAX.at(place, message, fix))

    def _count(self, place: Place, size: int, height: int) -> None:
        self._nodes += size
        if self._nodes > self._max_nodes:
            message = f"the file has more than {self._max_nodes:,} values, counting aliases"
            self._stop(TOO_LARGE.at(place, message))
        if len(self._open) + height > limits.NESTING:
            self._stop(_too_deep(place))

    def _add(self, node: Node, height: int) -> None:
        if not self._open:
            if not (isinstance(node, Scalar) and node.is_empty):
                self.documents.append(node)
            return
        parent = self._open[-1]
        if height >= parent.height:
            parent.height = height + 1
        if isinstance(parent.node, Sequence):
            parent.node.items.append(node)
        elif parent.key is not None:
            key, parent.key = parent.key, None
            if parent.flow and isinstance(node, Scalar) and node.is_empty:
                node = Scalar(key.place, "", stray=not self._has_colon(key, node))
            if first := parent.node.entries.get(key.text):
                message = f'"{key.text}" is already set on line {first.key_place.line}'
                self.findings.append(DUPLICATE_KEY.at(key.place, message))
            # The last one wins, as it does for the readers on a cluster.
            parent.node.entries[key.text] = Entry(key.place, node)
        elif isinstance(node, Scalar):
            parent.key = node
        else:
            message = "a map or list stands where a key should be, as in a {{ template }}"
            self._stop(SYNTAX.at(node.place, message, "Fill the template in, or quote the text."))

    @cached_property
    def _lines(self) -> list[str]:
        return self._text.split("\n")

    def _has_colon(self, key: Scalar, empty: Scalar) -> bool:
        """Tells `{a: }` from `{a}`. An empty value stands at the comma or brace that follows."""
        _, line, column = empty.place
        before = "".join(self._lines[line - 1 : line])[max(column - 80, 0) : column - 1]
        return before.rstrip().endswith(":") and not key.text.endswith(":")

    def _merge_in(self, mapping: Mapping) -> None:
        key_place, value = mapping.entries.pop("<<")
        inherited: dict[str, Entry] = {}
        for source in value.items if isinstance(value, Sequence) else [value]:
            if isinstance(source, Mapping):
                inherited |= {k: v for k, v in source.entries.items() if k not in inherited}
            else:
                fix = "Write <<: *anchor, where the anchor is on a map."
                self.findings.append(SYNTAX.at(key_place, "<< takes maps only", fix))
        mapping.entries = inherited | mapping.entries


# What a line that YAML refused looks like, what that means, and how to mend it.
_CAUSES = (
    (r"^ *\t", "the line is indented with a tab", "Indent with spaces."),
    (r"^(<{7}|={7}|>{7})", "a merge conflict is not resolved", "Resolve the conflict."),
    (r"^\s*```", "this is a Markdown fence", "Delete the ``` lines."),
    (r"\{\{", "the line holds a {{ template }}", "Fill the template in, or quote the text."),
    (
        r"[{\[][^\"']*[\w.-]\[[0-9]",
        "inside { } or [ ], a range's bracket starts a new list",
        'Quote the value: "dgx-[01-04]".',
    ),
    (r"^\s*[\w./-]+:[^\s/]", "a colon has no space after it", "Write `key: value`."),
    (r": [^\"'{\[#]*: ", "a value holds a colon and a space", "Quote the value."),
)


def _explain(error: yaml.MarkedYAMLError, text: str, file: str) -> Finding:
    lines = text.split("\n")
    marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
    if "nesting depth" in (error.problem or ""):
        # libyaml looks ahead, and so can reach its own limit before we reach ours.
        return _too_deep(Place(file, marks[0].line + 1, marks[0].column + 1))
    if marks and "expected ':'" in (error.problem or ""):
        marks.reverse()
    for mark in marks[:1]:
        line = lines[mark.line] if mark.line < len(lines) else ""
        place = Place(file, mark.line + 1, mark.column + 1)
        for pattern, message, fix in _CAUSES:
            if re.search(pattern, line[:1000]):
                return SYNTAX.at(place, f"not YAML: {message}", fix)
    for number, line in enumerate(lines[: marks[0].line + 1] if marks else [], 1):
        if line.lstrip().startswith(("//", "/*")):
            return SYNTAX.at(Place(file, number), "not YAML: comments start with #", "Use #.")
        if odd := re.match(r"[ \w:-]*?([^\S \t]|[\u200b\ufeff])", line[:1000]):
            message = f"not YAML: {name_character(odd[1])} stands where a space should"
            return SYNTAX.at(Place(file, number, odd.end()), message, "Type a plain space.")
    place = Place(file, marks[0].line + 1, marks[0].column + 1) if marks else Place(file)
    began = error.context_mark
    context = f" ({error.context} from line {began.line + 1})" if began else ""
    fix = "Check the indentation, quotes and brackets here and on the line before."
    return SYNTAX.at(place, f"not YAML: {error.problem}{context}", fix)
