"""Ways to lay users' data over ours. Each returns new data and leaves its arguments alone."""

from typing import Any

from gpufleet.kube.objects import copy

# The lists of a pod whose entries have an identity, and the key that holds it.
_POD_LISTS = {
    "containers": "name",
    "initContainers": "name",
    "env": "name",
    "volumes": "name",
    "imagePullSecrets": "name",
    "volumeMounts": "mountPath",
    "ports": "containerPort",
}
# Lists that a pod's own settings depend on, so that a user's entries are added to ours.
_POD_SETS = ("tolerations", "add")


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [without_nulls(item) for item in value if item is not None]
    return value


def merge_patch(target: Any, patch: Any, *, keep_nulls: bool = False) -> Any:
    """RFC 7386. Helm values keep their nulls, which unset the chart's defaults."""
    if not isinstance(patch, dict):
        return copy(patch)
    merged = copy(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None and not keep_nulls:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value, keep_nulls=keep_nulls)
    return merged


def merge_pod(target: Any, patch: Any, key: str = "") -> Any:
    """A merge patch in which containers, variables, volumes and the like match by name."""
    if isinstance(target, list) and isinstance(patch, list):
        if key in _POD_LISTS:
            return _merge_by(_POD_LISTS[key], target, patch)
        if key in _POD_SETS:
            return copy(target) + [without_nulls(item) for item in patch if item not in target]
    if not (isinstance(target, dict) and isinstance(patch, dict)):
        return without_nulls(patch)
    merged = copy(target)
    for name, value in patch.items():
        if value is None:
            merged.pop(name, None)
        else:
            merged[name] = merge_pod(merged.get(name), value, name)
    return merged


def _merge_by(key: str, target: list[Any], patch: list[Any]) -> list[Any]:
    merged: list[Any] = copy(target)
    places = {str(item[key]): index for index, item in enumerate(target) if key in item}
    for item in patch:
        index = places.get(str(item.get(key))) if isinstance(item, dict) else None
        if index is not None:
            merged[index] = merge_pod(merged[index], item)
        elif item is not None:
            merged.append(without_nulls(item))
    return merged
