"""A draft as YAML for people: short maps on one line, and comments."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from typing import Any

from gpufleet.extension.importing.draft import Draft
from gpufleet.extension.importing.site import Notes
from gpufleet.findings import KeyPath
from gpufleet.yamltext import dump, quote

_WIDTH = 100
_ORDER = (
    *("apiVersion", "platform", "version", "stack", "distribution", "nodeOS"),
    *("pools", "gpuModels", "fabrics", "driver", "toolkit", "nicDriver", "proxy", "pullSecrets"),
    *("operators", "ignore", "patches"),
)
_FOR_ONE_LINE = re.compile(r"[^ -~\xa1-\ud7ff\ue000-\ufefe]|[\u2028\u2029]")
# MIG profiles start with a digit, and are text to every reader all the same.
_PROFILE = re.compile(r"[0-9]g\.[0-9]+gb[-+.a-z]*")


def spec_text(draft: Draft, notes: Notes | None = None) -> str:
    lines = [
        "# Imported from a running cluster. Check it with `gpufleet plan --live` before you sync."
    ]
    for title, entries in (notes.sections() if notes else {}).items():
        lines += ["#", f"# {title}:"]
        for entry in entries:
            lines += textwrap.wrap(
                _FOR_ONE_LINE.sub("?", entry[:1000]),
                _WIDTH,
                initial_indent="# - ",
                subsequent_indent="#   ",
                break_long_words=False,
                break_on_hyphens=False,
            )
    ordered = {key: draft.spec[key] for key in sorted(draft.spec, key=_ORDER.index)}
    lines += _block(ordered, (), "", "", draft.comments)
    return "\n".join(lines) + "\n"


def _block(
    value: Any, path: KeyPath, lead: str, indent: str, comments: dict[KeyPath, str]
) -> Iterator[str]:
    for step in value if isinstance(value, dict) else range(len(value)):
        item, here = value[step], (*path, step)
        head = f"{lead}{_word(step)}:" if isinstance(step, str) else f"{lead}-"
        comment = f"  # {comments[here]}" if here in comments else ""
        deeper, lead = indent + "  ", indent
        if isinstance(item, str) and "\n" in item:
            first, *rest = dump([item])[2:-1].split("\n")
            yield f"{head} {first}"
            yield from (indent + line if line else "" for line in rest)
        elif not (item and isinstance(item, dict | list)) or _fits_one_line(
            item, here, len(head), comments
        ):
            yield f"{head} {_flow(item)}{comment}"
        elif isinstance(step, str):
            yield head + comment
            yield from _block(item, here, deeper, deeper, comments)
        else:
            yield from _block(item, here, f"{head} ", deeper, comments)


def _fits_one_line(item: Any, path: KeyPath, used: int, comments: dict[KeyPath, str]) -> bool:
    inner = item.values() if isinstance(item, dict) else item
    if any(isinstance(each, dict) or (isinstance(each, str) and "\n" in each) for each in inner):
        return False
    is_entry = len(path) == 2 and path[0] in ("pools", "fabrics")
    has_comment = isinstance(item, dict) and any((*path, key) in comments for key in item)
    return not (is_entry or has_comment) and used + len(_flow(item)) < _WIDTH


def _word(text: str) -> str:
    quoted = quote(text)
    return (
        text
        if _PROFILE.fullmatch(text)
        else quoted
        if "," not in text or quoted != text
        else f'"{text}"'
    )


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_word(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    return _word(value) if isinstance(value, str) else dump([value])[2:-1]
