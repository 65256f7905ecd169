"""`nodePattern`s, judged by RE2, whose syntax NFD's Go code shares."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

# The letters of a node's name, in the order that examples prefer them.
_LETTERS = "0123456789abcdefghijklmnopqrstuvwxyz-."
_LONGEST_SEARCHED = 400
_MOST_STATES = 20_000


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> Any:
    """The expression, or else RE2's complaint as text."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0]
        return reason.decode(errors="replace") if isinstance(reason, bytes) else str(reason)


def pattern_flaw(pattern: str) -> str | None:
    """Why NFD would refuse the pattern, or read it as something else once it is anchored."""
    for compiled in (_compiled(pattern), _compiled(f"^(?:{pattern})$")):
        if isinstance(compiled, str):
            return compiled
    return r"Go has no \C" if r"\C" in pattern.replace("\\\\", "") else None


def found_in(pattern: str, name: str) -> bool:
    """As NFD's InRegexp, which does not anchor. A pattern that RE2 refuses finds nothing."""
    compiled = _compiled(pattern)
    return not isinstance(compiled, str) and compiled.search(name) is not None


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    """The names that a valid pattern matches whole."""
    matches, (low, high) = _compiled(pattern).fullmatch, _span(pattern)
    return [name for name in names if low <= name <= high and matches(name)]


def fixed_start(pattern: str) -> str:
    """Text that every name which a pattern matches whole starts with."""
    return "" if pattern_flaw(pattern) else os.path.commonprefix(_span(pattern))  # noqa: RUF071


@lru_cache(maxsize=1024)
def _span(pattern: str) -> tuple[str, str]:
    """Whatever the pattern matches sorts between these, which is far cheaper to test."""
    import re2

    try:
        low, high = _compiled(pattern).possiblematchrange(32)
    except re2.error:
        low, high = b"", b"\xff"
    return low.decode("latin-1"), high.decode("latin-1")


# RE2 cannot tell whether two patterns have a name in common, so what follows searches for one.
# It reads only a pattern's structure, and RE2 confirms each name that it finds.


class _Choice(NamedTuple):
    options: tuple[_Steps, ...]


class _Repeat(NamedTuple):
    step: _Step
    least: int
    # Negative for no limit.
    most: int


# A string holds the letters that may stand at one place.
_Step = str | _Choice | _Repeat
_Steps = tuple[_Step, ...]
_TOKEN = (
    r"\(\?[-a-zA-Z]*\)|\(\?P?<\w+>|\(\?[-a-zA-Z]*:|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]"
    r"|(?:[*+?]|\{[0-9]+(?:,[0-9]*)?\})\??|\\[pPx]\{[^}]*\}|\\[pP].|\\x..|\\.|."
)
_REPEATS = {"*": (0, -1), "+": (1, -1), "?": (0, 1)}
_NO_WIDTH = ("^", "$", r"\A", r"\z", r"\b", r"\B")


def _parse(pattern: str) -> _Steps:
    groups: list[list[list[_Step]]] = [[[]]]
    for token in _compiled(_TOKEN).findall(pattern):
        steps = groups[-1][-1]
        if token in _NO_WIDTH or (token.startswith("(?") and token.endswith(")")):
            steps.append(_Choice(((),)))
        elif token[0] == "(":
            groups.append([[]])
        elif token == ")" and len(groups) > 1:
            group = _Choice(tuple(map(tuple, groups.pop())))
            groups[-1][-1].append(group)
        elif token == "|":
            groups[-1].append([])
        elif steps and token[0] in _REPEATS:
            steps[-1] = _Repeat(steps[-1], *_REPEATS[token[0]])
        elif steps and token[0] == "{" and len(token) > 1:
            least, comma, most = token.strip("{}?").partition(",")
            steps[-1] = _Repeat(steps[-1], int(least), int(most or -1) if comma else int(least))
        else:
            steps.append(_letters(token, any_case="(?i" in pattern))
    return (_Choice(tuple(map(tuple, groups[0]))),)


@cache
def _letters(token: str, *, any_case: bool) -> str:
    compiled = _compiled(f"(?i){token}" if any_case else token)
    return "" if isinstance(compiled, str) else "".join(compiled.findall(_LETTERS))


def _moves(start: _Steps) -> Iterator[tuple[str | None, _Steps]]:
    """The letters that can come next with what then remains, and None if the name can end."""
    todo, seen = [start], {start}
    while todo:
        steps = todo.pop()
        head, rest = steps[0] if steps else None, steps[1:]
        following: list[_Steps] = []
        if isinstance(head, _Choice):
            following = [option + rest for option in reversed(head.options)]
        elif isinstance(head, _Repeat):
            again = _Repeat(head.step, max(head.least - 1, 0), max(head.most - 1, -1))
            following = [(head.step, again, *rest)] * bool(head.most) + [rest] * (not head.least)
        else:
            yield head, rest
        todo += [steps for steps in following if steps not in seen]
        seen.update(following)


@lru_cache(maxsize=1024)
def common_name(first: str, second: str) -> str | None:
    """A node name that two valid patterns both match. Very large ones are not searched."""
    lows, highs = zip(_span(first), _span(second), strict=True)
    if max(lows) > min(highs) or max(len(first), len(second)) > _LONGEST_SEARCHED:
        return None
    moves: Callable[[_Steps], list[tuple[str | None, _Steps]]] = cache(lambda s: list(_moves(s)))
    todo = deque([("", _parse(first), _parse(second))])
    seen = set()
    work = 0
    while todo and work < _MOST_STATES:
        name, ours, theirs = todo.popleft()
        for our_letters, our_rest in moves(ours):
            for their_letters, their_rest in moves(theirs):
                work += 1
                if our_letters is None and their_letters is None and name[-1:].isalnum():
                    if matching(first, matching(second, [name])):
                        return name
                    continue
                letter = next((x for x in our_letters or "" if x in (their_letters or "")), "")
                state = (letter.isalnum(), our_rest, their_rest)
                if letter and (name or letter.isalnum()) and state not in seen:
                    seen.add(state)
                    todo.append((name + letter, our_rest, their_rest))
    return None
