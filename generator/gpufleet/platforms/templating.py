"""Text files from Jinja2 templates, for the back ends whose output is not objects."""

from __future__ import annotations

import re
import shlex
from functools import cache
from typing import TYPE_CHECKING

from gpufleet import markdown

if TYPE_CHECKING:
    from jinja2 import Environment

NOTICE = "Written by gpufleet. Edit the spec and render again."
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_ESCAPED = re.compile(r"[\x00-\x1f\x7f'\\]")


def bash_word(text: str) -> str:
    """One word on one line: sbatch reads lines for directives, and refuses a carriage return."""
    if not _CONTROL.search(text):
        return shlex.quote(text)
    return "$'" + _ESCAPED.sub(lambda match: f"\\x{ord(match[0]):02x}", text) + "'"


@cache
def environment(package: str, *, autoescape: bool = False) -> Environment:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    made = Environment(
        loader=PackageLoader(package),
        autoescape=autoescape,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    made.globals["notice"] = NOTICE
    made.filters |= {"bash": bash_word, "code": markdown.code, "text": markdown.escape}
    return made


def render(package: str, template: str, **values: object) -> str:
    """`templates/<template>.j2` of a package. Nothing is escaped unless the template says so."""
    return environment(package).get_template(f"{template}.j2").render(values)


def scripts_among(files: dict[str, str]) -> set[str]:
    return {path for path, text in files.items() if text.startswith("#!")}
