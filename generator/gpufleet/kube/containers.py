"""Each container with its settings, wherever in the tree they are written."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from gpufleet.kube.objects import Object, containers, dig, dig_map, dig_maps, pod_templates, text

_ASSIGNMENT = re.compile(r"([A-Z_][A-Z0-9_]*)=(.*)")
_SEPARATORS = re.compile(r"""[\s;&|'"\\]+""")


class Container(NamedTuple):
    obj: Object
    template: dict[str, Any]
    fields: dict[str, Any]
    # From `envFrom`, `env` and NAME=value on the command line. None where the tree does not tell.
    variables: dict[str, str | None]
    # Of `command` and `args`, with a shell's line split too.
    words: list[str]

    def option(self, *names: str) -> tuple[str, str] | None:
        return option_in(self.words, *names)


def option_in(words: list[str], *names: str) -> tuple[str, str] | None:
    """The last of these options, and its value. Parsers take `_` for `-` in a name."""
    found = None
    for word, following in zip(words, [*words[1:], ""], strict=False):
        name, equals, value = word.partition("=")
        if name.replace("_", "-") in names:
            found = name, value if equals else following
    return found


def words_of(line: list[str]) -> list[str]:
    return list(filter(None, _SEPARATORS.split(" ".join(line))))


def command_line(container: dict[str, Any]) -> list[str]:
    parts = (container.get("command"), container.get("args"))
    return [str(entry) for part in parts if isinstance(part, list) for entry in part]


def all_containers(objects: Iterable[Object]) -> Iterator[Container]:
    objects = list(objects)
    maps = {
        (obj["metadata"].get("namespace"), obj["metadata"]["name"]): dig_map(obj, "data")
        for obj in objects
        if obj["kind"] == "ConfigMap"
    }
    for obj in objects:
        for template, _ in pod_templates(obj):
            for fields in containers(template):
                words = words_of(command_line(fields))
                variables = _variables(fields, obj["metadata"].get("namespace"), maps)
                variables |= {m[1]: m[2] for m in map(_ASSIGNMENT.fullmatch, words) if m}
                yield Container(obj, template, fields, variables, words)


def _variables(
    fields: dict[str, Any], namespace: str | None, maps: dict[tuple[Any, str], dict[str, Any]]
) -> dict[str, str | None]:
    found: dict[str, str | None] = {}
    for source in dig_maps(fields, "envFrom"):
        data = maps.get((namespace, text(source, "configMapRef", "name")), {})
        found |= {text(source, "prefix") + key: text(data, key) for key in data}
    for entry in dig_maps(fields, "env"):
        value: str | None = text(entry, "value")
        if "valueFrom" in entry:
            reference = dig(entry, "valueFrom", "configMapKeyRef")
            data = maps.get((namespace, text(reference, "name")), {})
            value = text(data, text(reference, "key")) or None
        found[text(entry, "name")] = value
    return found
