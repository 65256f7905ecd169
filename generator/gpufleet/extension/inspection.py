"""For rules about built objects: which to look at, what they name, and whom to blame."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from gpufleet.extension.rules import Outcome, Problem
from gpufleet.findings import KeyPath, Rule
from gpufleet.kube.objects import Object, dig, dig_map, dig_maps, pod_templates


def edited(outcome: Outcome, *kinds: str) -> list[Object]:
    """What gpufleet builds unaided is held to these rules by its tests instead."""
    return [obj for obj in outcome.edited if obj["kind"] in kinds] if outcome.edited else []


def is_changed(outcome: Outcome, obj: Object) -> bool:
    """Whether it is carried or patched, so that the spec's keys do not tell what it holds."""
    origin = outcome.built.origin(obj)
    return bool(origin.place or origin.patches)


def edited_pods(outcome: Outcome) -> Iterator[tuple[Object, dict[str, Any]]]:
    return ((obj, template) for obj in outcome.edited for template, _ in pod_templates(obj))


def namespace_of(obj: Object) -> str:
    return str(obj["metadata"].get("namespace", ""))


def is_on(value: Any, *path: str, default: bool = False) -> bool:
    found = dig(value, *path)
    return default if found is None else found is True


def variables(holder: Any) -> dict[str, Any]:
    """The `env` list of a container or an operand, by name."""
    return {str(entry.get("name")): entry.get("value") for entry in dig_maps(holder, "env")}


def texts(value: Any) -> list[str]:
    """The entries of what should be a list of text."""
    return [str(item) for item in value] if isinstance(value, list) else []


def blame(
    outcome: Outcome, obj: Object, word: str, message: str, fix: str | None = None
) -> Problem:
    """A problem at what put it into the object. `word` is part of a key or value at fault."""
    origin = outcome.built.origin(obj)
    culprits = [edit for edit in origin.edits if any(word in term for term in edit.terms)]
    if origin.place and not culprits:
        return Problem(origin.path, message, fix, origin.place)
    if not culprits and (written := _free_text(outcome, origin.path, word)):
        return Problem(written, message, fix)
    if edits := culprits or origin.edits:
        by = edits[-1].by
        return Problem(by, message, fix, about=origin.path if by[0] == "patches" else ())
    return Problem(origin.path, message, fix)


def at_key(outcome: Outcome, problem: Problem, key: str) -> Problem:
    """The problem at a key below its place, if the spec has that key."""
    path = (*problem.path, key)
    return problem._replace(path=path) if outcome.cluster.source.has(*path) else problem


def _free_text(outcome: Outcome, path: KeyPath, word: str) -> KeyPath | None:
    """The entry of a workload's `env`, `annotations`, `args` or the like that holds the word."""
    keys = dig_map(outcome.cluster.source.data, *map(str, path)) if len(path) == 2 else {}
    for key, value in keys.items() if path[:1] == ("workloads",) else ():
        if isinstance(value, dict | list) and key not in ("pod", "ignore", "volumes"):
            for step, entry in value.items() if isinstance(value, dict) else enumerate(value):
                if word == step or (isinstance(entry, str) and word in entry):
                    return (*path, key, step)
    return None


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
