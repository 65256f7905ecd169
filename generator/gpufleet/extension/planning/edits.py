"""Compares nested data, and says in a few words how it differs."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from gpufleet.findings import listing
from gpufleet.kube.objects import dig_maps
from gpufleet.kube.sorting import in_natural_order
from gpufleet.spec import limits
from gpufleet.spec.nodes import InvalidInput, to_data
from gpufleet.spec.ranges import fold
from gpufleet.spec.reader import parse

T = TypeVar("T")
Path = tuple[str, ...]
_LONGEST_VALUE = 60


class Edit(NamedTuple):
    """One value that differs. None stands for one that is not set."""

    path: Path
    old: Any
    new: Any

    def under(self, *prefixes: str) -> bool:
        """Whether it lies at or below one of these dotted paths."""
        return any(self.path[: p.count(".") + 1] == tuple(p.split(".")) for p in prefixes)

    def __str__(self) -> str:
        name = ".".join(self.path)
        old, new = _shown(self.old), _shown(self.new)
        if self.new is None:
            return f"{name} no longer {old}" if old else f"{name} unset"
        if self.old is None:
            return f"{name} set to {new}" if new else f"{name} set"
        return f"{name} {old} to {new}" if old and new else f"{name} changes"


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return ""
    text = value if isinstance(value, str) else json.dumps(value)
    # A URL with an @ holds credentials, and a plan gets posted.
    return "" if len(text) > _LONGEST_VALUE or "\n" in text or "@" in text else text


def edits(old: Any, new: Any, path: Path = ()) -> Iterator[Edit]:
    """Lists are compared whole, unless their entries have the same names or are one map each."""
    if isinstance(old, list) and isinstance(new, list) and old != new:
        old, new = _as_maps(old, new)
    if (old is None or isinstance(old, dict)) and (new is None or isinstance(new, dict)):
        if not old and not new and (old is None) != (new is None):
            yield Edit(path, old, new)
        old, new = old or {}, new or {}
        for key in {**old, **new}:
            yield from edits(old.get(key), new.get(key), (*path, key))
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield Edit(path, old, new)


def _as_maps(old: list[Any], new: list[Any]) -> tuple[Any, Any]:
    if all(isinstance(entry, dict) for entry in old + new):
        names = [[str(entry.get("name")) for entry in side] for side in (old, new)]
        if names[0] == names[1] and len(set(names[0])) == len(old) and "None" not in names[0]:
            return dict(zip(names[0], old, strict=True)), dict(zip(names[1], new, strict=True))
        if len(old) == len(new) == 1:
            return old[0], new[0]
    return old, new


def in_words(found: Iterable[object], most: int = 3) -> str:
    return listing(dict.fromkeys(map(str, found)), most)


def folded(names: Iterable[str], most: int = 6) -> str:
    """`ib[0-7]`"""
    return listing(fold(in_natural_order(names)), most)


def look_up(edit: Edit, table: Mapping[str, T], otherwise: T) -> T:
    """The entry for the longest dotted path that the edit lies below."""
    matches = [prefix for prefix in table if edit.under(prefix)]
    return table[max(matches, key=len)] if matches else otherwise


def without_defaults(value: Any, defaults: Any = None) -> Any:
    """Drops what says nothing: a default or, where there is none, an empty, false or zero value."""
    if isinstance(value, dict):
        known = defaults if isinstance(defaults, dict) else {}
        kept = {key: without_defaults(item, known.get(key)) for key, item in value.items()}
        return {key: item for key, item in kept.items() if item is not None} or None
    if defaults is None or value in ("", []):
        return value or None
    return None if value == defaults else value


def variables(section: Any) -> dict[str, Any]:
    """A section's `env`, by name."""
    entries = dig_maps(section, "env")
    return {str(e.get("name")): e.get("valueFrom") or e.get("value") or '""' for e in entries}


def load(text: str, file: str) -> list[Any]:
    """Documents that anyone may have written: nesting and aliases are bounded."""
    documents, findings = parse(text, file, max_nodes=limits.SPEC_NODES + len(text) // 2)
    if findings:
        raise InvalidInput(*findings)
    return [to_data(document) for document in documents]


def embedded(text: Any) -> Any:
    """What a string of YAML or JSON means, so that spelling is no difference. Else the string."""
    if isinstance(text, str):
        with suppress(InvalidInput):
            # JSON may be indented with tabs, and YAML may not.
            is_json = text.lstrip().startswith("{")
            documents = load(text.replace("\t", " ") if is_json else text, "")
            if len(documents) == 1 and isinstance(documents[0], dict):
                return documents[0]
    return text


def settings(spec: dict[str, Any], defaults: Any = None) -> dict[str, Any]:
    """What a spec says beyond the defaults, with variables by name and images in one spelling."""
    return _respelled(without_defaults(spec, defaults) or {})


def _respelled(section: dict[str, Any]) -> dict[str, Any]:
    result = {k: _respelled(v) if isinstance(v, dict) else v for k, v in section.items()}
    if isinstance(section.get("env"), list):
        result["env"] = variables(section)
    if isinstance(image := result.get("image"), str):
        name, mark, version = image.rpartition("@" if "@" in image else ":")
        if "repository" in result:
            result["image"] = f"{result.pop('repository')}/{image}"
        elif mark and "/" not in version and "version" not in result:
            result |= {"image": name, "version": version}
    return result
