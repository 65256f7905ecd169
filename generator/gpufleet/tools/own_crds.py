"""Reads the CRDs that a user gives for kinds of their own."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from gpufleet.findings import UsageError
from gpufleet.tools.crd_schemas import convert, is_crd
from gpufleet.tools.documents import Json, load_documents

_FIX = "Give what `kubectl get crd NAME -o yaml` prints, or the CRD file that its operator ships."


def read_crds(paths: Iterable[Path]) -> dict[str, Json]:
    """The schemas of every CRD in these files and folders. Other objects are passed over."""
    schemas: dict[str, Json] = {}
    for path in paths:
        found: dict[str, Json] = {}
        for file in _files(path):
            for crd in filter(is_crd, _objects(file)):
                try:
                    found |= convert(crd)
                except ValueError as error:
                    raise UsageError(f"{file}: a CRD cannot be used: {error}", _FIX) from None
        if not found:
            raise UsageError(f"{path} holds no CRD of apiextensions.k8s.io/v1", _FIX)
        schemas |= found
    return schemas


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    suffixes = (".yaml", ".yml", ".json")
    return sorted(f for f in path.rglob("*") if f.suffix.lower() in suffixes and f.is_file())


def _objects(file: Path) -> list[Any]:
    try:
        documents = load_documents(file.read_bytes())
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{file}:{mark.line + 1}:{mark.column + 1}" if mark else file
        reason = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise UsageError(f"{where}: this is not valid YAML: {reason}", _FIX) from None
    objects = []
    for document in documents:
        items = document.get("items") if isinstance(document, dict) else None
        objects += items if isinstance(items, list) else [document]
    return objects
