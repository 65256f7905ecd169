"""Characters that a web page or a word processor put in place of quotes and hyphens."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec

from gpufleet.extension.rules import (
    ANYWHERE,
    Outcome,
    Problem,
    checks_model,
    checks_outcome,
    warning,
)
from gpufleet.findings import KeyPath
from gpufleet.kube.objects import describe
from gpufleet.model.cluster import Cluster
from gpufleet.spec.reader import name_character
from gpufleet.spec.validation import shown

_QUOTES = "\u2018\u2019\u201c\u201d\u201e"
# Elsewhere in a sentence they are meant as they are.
_AS_YAML = re.compile(f"^([{_QUOTES}])")
_AS_SHELL = re.compile(f"(?:^|=| -[-\\w]+ )([{_QUOTES}])|(?:^| )-?([\u2013\u2014])-?[A-Za-z]")
_COMMAND_LINES = re.compile("command|setup|.*[aA]rgs")

CURLY = warning(
    "curly-quotes",
    reason="Neither YAML nor a shell takes a curly quote for a quote, or a dash for an option's "
    "hyphens. The character becomes part of the value.",
    fix="Type it again with plain quotes and hyphens.",
    source="the YAML specification",
)


def _pasted(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    """One for each list, since its entries were pasted together."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from () if key == "ignore" else _pasted(inner, (*path, key))
    elif isinstance(value, list):
        found = (each for i, inner in enumerate(value) for each in _pasted(inner, (*path, i)))
        yield from islice(found, 1)
    elif isinstance(value, str) and not value.isascii():
        is_command = len(path) > 1 and _COMMAND_LINES.fullmatch(str(path[-2]))
        if match := (_AS_SHELL if is_command else _AS_YAML).search(value):
            character = name_character(match[match.lastindex or 0])
            yield path, f"{shown(value)} holds {character} as part of its text"


@checks_model(CURLY, on=ANYWHERE)
def specs_have_plain_quotes(cluster: Cluster) -> Iterator[Problem]:
    # What is invalid already has a finding that names the character.
    is_suspect = cluster.complete and not msgspec.json.encode(cluster.source.data).isascii()
    for path, message in _pasted(cluster.source.data) if is_suspect else ():
        yield Problem(path, message)


@checks_outcome(CURLY)
def manifests_have_plain_quotes(outcome: Outcome) -> Iterator[Problem]:
    for obj in outcome.edited:
        origin = outcome.built.origin(obj)
        for _, message in islice(_pasted(obj), 1) if origin.place else ():
            yield Problem(origin.path, f"in {describe(obj)}, {message}", place=origin.place)
