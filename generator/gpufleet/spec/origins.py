"""A merged spec as YAML, with the file and line that supplied each value."""

from collections.abc import Iterator
from typing import Any

from gpufleet.findings import KeyPath
from gpufleet.spec.loading import Source
from gpufleet.yamltext import dump, quote

_COMMENT_COLUMN = 48


def with_origins(source: Source) -> str:
    return "\n".join(_lines(source, source.data, (), "", "")) + "\n"


def _lines(source: Source, value: Any, path: KeyPath, lead: str, indent: str) -> Iterator[str]:
    """The lines of a map or list. Each that holds a value ends in its origin."""
    for step in value if isinstance(value, dict) else range(len(value)):
        item, here = value[step], (*path, step)
        head = f"{lead}{quote(step)}:" if isinstance(step, str) else f"{lead}-"
        if not (item and isinstance(item, dict | list)):
            text = f"{head} {quote(item) if isinstance(item, str) else dump([item])[2:-1]}"
            place = source.place(here)
            yield f"{text:<{_COMMENT_COLUMN}}  # {quote(place.file)}:{place.line}"
        elif isinstance(step, str):
            yield head
            yield from _lines(source, item, here, indent + "  ", indent + "  ")
        else:
            yield from _lines(source, item, here, f"{head} ", indent + "  ")
        lead = indent
