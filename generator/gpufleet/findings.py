"""What gpufleet reports: findings about users' files, and errors that stop a command."""

import difflib
import re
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


def close_matches(word: str, choices: Iterable[str]) -> list[str]:
    """The few choices that `word` is a misspelling or the start of. Never a merely similar one."""
    typed = _letters(word[:100])
    spellings = {choice: _letters(choice) for choice in choices}
    same = [choice for choice, letters in spellings.items() if letters == typed]
    slips = {choice: _slips(typed, letters) for choice, letters in spellings.items()}
    fewest = min(filter(None, slips.values()), default=-1)
    misspelt = [choice for choice, number in slips.items() if number == fewest]
    longer = [c for c, letters in spellings.items() if len(typed) > 2 and _starts(letters, typed)]
    if len(words := set(word[:100].lower().split("-"))) > 1:
        longer += [choice for choice in spellings if words <= set(choice.split("-"))]
    both = list(dict.fromkeys(misspelt + longer))
    return next((found for found in (same, both, misspelt) if 0 < len(found) <= 3), [])


def _letters(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower()).replace("ies", "ys")


def _starts(name: str, start: str) -> bool:
    """`a10` is not the start of `a100`."""
    return name.startswith(start) and not name[len(start) - 1 : len(start) + 1].isdigit()


def _slips(typed: str, meant: str) -> int | None:
    """The letters that are wrong, missing or swapped, if they are few enough for a typo."""
    longest = max(len(typed), len(meant))
    allowed = 1 + longest // 8
    # Another number is another thing, and so is a short word with another first letter.
    if abs(len(typed) - len(meant)) > allowed or (longest < 6 and typed[:1] != meant[:1]):
        return None
    if re.findall("[0-9]+", typed) != re.findall("[0-9]+", meant):
        return None
    blocks = difflib.SequenceMatcher(None, typed, meant).get_matching_blocks()
    slips = longest - sum(block.size for block in blocks)
    return slips if slips <= allowed and longest > 2 else None


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is most likely a misspelling of."""
    return next(iter(close_matches(word, choices)), None)


def did_you_mean(choices: Iterable[str]) -> str:
    return "Did you mean " + " or ".join(f'"{choice}"' for choice in choices) + "?"


def suggest(word: str, choices: Iterable[str], otherwise: str | None = None) -> str:
    """A fix for a name that is not among `choices`."""
    choices = list(choices)
    if close := close_matches(word, choices):
        return did_you_mean(close)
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
