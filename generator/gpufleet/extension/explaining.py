"""How a feature adds topics to `explain`: its `explaining` module exposes `TOPICS`."""

from collections.abc import Callable
from typing import NamedTuple

# Rows of cells. The first row holds the headings.
Table = list[list[str]]


class Entry(NamedTuple):
    title: str
    text: str
    facts: dict[str, str]
    # Each with the sentence that stands above it.
    tables: dict[str, Table]


class Topics(NamedTuple):
    # The word that lists them, such as `models`.
    plural: str
    # Its first column holds their names.
    listing: Callable[[], Table]
    entry: Callable[[str], Entry | None]
