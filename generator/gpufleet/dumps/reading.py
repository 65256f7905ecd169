"""Files, folders and standard input to Kubernetes objects."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from gpufleet.dumps.mistakes import DUMP_AGAIN, cut_short, helm_template, refuse_other_output, stop
from gpufleet.dumps.parsing import Document, parse_documents, refusal
from gpufleet.findings import Finding, GpufleetError, Place, UsageError
from gpufleet.kube.kinds import groups
from gpufleet.spec import limits, reader
from gpufleet.spec.nodes import InvalidInput

_SUFFIXES = (".yaml", ".yml", ".json")
# What `helm get values` prints above the values unless it is given `-o yaml`.
_HELM_HEADINGS = ("USER-SUPPLIED VALUES", "COMPUTED VALUES")


class Dumped(NamedTuple):
    """An object and where it starts.

    Its apiVersion, kind, name and namespace are text, and its labels and annotations are maps of
    text where it has them. Nothing else is checked.
    """

    obj: dict[str, Any]
    place: Place


class Dump(Struct):
    objects: list[Dumped] = []
    # Documents that are not objects, such as Helm values, kustomizations and JSON patches.
    others: list[Document] = []
    # Keys that stand twice, of which the last is read.
    repeated: list[Finding] = []


def read_dump(paths: Iterable[str | Path]) -> Dump:
    """Everything in these files and folders. `-` is standard input."""
    dump = Dump()
    for path in paths:
        for file, data in _files(path):
            _add_file(dump, data, file)
    return dump


def read_objects(paths: Iterable[str | Path]) -> list[Dumped]:
    """The objects in these files and folders. Only a folder may hold other documents too."""
    objects = []
    for path in paths:
        dump = read_dump([path])
        objects += dump.objects if os.path.isdir(path) else _only_objects(dump)
    return objects


def parse_objects(data: bytes, source: str) -> list[Dumped]:
    """The objects in a program's output. `source` names it in errors."""
    dump = Dump()
    _add_file(dump, data, source)
    return _only_objects(dump)


def _only_objects(dump: Dump) -> list[Dumped]:
    if dump.others:
        message = "this is not a Kubernetes object: it lacks an apiVersion, a kind or a name"
        fix = f"{DUMP_AGAIN} For a kustomization, give the output of `kustomize build`."
        raise stop(dump.others[0].place, message, fix)
    return dump.objects


def _files(path: str | Path) -> Iterator[tuple[str, bytes]]:
    if str(path) == "-":
        yield "<stdin>", sys.stdin.buffer.read(limits.INPUT_BYTES + 1)
        return
    if not os.path.exists(path):
        raise UsageError(f"there is no file or folder {path}", "Check the path.")
    for file in _in_folder(Path(path)) if os.path.isdir(path) else [path]:
        with open(file, "rb") as stream:
            yield str(file), stream.read(limits.INPUT_BYTES + 1)


def _in_folder(top: Path) -> list[Path]:
    files: list[Path] = []
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        files += (path for path in paths if path.suffix.lower() in _SUFFIXES and path.is_file())
    if not files:
        raise GpufleetError(f"{top} holds no .yaml, .yml or .json file", "Name another folder.")
    return files


def _add_file(dump: Dump, data: bytes, file: str) -> None:
    if len(data) > limits.INPUT_BYTES:
        message = f"the file is larger than {limits.INPUT_BYTES >> 20} MiB"
        raise stop(Place(file), message, "Dump it in parts, with `kubectl get -l LABEL`.")
    try:
        text = reader.decode(data, file)
    except InvalidInput as error:
        raise refusal(error.findings[-1]) from None
    refuse_other_output(text, file)
    for document in parse_documents(text, file, dump.repeated):
        value = document.value
        # kubectl writes `kind: List` after the items.
        is_list = isinstance(value, dict) and "items" in value and "apiVersion" in value
        if is_list and value.get("kind") in (None, "L", "Li", "Lis"):
            raise cut_short(file, text)
        _add(dump, document)


def _add(dump: Dump, document: Document) -> None:
    value, place, lines = document
    if (items := _items(value)) is not None:
        for item, line in zip(items, lines or [place.line] * len(items), strict=True):
            _add(dump, Document(item, Place(place.file, line), []))
    elif _is_object(value):
        _check_metadata(value, place)
        dump.objects.append(Dumped(value, place))
    else:
        if isinstance(value, dict):
            value = {key: inner for key, inner in value.items() if key not in _HELM_HEADINGS}
        dump.others.append(Document(value, place, lines))


def _items(value: Any) -> list[Any] | None:
    """The objects of a List, a typed list such as a NodeList, or a bare array."""
    if isinstance(value, list):
        return value if all(isinstance(item, dict) and "kind" in item for item in value) else None
    kind = value.get("kind") if isinstance(value, dict) else None
    if not isinstance(kind, str) or not kind.endswith("List") or _is_object(value):
        return None
    items = value.get("items") or []
    if not isinstance(items, list):
        return None
    if kind == "List":
        return items
    implied = {"apiVersion": value.get("apiVersion"), "kind": kind.removesuffix("List")}
    return [implied | item if isinstance(item, dict) else item for item in items]


def _is_object(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and all(isinstance(value.get(key), str) for key in ("apiVersion", "kind"))
        and isinstance(value.get("metadata"), dict)
        and value["metadata"].get("name") not in (None, "")
        and not value["apiVersion"].startswith("kustomize.config.k8s.io/")
    )


def _check_metadata(obj: dict[str, Any], place: Place) -> None:
    def text(value: Any, what: str) -> str:
        if isinstance(value, dict | list):
            raise stop(place, f"the {obj['kind']}'s {what} is not text", DUMP_AGAIN)
        return value if isinstance(value, str) else "" if value is None else json.dumps(value)

    metadata = obj["metadata"]
    # kustomize gives a namespace to every kind that it does not know, and the API server drops it.
    if groups("cluster-scoped").get(obj["kind"]) == obj["apiVersion"].rpartition("/")[0]:
        metadata.pop("namespace", None)
    for key in ("name", "namespace", "labels", "annotations"):
        value = metadata.get(key)
        if value is None:
            metadata.pop(key, None)
        elif key in ("name", "namespace"):
            metadata[key] = text(value, key)
            if "{{" in metadata[key]:
                raise helm_template(place)
            if "/" in metadata[key]:
                message = f"the {obj['kind']}'s {key} holds a slash, which Kubernetes refuses"
                raise stop(place, message, "Correct it.")
        elif not isinstance(value, dict):
            raise stop(place, f"the {obj['kind']}'s {key} are not a map", DUMP_AGAIN)
        elif not all(isinstance(inner, str) for inner in value.values()):
            metadata[key] = {name: text(inner, name) for name, inner in value.items()}
