"""Objects that kustomize would drop or change, or that the API server would refuse for size."""

from collections.abc import Iterator
from typing import Any

import msgspec

from gpufleet.extension.object_checks import Flaw, blame_each
from gpufleet.extension.rules import Outcome, Problem, checks_outcome, error, once_for_each_outcome
from gpufleet.kube.objects import Object, dig_map, pod_templates
from gpufleet.kube.quantities import MIB

_LOCAL = "config.kubernetes.io/local-config"
_INTERNAL = "internal.config.kubernetes.io/"
_ANNOTATION_BYTES = 256 << 10
_DATA_BYTES = MIB
_OBJECT_BYTES = MIB * 3 // 2

FOR_KUSTOMIZE = error(
    "annotation-steers-kustomize",
    reason="kustomize leaves out an object that is marked as local config. It takes its internal "
    "annotations for its own notes, and renames the object or stops.",
    fix="Remove the annotation.",
    source="kubernetes-sigs/kustomize api/resource/resource.go",
)
TOO_BIG = error(
    "object-too-large",
    reason="The API server refuses over 256 KiB of annotations, and over 1 MiB in a ConfigMap or a "
    "Secret. etcd refuses any object over 1.5 MiB.",
    fix="Split it, or put the data into an image or a volume.",
    source="the API server's validation; etcd's --max-request-bytes",
)


@once_for_each_outcome
def _users_objects(outcome: Outcome) -> Iterator[Object]:
    """Without a look at the rest, which hold no free text."""
    touched = set(map(id, outcome.edited))
    for obj in outcome.built.objects():
        if id(obj) in touched or outcome.built.origin(obj).path[:1] == ("workloads",):
            yield obj


@checks_outcome(FOR_KUSTOMIZE)
def kustomize_passes_objects_on(outcome: Outcome) -> Iterator[Problem]:
    for obj in _users_objects(outcome):
        for key, value in dig_map(obj, "metadata", "annotations").items():
            if key == _LOCAL and value != "false":
                flaw = f"has the annotation {key}, so kustomize leaves it out"
                yield from blame_each(outcome, obj, [(key, flaw)])
            elif key.startswith(_INTERNAL):
                flaw = f"has the annotation {key}, which is kustomize's own"
                yield from blame_each(outcome, obj, [(key, flaw)])


def _sizes(entries: dict[str, Any]) -> dict[str, int]:
    return {key: len(str(value).encode()) for key, value in entries.items()}


def _excess(obj: Object, size: int) -> Iterator[Flaw]:
    for holder in (obj, *(template for template, _ in pod_templates(obj))):
        sizes = _sizes(dig_map(holder, "metadata", "annotations"))
        if (total := sum(len(key) + n for key, n in sizes.items())) > _ANNOTATION_BYTES:
            largest = max(sizes, key=sizes.__getitem__)
            yield largest, f"has {total:,} bytes of annotations, and may have {_ANNOTATION_BYTES:,}"
    if obj["kind"] in ("ConfigMap", "Secret"):
        encoded, plain = (
            ("data", "stringData") if obj["kind"] == "Secret" else ("binaryData", "data")
        )
        sizes = {key: len(str(v).rstrip("=")) * 3 // 4 for key, v in dig_map(obj, encoded).items()}
        if (total := sum((sizes | _sizes(dig_map(obj, plain))).values())) > _DATA_BYTES:
            yield "data", f"holds {total:,} bytes, and may hold {_DATA_BYTES:,}"
    elif size > _OBJECT_BYTES:
        yield "spec", f"has {size:,} bytes, and may have {_OBJECT_BYTES:,}"


@checks_outcome(TOO_BIG)
def objects_fit_the_api_server(outcome: Outcome) -> Iterator[Problem]:
    for obj in _users_objects(outcome):
        if (size := len(msgspec.json.encode(dict(obj)))) > _ANNOTATION_BYTES:
            yield from blame_each(outcome, obj, list(_excess(obj, size))[:1])
