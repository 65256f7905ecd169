"""Recognises the usual wrong inputs, and names the command that gives the right one."""

import re

from gpufleet.findings import GpufleetError, Place

DUMP_COMMAND = "`kubectl get nodes -o json > nodes.json`"
DUMP_AGAIN = f"Use `kubectl get` with `-o json` or `-o yaml`, as in {DUMP_COMMAND}."

# How a file starts, what it is then, and the fix. None of them is a manifest, even if it is YAML.
_NOT_MANIFESTS = (
    (r"Name: +\S+\n(?:Roles|Namespace|Labels): ", "`kubectl describe` output", DUMP_AGAIN),
    (r"(?:NAMESPACE +)?NAME(?:(?: {2,}|\t)[A-Z]|\n)", "a table from `kubectl get`", DUMP_AGAIN),
    (r"\S+ +(?:Not)?Ready\S* +\S+ +\S+ +v1\.", "a table from `kubectl get`", DUMP_AGAIN),
    (r"node/\S+\n", "a list of names from `kubectl get -o name`", DUMP_AGAIN),
    (
        r"error: |Error from server|The connection to the server|Unable to connect|E[0-9]{4} ",
        "an error message from kubectl",
        f"Mend what it says, then dump again, as in {DUMP_COMMAND}.",
    ),
    (
        r"(?i:<!doctype html|<html)",
        "a web page",
        "Download the raw file, not the page that shows it.",
    ),
)
_TEMPLATE = re.compile(
    r"""(?m)^(?![ \t]*\#)(?:[^\n{"']{0,200}\{\{|[^\n{]{0,200}\{\{-?[ ]*\$?\.(?:Values|Release)\b)"""
)


def stop(place: Place, message: str, fix: str) -> GpufleetError:
    return GpufleetError(f"{place.file}:{place.line}: {message}", fix)


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def cut_short(file: str, text: str) -> GpufleetError:
    place = Place(file, line_at(text, len(text.rstrip())))
    fix = f"Dump it again, straight into a file, as in {DUMP_COMMAND}."
    return stop(place, "the dump is cut short: it ends before its list or object does", fix)


def helm_template(place: Place) -> GpufleetError:
    fix = (
        "Give the output of `helm template`, or the values from `helm get values RELEASE -o yaml`."
    )
    return stop(place, "this is a Helm template, not objects", fix)


def refuse_other_output(text: str, file: str) -> None:
    start = len(text) - len(text.lstrip())
    for pattern, what, fix in _NOT_MANIFESTS:
        if re.match(pattern, text[start : start + 2000]):
            raise stop(Place(file, line_at(text, start)), f"this is {what}, not objects", fix)


def refuse_template(text: str, file: str, line: int) -> None:
    """For text that is not YAML at `line`. Valid manifests hold braces too, as alert rules do."""
    offset = 0
    for _ in range(line - 3):
        offset = text.find("\n", offset) + 1
    if match := _TEMPLATE.search(text, offset, offset + 2000):
        raise helm_template(Place(file, line_at(text, match.end())))
