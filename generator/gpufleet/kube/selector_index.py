"""Finds the few of many selectors that may take a node, without trying each."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Generic, TypeVar

from gpufleet.kube.selectors import Match, Selector, match

T = TypeVar("T")


class SelectorIndex(Generic[T]):
    """Files each term under the rarest of its `In` requirements, which a node must meet."""

    def __init__(self, entries: Iterable[tuple[T, Selector]]) -> None:
        self._entries = list(entries)
        self._unfiled: set[int] = set()
        self._filed: dict[str, dict[str, set[int]]] = {}
        terms = [(n, term) for n, (_, selector) in enumerate(self._entries) for term in selector]
        uses = Counter(test for _, term in terms for test in term)
        for number, term in terms:
            if tests := [test for test in term if test.operator == "In" and test.values]:
                key, _, values = min(tests, key=uses.__getitem__)
                for value in values:
                    self._filed.setdefault(key, {}).setdefault(value, set()).add(number)
            else:
                self._unfiled.add(number)

    def matching(
        self, labels: Mapping[str, str], known: Container[str] | None
    ) -> Iterator[tuple[T, Match]]:
        """In their first order. `known` is as for `match`."""
        numbers = set(self._unfiled)
        for key, by_value in self._filed.items():
            if key in labels:
                numbers.update(by_value.get(labels[key], ()))
            elif known is not None and key not in known:
                numbers.update(*by_value.values())
        for item, selector in map(self._entries.__getitem__, sorted(numbers)):
            if found := match(selector, labels, known):
                yield item, found
