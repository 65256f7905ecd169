"""Writing to the terminal: results go to stdout, progress to stderr."""

import json
import os
import re
from collections.abc import Container, Sequence

import click

_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"
# GitHub's, Azure's and TeamCity's runners obey ##[...] and ##name[...] anywhere in a line.
_COMMAND = r"(?<=#)#(?=[a-z]{0,20}\[)"
# GitHub's also obeys :: at the start of one.
_ACTIVE = re.compile(rf"(?im){_CONTROL}|{_COMMAND}|^[^\S\n]*:(?=:)")


def printable(text: str) -> str:
    """Users' text, with the characters that a terminal or a CI runner would act on spelled out."""
    return _ACTIVE.sub(lambda match: f"{match[0][:-1]}\\x{ord(match[0][-1]):02x}", text)


def as_json(document: object) -> str:
    """The same data for a JSON reader, with nothing in it that a CI runner would act on."""
    return re.sub(f"(?i){_COMMAND}", r"\\u0023", json.dumps(document, indent=2))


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
