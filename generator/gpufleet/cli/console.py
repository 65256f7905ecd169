"""Writing to the terminal: results go to stdout, progress to stderr."""

import os
import re
from collections.abc import Container, Sequence

import click

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Users' text, with the characters that a terminal would act on spelled out."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def printable_line(text: str) -> str:
    """As `printable`, with line breaks spelled out too."""
    return printable(text).replace("\n", "\\n")


def paint(text: str, colour: str) -> str:
    """Coloured text; `click.echo` removes the colour again where there is no terminal."""
    return text if os.environ.get("NO_COLOR") else click.style(text, fg=colour, bold=True)


def columns(rows: Sequence[Sequence[str]], right: Container[int] = ()) -> list[str]:
    """Indented lines. `right` holds the indexes of the columns that hold numbers."""
    # Nothing is wrapped or cut, so that a name can be copied or grepped.
    widths = [max(len(click.unstyle(cell)) for cell in cells) for cells in zip(*rows, strict=True)]

    def padded(index: int, cell: str) -> str:
        space = " " * (widths[index] - len(click.unstyle(cell)))
        return space + cell if index in right else cell + space

    return [("  " + "  ".join(padded(*cell) for cell in enumerate(row))).rstrip() for row in rows]


def say(text: str) -> None:
    """Progress and summaries, which are not the command's result."""
    click.echo(printable(text), err=True)
