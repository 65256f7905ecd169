"""The fields that a plan computes with. Patches, old commits and dumps can give them any type.

Every other field is only compared, or read through `dig`.
"""

from __future__ import annotations

import json
from collections.abc import Iterable

from gpufleet.kube.objects import Object, describe, dig

_TYPES: dict[str, dict[str, type]] = {
    "ClusterPolicy": {"spec.migManager.config.default": str},
    "SriovIBNetwork": {"spec.resourceName": str},
    "SriovNetwork": {"spec.resourceName": str},
    "SriovNetworkNodePolicy": {
        "spec.resourceName": str,
        **dict.fromkeys(("spec.numVfs", "spec.priority", "spec.mtu"), int),
        **dict.fromkeys(("spec.nicSelector.pfNames", "spec.nicSelector.rootDevices"), list),
    },
}
_WORDS = {int: "a whole number", str: "text", list: "a list"}
_LONGEST_VALUE = 40


class Misshapen(Exception):
    """The text names the object and the field."""


def misshapen(obj: Object) -> str | None:
    for path, wanted in _TYPES.get(obj["kind"], {}).items():
        value = dig(obj, *path.split("."))
        if value is not None and type(value) is not wanted:
            found = json.dumps(value, default=str)[:_LONGEST_VALUE]
            return f"{describe(obj)}: {path} is {found}, and must be {_WORDS[wanted]}"
    return None


def fits(obj: Object) -> bool:
    return misshapen(obj) is None


def require_shapes(objects: Iterable[Object]) -> None:
    if reason := next(filter(None, map(misshapen, objects)), None):
        raise Misshapen(reason)
