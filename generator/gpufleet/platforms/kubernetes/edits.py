"""What an edit changed in an object, so that a finding can point at the edit that caused it."""

from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from gpufleet.extension.built import Edit
from gpufleet.findings import KeyPath
from gpufleet.kube.objects import Object


def edit_between(old: Object, new: Object, by: KeyPath) -> Edit:
    return Edit(by, frozenset(_changed_terms(old, new)))


def _changed_terms(old: Any, new: Any) -> Iterator[str]:
    """None stands for what is absent."""
    if old == new:
        return
    yield from (str(side) for side in (old, new) if not isinstance(side, dict | list | None))
    was, now = (side if isinstance(side, dict) else {} for side in (old, new))
    for key in was.keys() | now.keys():
        if was.get(key) != now.get(key):
            yield key
            yield from _changed_terms(was.get(key), now.get(key))
    before, after = (side if isinstance(side, list) else [] for side in (old, new))
    for gone, added in zip_longest(_without(before, after), _without(after, before)):
        # A container or a variable is known by its name, as a map's entry is by its key.
        yield from (str(e["name"]) for e in (gone, added) if isinstance(e, dict) and "name" in e)
        yield from _changed_terms(gone, added)


def _without(entries: list[Any], others: list[Any]) -> list[Any]:
    """Each of `others` cancels one equal entry, so that a repeated entry counts as a change."""
    left = Counter(map(repr, others))
    kept = []
    for entry in entries:
        left[text := repr(entry)] -= 1
        if left[text] < 0:
            kept.append(entry)
    return kept
