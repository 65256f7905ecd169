"""Range lists (`dgx-[01-04,07]`) and index lists (`0-3,6`)."""

import itertools
import math
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TypeVar

from gpufleet.spec import limits

T = TypeVar("T")
_BRACKETS = re.compile(r"\[([^\[\]]*)\]")
_SPAN = re.compile(r" *([0-9]{1,15})(?: *- *([0-9]{1,15}))? *")
_LONGEST_NAME = 253


class RangeError(ValueError):
    """A range list or index list that cannot be read."""


class RangeTooLarge(RangeError):
    """A range list that would pass its limit."""


def expand(value: str | Iterable[str] | None, most: int = limits.NAMES) -> list[str]:
    """The names in a range list, with padding and order kept. Commas part names, as in Slurm."""
    return list(_expand((value,) if isinstance(value, str) else tuple(value or ()), most))


# Validation, the model and rules each expand the same few lists.
@lru_cache(maxsize=64)
def _expand(texts: tuple[str, ...], most: int) -> list[str]:
    names: list[str] = []
    for text in texts:
        for term in _terms(text):
            pieces = _BRACKETS.split(term)
            if any("[" in piece or "]" in piece for piece in pieces[::2]):
                raise RangeError(f'the brackets of "{term[:80]}" do not pair up')
            groups = [_spans(group) for group in pieces[1::2]]
            if sum(map(len, pieces[::2])) + len(groups) > _LONGEST_NAME:
                raise RangeError(f'"{term[:80]}..." is longer than {_LONGEST_NAME} characters')
            size = math.prod(sum(len(span) for span, _ in spans) for spans in groups)
            if len(names) + size > most:
                raise RangeTooLarge(f"the list has more than {most:,} entries")
            choices = [[piece] for piece in pieces]
            choices[1::2] = [
                [f"{number:0{width}}" for span, width in spans for number in span]
                for spans in groups
            ]
            names += map("".join, itertools.product(*choices))
    return names


def _terms(text: str) -> list[str]:
    terms, start, inside = [], 0, False
    for mark in re.finditer(r"[\[\],]", text):
        if mark[0] != ",":
            inside = mark[0] == "["
        elif not inside:
            terms.append(text[start : mark.start()].strip(" "))
            start = mark.end()
    return [*terms, text[start:].strip(" ")]


def _spans(text: str) -> list[tuple[range, int]]:
    """Each span of `01-04,07`, with the width that its numbers are padded to."""
    spans = []
    for part in text.split(","):
        match = _SPAN.fullmatch(part)
        if not match:
            raise RangeError(f'"{part[:80]}" is neither a number nor a range such as 1-4')
        first, last = int(match[1]), int(match[2] or match[1])
        if last < first:
            raise RangeError(f'"{part}" counts down')
        spans.append((range(first, last + 1), len(match[1])))
    return spans


def indexes(value: str | Iterable[str], total: int) -> list[int]:
    """The numbers in an index list; `all` is 0 to `total` - 1. They may lie beyond `total`."""
    text = value if isinstance(value, str) else ",".join(value)
    if text.lower() == "all":
        return list(range(total))
    spans = [span for span, _ in _spans(text)]
    if sum(map(len, spans)) > limits.GPUS_PER_NODE:
        raise RangeTooLarge(f"the list has more than {limits.GPUS_PER_NODE} entries")
    return list(dict.fromkeys(itertools.chain(*spans)))


def fold(names: Iterable[str]) -> list[str]:
    """A short range list that expands to `names`, in their order."""
    names = tuple(names)
    return list(_fold(names) if len(names) <= 64 else _fold.__wrapped__(names))


# Most lists are of a few ports or resources, and come many times.
@lru_cache(maxsize=256)
def _fold(names: Sequence[str]) -> list[str]:
    terms, start = [], 0
    while start < len(names):
        # Any of a name's numbers may be the one that counts; the longest run wins.
        runs = [_run(names, start, number) for number in re.finditer(r"[0-9]+", names[start])]
        length, term = max(reversed(runs), key=lambda run: run[0], default=(1, names[start]))
        terms.append(term)
        start += length
    return terms


def fold_by_amount(amounts: Iterable[tuple[str, T]]) -> list[tuple[T, str]]:
    """Names that have the same amount, as ranges."""
    alike: dict[T, list[str]] = {}
    for name, amount in amounts:
        alike.setdefault(amount, []).append(name)
    return [(amount, term) for amount, names in alike.items() for term in fold(names)]


def _run(names: Sequence[str], start: int, number: re.Match[str]) -> tuple[int, str]:
    """How many names from `start` differ only in `number`, and those names as one term."""
    first = names[start]
    prefix, suffix = first[: number.start()], first[number.end() :]
    spans: list[list[str]] = []
    end = start
    while end < len(names) and names[end].startswith(prefix) and names[end].endswith(suffix):
        digits = names[end][len(prefix) : len(names[end]) - len(suffix)]
        if not re.fullmatch(r"[0-9]{1,15}", digits):
            break
        if spans and digits == f"{int(spans[-1][1]) + 1:0{len(spans[-1][0])}}":
            spans[-1][1] = digits
        else:
            spans.append([digits, digits])
        end += 1
    if end - start < 2:
        return 1, first
    inner = ",".join(low if low == high else f"{low}-{high}" for low, high in spans)
    return end - start, f"{prefix}[{inner}]{suffix}"
