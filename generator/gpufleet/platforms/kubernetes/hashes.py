"""Ends names in a hash of the content, where an edit in place would not take effect.

Jobs are immutable, an MPIJob ignores edits, and the GPU Operator's pods do not notice a changed
ConfigMap. Kustomize's own hashing misses references in custom resources.
"""

from __future__ import annotations

import hashlib
import json

from gpufleet.extension.built import HASH_LENGTH, Built
from gpufleet.kube.objects import Object, dig_map

_HASHED = {"gpu-policy": ("ConfigMap",), "workload": ("Job", "MPIJob")}
# Where a ClusterPolicy or an NVIDIADriver names one of our ConfigMaps.
_REFERENCES = (
    ("spec", "devicePlugin", "config"),
    ("spec", "migManager", "config"),
    ("spec", "driver", "kernelModuleConfig"),
    ("spec", "kernelModuleConfig"),
)


def mark_hashed(built: Built) -> None:
    """Notes which of our own objects get a hash."""
    for component in built.components:
        kinds = _HASHED.get("workload" if component.cascades else component.name, ())
        for obj in component.objects:
            if obj["kind"] in kinds:
                built.origins[id(obj)] = built.origin(obj)._replace(stem=obj["metadata"]["name"])


def hashed_name(obj: Object, stem: str) -> str:
    content = {**obj, "metadata": {**obj["metadata"], "name": stem}}
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
    return f"{stem}-{digest[:HASH_LENGTH]}"


def apply_hashes(built: Built) -> None:
    """Runs after patches, so that a patched edit takes effect too. A patched name stands."""
    maps = {}
    for obj in built.objects():
        stem = built.origin(obj).stem
        if stem is not None:
            if obj["metadata"]["name"] == stem:
                obj["metadata"]["name"] = hashed_name(obj, stem)
            if obj["kind"] == "ConfigMap":
                maps[stem] = obj["metadata"]["name"]
    for policy in built.objects("ClusterPolicy", "NVIDIADriver"):
        for path in _REFERENCES:
            reference = dig_map(policy, *path)
            if str(reference.get("name")) in maps:
                reference["name"] = maps[reference["name"]]
