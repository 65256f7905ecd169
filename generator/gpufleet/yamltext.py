"""Data to YAML that YAML 1.1, YAML 1.2 and Go's readers all take the same way.

PyYAML's emitter is several times slower, and leaves `y`, `1e3` and `0o17` unquoted, which kubectl
then reads as a boolean and numbers.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from gpufleet.memo import remembered

# Text that starts with a letter or a slash is a number, date or indicator to no reader.
_PLAIN = re.compile(
    r"(?:[A-Za-z/]|--?[A-Za-z]|\.\.?/)(?:[-\w./=+@,%*]++|:(?=[\w/])| (?=[\w/]))*", re.A
)
_WORDS = frozenset(("y", "n", "yes", "no", "on", "off", "true", "false", "null"))
_UNPRINTABLE = "\x00-\x09\x0b-\x1f\x7f-\xa0\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff"
_ESCAPED = re.compile(f'["\\\\\n{_UNPRINTABLE}]')
_NOT_LITERAL = re.compile(rf"[{_UNPRINTABLE}]|\A[ \n]| $|\n\n\Z", re.MULTILINE)
_SHORT_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}
# Readers look only 1,024 characters ahead for a key's colon.
_LONGEST_KEY = 250
_COLLECTIONS = (dict, list)


def dump(value: dict[str, Any] | list[Any]) -> str:
    """One document, with keys in the order given."""
    return _block(value, "", "") if value else f"{_scalar(value, '')}\n"


def dump_all(documents: Iterable[dict[str, Any]]) -> str:
    return "---\n".join(dump(document) for document in documents)


def dump_patch(operations: list[dict[str, Any]]) -> str:
    """An inline patch. Kustomize trims it, which would take a last block of text's line end."""
    text = dump(operations)
    return f"{text}# end\n" if "|\n" in text else text


@lru_cache(maxsize=8192)
def quote(text: str) -> str:
    """`text` as a scalar on one line."""
    if _PLAIN.fullmatch(text) and text.lower() not in _WORDS:
        return text
    escaped = _ESCAPED.sub(lambda m: _SHORT_ESCAPES.get(m[0]) or f"\\u{ord(m[0]):04x}", text)
    return f'"{escaped}"'


def _scalar(value: Any, indent: str) -> str:
    if isinstance(value, str):
        if "\n" not in value or _NOT_LITERAL.search(value):
            return quote(value)
        lines = value.removesuffix("\n").split("\n")
        body = "\n".join(f"{indent}  {line}" if line else "" for line in lines)
        return f"|\n{body}" if value.endswith("\n") else f"|-\n{body}"
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        # YAML 1.1 wants a dot in every float.
        digits, e, exponent = repr(value).partition("e")
        return f"{digits}{'' if '.' in digits else '.0'}{e}{exponent}"
    if isinstance(value, (int, dict, list)):
        return str(value)
    raise TypeError(f"cannot write {type(value).__name__} as YAML")


def _block(value: dict[str, Any] | list[Any], lead: str, indent: str) -> str:
    """A map or list that is not empty. `lead` replaces the first line's `indent`."""
    deeper, out = indent + "  ", []
    if isinstance(value, list):
        for item in value:
            if type(item) is str and "\n" not in item:
                out.append(f"{lead}- {quote(item)}\n")
            elif item and isinstance(item, _COLLECTIONS):
                out.append(_inner_block(item, lead + "- ", deeper))
            else:
                out.append(f"{lead}- {_scalar(item, indent)}\n")
            lead = indent
        return "".join(out)
    for key, item in value.items():
        if type(item) is str:
            out.append(_text_entry(lead, indent, key, item))
        elif item and isinstance(item, _COLLECTIONS):
            out.append(f"{lead}{_key(key, indent)}:\n")
            inner = deeper if isinstance(item, dict) else indent
            out.append(_inner_block(item, inner, inner))
        else:
            out.append(f"{lead}{_key(key, indent)}: {_scalar(item, indent)}\n")
        lead = indent
    return "".join(out)


_inner_block = remembered(_block)


@lru_cache(maxsize=2048)
def _text_entry(lead: str, indent: str, key: str, text: str) -> str:
    return f"{lead}{_key(key, indent)}: {_scalar(text, indent)}\n"


@lru_cache(maxsize=2048)
def _key(key: str, indent: str) -> str:
    name = quote(key)
    return f"? {name}\n{indent}" if len(name) > _LONGEST_KEY else name
