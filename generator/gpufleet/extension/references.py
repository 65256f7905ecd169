"""How a feature tells the check for dangling references what its objects provide and name."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from gpufleet.extension.rules import Outcome
from gpufleet.findings import Rule
from gpufleet.kube.objects import Object


class Name(NamedTuple):
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}".replace(" /", " ", 1)


class Reference(NamedTuple):
    holder: Object
    name: Name
    # What to report if nothing provides it. None where someone else may: see NOT_IN_TREE.
    rule: Rule | None = None
    # Default: the nearest name of its kind.
    fix: str | None = None


# Features add to these two. The names that an object provides besides its own:
PROVIDES: list[Callable[[Object], Iterable[Name]]] = []
# What objects name. The function is also given every name that the tree provides.
REFERENCES: list[Callable[[Outcome, set[Name]], Iterable[Reference]]] = []
