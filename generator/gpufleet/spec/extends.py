"""Inheritance: merges a spec with the files that it extends, keeping every position."""

from collections.abc import Iterator
from functools import reduce

from gpufleet.findings import Finding, KeyPath, Place, Rule
from gpufleet.spec import limits
from gpufleet.spec.nodes import Entry, InvalidInput, Mapping, Node, Scalar, Sequence, size
from gpufleet.spec.reader import TOO_LARGE
from gpufleet.spec.repository import Repository

NOT_A_SPEC = Rule(
    "not-a-spec",
    "A spec, and each file that it extends, is one YAML document that holds one map.",
    "Write a spec here. Other files belong in a folder whose name starts with _.",
)
BAD_EXTENDS = Rule(
    "invalid-extends",
    "`extends` takes a path or a list of paths, and no file may come to extend itself.",
    "Write `extends: _site.yaml`, or a list of such paths.",
)

_EXTENDING_SECTIONS = ("pools", "workloads")
# Below these keys a null is data for someone else, and removes nothing here.
_FREE_FORM = {
    ("patches", "merge"),
    ("patches", "ops"),
    ("operators", "values"),
    ("workloads", "pod"),
}


def merged_spec(repository: Repository, file: str) -> tuple[Mapping, list[Finding]]:
    """The spec in `file` with all that it inherits."""
    merger = _Merger(repository)
    try:
        own = merger.read(file, Place(file))
        merged = merger.flatten(own, (file,), top=True)
    except InvalidInput as error:
        raise InvalidInput(*merger.findings, *error.findings) from None
    merged = _without_nulls(merged, ())
    if "name" not in own.entries:
        merged.entries.pop("name", None)
    return merged, merger.findings


class _Merger:
    def __init__(self, repository: Repository) -> None:
        self.findings: list[Finding] = []
        self._repository = repository
        self._files: dict[str, tuple[Mapping, int]] = {}
        self._nodes = 0

    def read(self, file: str, at: Place) -> Mapping:
        if file not in self._files:
            if len(self._files) > limits.EXTENDS_FILES:
                message = f"the spec extends more than {limits.EXTENDS_FILES} files"
                raise InvalidInput(TOO_LARGE.at(at, message))
            documents, findings = self._repository.documents(file, at)
            self.findings += findings
            mapping = _only_mapping(documents, file, may_be_empty=at.file != file)
            self._files[file] = (mapping, size(mapping))
        mapping, values = self._files[file]
        # Counted at each use: many pools that extend one large file multiply it as aliases do.
        self._nodes += values
        if self._nodes > limits.SPEC_NODES:
            message = f"the spec has more than {limits.SPEC_NODES:,} values, counting its parents"
            raise InvalidInput(TOO_LARGE.at(at, message))
        return mapping

    def flatten(self, mapping: Mapping, chain: tuple[str, ...], *, top: bool) -> Mapping:
        return reduce(_merge, self._layers(mapping, chain, set(), top=top))

    def _layers(
        self, mapping: Mapping, chain: tuple[str, ...], seen: set[str], *, top: bool
    ) -> Iterator[Mapping]:
        """Ancestors before their children, and a shared ancestor only the first time."""
        for written in _parents(mapping):
            file = self._repository.resolve(written.text, written.place)
            if file in chain:
                message = f"extends goes in a circle: {' -> '.join((*chain, file))}"
                raise InvalidInput(BAD_EXTENDS.at(written.place, message, "Remove one of these."))
            if len(chain) > limits.EXTENDS_DEPTH:
                message = f"extends goes more than {limits.EXTENDS_DEPTH} files deep"
                raise InvalidInput(TOO_LARGE.at(written.place, message, "Shorten the chain."))
            if file not in seen:
                seen.add(file)
                parent = self.read(file, written.place)
                yield from self._layers(parent, (*chain, file), seen, top=top)
        entries = {key: entry for key, entry in mapping.entries.items() if key != "extends"}
        for name in _EXTENDING_SECTIONS if top else ():
            if name in entries:
                key_place, section = entries[name]
                entries[name] = Entry(key_place, self._flatten_each(section, chain))
        yield Mapping(mapping.place, entries)

    def _flatten_each(self, section: Node, chain: tuple[str, ...]) -> Node:
        if not isinstance(section, Mapping):
            return section
        entries = dict(section.entries)
        for name, (key_place, part) in section.entries.items():
            if isinstance(part, Mapping) and "extends" in part.entries:
                entries[name] = Entry(key_place, self.flatten(part, chain, top=False))
        return Mapping(section.place, entries)


def _only_mapping(documents: list[Node], file: str, *, may_be_empty: bool) -> Mapping:
    if not documents:
        if may_be_empty:
            return Mapping(Place(file), {})
        raise InvalidInput(NOT_A_SPEC.at(Place(file), "the file is empty"))
    first = documents[0]
    if isinstance(first, Mapping) and "kind" in first.entries and "metadata" in first.entries:
        fix = "Move it to a folder whose name starts with _, and name it under `manifests`."
        raise InvalidInput(NOT_A_SPEC.at(first.place, "this is a Kubernetes object", fix))
    if len(documents) > 1:
        fix = "Give each cluster a file of its own."
        raise InvalidInput(NOT_A_SPEC.at(documents[1].place, "a second document starts here", fix))
    if not isinstance(first, Mapping):
        found = "a list" if isinstance(first, Sequence) else "plain text"
        raise InvalidInput(NOT_A_SPEC.at(first.place, f"the file holds {found}, not a map of keys"))
    return first


def _parents(mapping: Mapping) -> list[Scalar]:
    value = mapping.get("extends")
    if value is None or (isinstance(value, Scalar) and value.is_null):
        return []
    parents = []
    for item in value.items if isinstance(value, Sequence) else [value]:
        if not isinstance(item, Scalar) or not item.text:
            raise InvalidInput(BAD_EXTENDS.at(item.place, "extends needs the path of a file"))
        parents.append(item)
    return parents


def _merge(parent: Mapping, child: Mapping) -> Mapping:
    """Maps merge, and all else replaces. Nulls stay until the last layer is in."""
    entries = dict(parent.entries)
    for key, entry in child.entries.items():
        inherited, value = parent.get(key), entry.value
        if isinstance(inherited, Mapping):
            if isinstance(value, Mapping):
                entry = Entry(entry.key_place, _merge(inherited, value))
            elif isinstance(value, Scalar) and value.is_empty and not value.stray:
                continue
        entries[key] = entry
    return Mapping(child.place, entries)


def _without_nulls(mapping: Mapping, path: KeyPath) -> Mapping:
    entries = dict(mapping.entries)
    for key, (key_place, value) in mapping.entries.items():
        if isinstance(value, Mapping):
            if not (len(path) == 2 and (path[0], key) in _FREE_FORM):
                entries[key] = Entry(key_place, _without_nulls(value, (*path, key)))
        elif isinstance(value, Scalar) and value.is_null:
            del entries[key]
    return Mapping(mapping.place, entries)
