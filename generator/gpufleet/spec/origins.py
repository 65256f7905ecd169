"""A merged spec as YAML, with the file and line that supplied each value."""

from collections.abc import Iterator
from typing import Any

from gpufleet.findings import KeyPath
from gpufleet.spec.loading import Source
from gpufleet.yamltext import dump, quote

_COMMENT_COLUMN = 48


def with_origins(source: Source) -> str:
    lines = []
    for text, path in _lines(source.data, (), "", ""):
        if path is None:
            lines.append(text)
        else:
            place = source.place(path)
            file = quote(place.file)
            lines.append(f"{text:<{_COMMENT_COLUMN}}  # {file}:{place.line}")
    return "\n".join(lines) + "\n"


def _lines(
    value: Any, path: KeyPath, lead: str, indent: str
) -> Iterator[tuple[str, KeyPath | None]]:
    """The lines of a map or list, each with its path if it holds a value."""
    for step in value if isinstance(value, dict) else range(len(value)):
        item, here = value[step], (*path, step)
        head = f"{lead}{quote(step)}:" if isinstance(step, str) else f"{lead}-"
        if not (item and isinstance(item, dict | list)):
            yield f"{head} {quote(item) if isinstance(item, str) else dump([item])[2:-1]}", here
        elif isinstance(step, str):
            yield head, None
            yield from _lines(item, here, indent + "  ", indent + "  ")
        else:
            yield from _lines(item, here, f"{head} ", indent + "  ")
        lead = indent
