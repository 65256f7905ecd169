"""Ends names in a hash of the content, where an edit in place would not take effect.

Jobs are immutable or ignore edits, and some operators' pods do not notice a changed ConfigMap.
Kustomize's own hashing misses references in custom resources.
"""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from gpufleet.extension.built import HASH_LENGTH, Built, traced
from gpufleet.kube.kinds import kinds
from gpufleet.kube.objects import Object, dig_map
from gpufleet.memo import remembered
from gpufleet.model.cluster import Cluster


def mark_hashed(cluster: Cluster, built: Built) -> None:
    """Notes which of our own objects get a hash."""
    own = {name: each.hashed_kinds for name, each in cluster.features.components.items()}
    for component in built.components:
        hashed = kinds("job") if component.cascades else own.get(component.name, ())
        for obj in component.objects:
            if obj["kind"] in hashed:
                traced(obj).origin = built.origin(obj)._replace(stem=obj["metadata"]["name"])


@remembered
def _content_hash(obj: Object) -> str:
    return hashlib.sha256(json.dumps(obj, sort_keys=True).encode()).hexdigest()[:HASH_LENGTH]


def apply_hashes(cluster: Cluster, built: Built) -> None:
    """A patched name stands."""
    maps = {}
    for obj in built.objects():
        stem, metadata = built.origin(obj).stem, obj["metadata"]
        if metadata["name"] == stem:
            metadata["name"] = f"{stem}-{_content_hash(obj)}"
        if stem and obj["kind"] == "ConfigMap":
            maps[stem] = metadata["name"]
    for reference, _ in _map_references(cluster, built):
        if str(reference.get("name")) in maps:
            reference["name"] = maps[reference["name"]]


def retained_maps(cluster: Cluster, built: Built) -> list[Object]:
    references = _map_references(cluster, built)
    names = [reference.get("name") for reference, fate in references if fate == "retained"]
    return [obj for obj in built.objects("ConfigMap") if obj["metadata"]["name"] in names]


def _map_references(cluster: Cluster, built: Built) -> Iterator[tuple[dict[str, Any], str]]:
    resources = cluster.features.custom_resources
    for obj in built.objects(*resources):
        for path, fate in resources[obj["kind"]].config_maps.items():
            yield dig_map(obj, *path), fate
