"""A spec as YAML for people: short maps on one line, and comments.

Only `import` and `init` may import this, as ruamel.yaml is slow to load.
"""

import io
import re
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import CommentMark
from ruamel.yaml.representer import RoundTripRepresenter
from ruamel.yaml.tokens import CommentToken

from gpufleet import yamltext
from gpufleet.findings import KeyPath

WIDTH = 100
# MIG profiles start with a digit, and are text to every reader all the same.
_PROFILE = re.compile(r"[0-9]g\.[0-9]+gb[-+.a-z]*")


class _Representer(RoundTripRepresenter):
    """Spells scalars as `yamltext` does. ruamel.yaml would leave `y` and `no` unquoted."""

    def represent_data(self, data: Any) -> Any:
        if isinstance(data, dict | list):
            return super().represent_data(data)
        spelled = yamltext.dump([data])[2:-1]
        if not isinstance(data, str):
            tag = "null" if data is None else type(data).__name__
            return self.represent_scalar(f"tag:yaml.org,2002:{tag}", spelled)
        style = spelled[0] if spelled[0] in '"|' and not _PROFILE.fullmatch(data) else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style=style)


def commented_yaml(spec: dict[str, Any], comments: Mapping[KeyPath, str]) -> str:
    """Each comment ends the line of its key, or stands above a list or text of several lines."""
    writer, out = YAML(), io.StringIO()
    writer.Representer = _Representer
    # A long value is never folded, so that a search finds it.
    writer.width = 1 << 30
    writer.indent(mapping=2, sequence=4, offset=2)
    writer.dump(_styled(spec, (), comments), out)
    return out.getvalue()


def _styled(value: Any, path: KeyPath, comments: Mapping[KeyPath, str]) -> Any:
    styled: CommentedMap | CommentedSeq
    if isinstance(value, list):
        styled = CommentedSeq(_styled(item, (*path, n), comments) for n, item in enumerate(value))
    elif isinstance(value, dict):
        styled = CommentedMap((k, _styled(item, (*path, k), comments)) for k, item in value.items())
        for key in value:
            if comment := comments.get((*path, key)):
                _add_comment(styled, key, comment, depth=len(path))
    else:
        return value
    if not styled.ca.items and _fits_one_line(value, path):
        styled.fa.set_flow_style()
    return styled


def _add_comment(holder: CommentedMap, key: str, comment: str, *, depth: int) -> None:
    item = holder[key]
    is_block_list = isinstance(item, CommentedSeq) and not item.fa.flow_style()
    if is_block_list or (isinstance(item, str) and "\n" in item):
        # Beside these, ruamel.yaml loses a line break of the list, or puts it below the text.
        holder.yaml_set_comment_before_after_key(key, before=comment, indent=2 * depth)
    else:
        # `yaml_add_eol_comment` would leave one space before it, where yamllint wants two.
        holder.ca.items[key] = [None, None, CommentToken(f" # {comment}\n", CommentMark(0)), None]


def _fits_one_line(value: dict[str, Any] | list[Any], path: KeyPath) -> bool:
    inner = value.values() if isinstance(value, dict) else value
    if not path or any(isinstance(each, dict) or "\\n" in repr(each) for each in inner):
        return False
    is_entry = len(path) == 2 and path[0] in ("pools", "fabrics")
    line = f"{'  ' * len(path)}{path[-1]}: {value}".replace("'", "")
    return not is_entry and len(line) <= WIDTH
