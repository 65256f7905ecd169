"""Pieces of Markdown in which users' text stays text."""

import re
from collections.abc import Iterable

_ACTIVE = re.compile(r"[\\`*_\[\]<>|&#~@$!]")


def escape(text: object) -> str:
    """Plain text on one line."""
    return _ACTIVE.sub(lambda match: f"&#{ord(match[0])};", " ".join(str(text).split()))


def _backticks(text: str, least: int) -> str:
    longest = max((len(run) for run in re.findall("`+", text)), default=0)
    return "`" * max(least, longest + 1)


def code(text: object) -> str:
    """A code span on one line."""
    flat = " ".join(str(text).split()) or " "
    if "`" not in flat:
        return f"`{flat}`"
    ticks = _backticks(flat, 1)
    return f"{ticks} {flat} {ticks}"


def fenced(text: str, language: str = "") -> str:
    ticks = _backticks(text, 3)
    return f"{ticks}{language}\n{text.rstrip()}\n{ticks}"


def table(headings: list[str], rows: Iterable[Iterable[object]]) -> str:
    """Cells are Markdown already: pass users' text through `escape` or `code` first."""
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(
        "| " + " | ".join(str(cell).replace("|", "\\|") for cell in line) + " |" for line in lines
    )


def codes(words: Iterable[str]) -> str:
    return ", ".join(map(code, words))
