"""Plain text in columns. Nothing is wrapped or cut, so that a name can be copied or grepped."""

from collections.abc import Container, Sequence

import click


def columns(rows: Sequence[Sequence[str]], right: Container[int] = ()) -> list[str]:
    """Indented lines. `right` holds the indexes of the columns that hold numbers."""
    widths = [max(len(click.unstyle(cell)) for cell in cells) for cells in zip(*rows, strict=True)]

    def padded(index: int, cell: str) -> str:
        space = " " * (widths[index] - len(click.unstyle(cell)))
        return space + cell if index in right else cell + space

    return [("  " + "  ".join(padded(*cell) for cell in enumerate(row))).rstrip() for row in rows]
