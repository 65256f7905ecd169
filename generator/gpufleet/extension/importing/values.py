"""Reads single values out of a site's objects, which can have any shape."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from typing import Any, TypeVar

from gpufleet.kube.objects import dig, dig_map, dig_maps, text
from gpufleet.spec.ranges import fold

_T = TypeVar("_T")
Data = dict[str, Any]


def texts(value: Any, *path: str) -> list[str]:
    found = dig(value, *path)
    return [text(item) for item in found if text(item)] if isinstance(found, list) else []


def text_map(value: Any, *path: str) -> dict[str, str]:
    return {key: text(item) for key, item in dig_map(value, *path).items()}


def number(value: Any, *path: str) -> int:
    """A whole number that is not negative, or else 0."""
    found = text(value, *path)
    return int(found) if re.fullmatch(r"[0-9]{1,9}", found) else 0


def flag(value: Any, *path: str, default: bool = False) -> bool:
    return {"true": True, "false": False}.get(text(value, *path).lower(), default)


def environment(holder: Any) -> dict[str, str]:
    """The variables with a plain value in a container's `env`."""
    return {text(e, "name"): text(e, "value") for e in dig_maps(holder, "env") if "value" in e}


def commonest(values: Iterable[_T]) -> _T | None:
    counted = Counter(value for value in values if value).most_common(1)
    return counted[0][0] if counted else None


def range_list(names: Iterable[str]) -> str | list[str]:
    terms = fold(names)
    return terms[0] if len(terms) == 1 else terms


def new_name(wanted: str, taken: Container[str]) -> str:
    """A DNS label like `wanted` that is not taken."""
    stem = re.sub(r"[^a-z0-9]+", "-", wanted.lower())[:56].strip("-") or "unnamed"
    name, count = stem, 1
    while name in taken:
        count += 1
        name = f"{stem}-{count}"
    return name


def leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each value that is not a map, with the keys that lead to it."""
    if not (isinstance(value, dict) and value):
        yield path, value
        return
    for key, inner in value.items():
        yield from leaves(inner, (*path, key))


def take(data: Data, *path: str) -> Any:
    """Removes the value at `path`, and the maps that this leaves empty."""
    if len(path) == 1:
        return data.pop(path[0], None)
    inner = dig_map(data, path[0])
    if path[1] not in inner:
        return None
    value = take(inner, *path[1:])
    if not inner:
        del data[path[0]]
    return value
