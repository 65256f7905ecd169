"""What gpufleet reports: findings about users' files, and errors that stop a command."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from msgspec import Struct

Severity = Literal["error", "warning"]

# The keys and list indexes that lead to a value in a merged spec.
KeyPath = tuple[str | int, ...]


class Place(NamedTuple):
    """A position in a file. `file` is relative to the repository; counting starts at 1."""

    file: str
    line: int = 1
    column: int = 1


# The Python API gives it out as a dataclass.
@dataclass(frozen=True)
class Finding:
    """One mistake or risk, with where it stands and how to mend it."""

    rule: str
    severity: Severity
    cluster: str | None
    file: str
    line: int
    column: int
    message: str
    fix: str


class Rule(Struct, frozen=True):
    """A kind of finding. Declaring one enters it in `RULES`, and so in the rule reference."""

    id: str
    reason: str
    fix: str
    source: str = "gpufleet's spec format"
    severity: Severity = "error"
    # False where nothing can be built from the spec, so that `ignore` has nothing to allow.
    ignorable: bool = False

    def __post_init__(self) -> None:
        if RULES.setdefault(self.id, self) != self:
            raise ValueError(f"two rules have the id {self.id}")

    def at(
        self, place: Place, message: str, fix: str | None = None, cluster: str | None = None
    ) -> Finding:
        return Finding(self.id, self.severity, cluster, *place, message, fix or self.fix)


RULES: dict[str, Rule] = {}


class GpufleetError(Exception):
    """Stops a command with a message and a next step, and exit status 1."""

    exit_status = 1

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message, fix)
        self.message = message
        self.fix = fix

    def __str__(self) -> str:
        return self.message


class UsageError(GpufleetError):
    """Wrong usage or a missing tool: exit status 2."""

    exit_status = 2


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is most likely a misspelling of."""
    folded = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower()[:100], folded, n=1)
    return folded[close[0]] if close else None


def suggest(word: str, choices: Iterable[str], otherwise: str | None = None) -> str:
    """A fix for a name that is not among `choices`."""
    choices = list(choices)
    if close := nearest(word, choices):
        return f'Did you mean "{close}"?'
    return otherwise or f"Use one of: {listing(choices, 30)}."


def listing(items: Iterable[object], most: int = 6) -> str:
    """`a, b, c and 4 more`: a list that cannot flood a message."""
    words = [str(item) for item in items]
    rest = len(words) - most
    return ", ".join(words[:most]) + (f" and {rest} more" if rest > 0 else "")


def type_words(kinds: Iterable[str], mapping: str) -> str:
    """JSON Schema's types in words. `mapping` is the word for an object."""
    words = {"string": "text", "integer": "a whole number", "number": "a number"}
    words |= {"boolean": "true or false", "array": "a list", "object": mapping}
    return " or ".join(words[kind] for kind in kinds if kind != "null")


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
