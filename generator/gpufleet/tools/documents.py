"""Reads manifests that programs wrote, into the values that JSON has."""

import re
from typing import Any

import yaml

Json = dict[str, Any]


class _Loader(yaml.CSafeLoader):
    """Keeps dates and `=` as text, as Kubernetes does."""


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def load_documents(text: str | bytes) -> list[Any]:
    """Every document of a YAML stream that is not empty."""
    return [document for document in yaml.load_all(text, _Loader) if document is not None]


def split_documents(stream: str) -> list[str]:
    """The text of each document. Text inside a document is indented, so it cannot match."""
    return [text for text in re.split(r"(?m)^---\n", stream) if text.strip()]
