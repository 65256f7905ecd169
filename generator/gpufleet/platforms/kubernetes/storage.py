"""The StorageClasses that a cluster's claims need, and that its tree does not bring."""

from collections.abc import Iterator
from typing import Any

import msgspec

from gpufleet.extension.built import Built
from gpufleet.kube.objects import Object, dig, dig_map, dig_maps

_IS_DEFAULT = "storageclass.kubernetes.io/is-default-class"
# It wins over the field (kubernetes/component-helpers storage/volume/helpers.go).
_LEGACY_CLASS = "volume.beta.kubernetes.io/storage-class"


def missing_classes(built: Built) -> dict[str | None, list[Object]]:
    """The objects whose claims wait for each class. None stands for the default class."""
    carried: set[str | None] = set()
    for obj in built.objects("StorageClass"):
        carried.add(obj["metadata"]["name"])
        if dig(obj, "metadata", "annotations", _IS_DEFAULT) == "true":
            carried.add(None)
    missing: dict[str | None, list[Object]] = {}
    for obj in filter(_may_claim, built.objects()):
        for name in dict.fromkeys(_classes(obj)):
            if name not in carried:
                missing.setdefault(name, []).append(obj)
    return missing


def _may_claim(obj: Object) -> bool:
    """Few objects do, and this look is much quicker than a walk."""
    is_claim = obj["kind"] == "PersistentVolumeClaim"
    return is_claim or b"volumeClaimTemplate" in msgspec.json.encode(obj.get("spec"))


def _classes(obj: Object) -> Iterator[str | None]:
    claims = [obj] if obj["kind"] == "PersistentVolumeClaim" else _templates(obj)
    for claim in claims:
        spec = dig_map(claim, "spec")
        annotations = dig_map(claim, "metadata", "annotations")
        name = annotations.get(_LEGACY_CLASS, spec.get("storageClassName"))
        # An empty class or a volume's name asks for a volume that exists, not for a new one.
        if spec and name != "" and not spec.get("volumeName"):
            yield None if name is None else str(name)


def _templates(obj: Object) -> Iterator[dict[str, Any]]:
    """At any depth: StatefulSets, ephemeral volumes and other operators' kinds use these keys."""
    pending: list[Any] = [obj.get("spec")]
    for value in pending:
        if isinstance(value, list):
            pending += value
        elif isinstance(value, dict):
            if "volumeClaimTemplate" in value:
                yield dig_map(value, "volumeClaimTemplate")
            if "volumeClaimTemplates" in value:
                yield from dig_maps(value, "volumeClaimTemplates")
            pending += value.values()
