"""The fields that a plan computes with. Patches, commits and dumps can give them any type."""

import json

from gpufleet.analysis.plan.features import feature_impacts
from gpufleet.kube.objects import Object, describe, dig

_WORDS = {int: "a whole number", str: "text", list: "a list"}
_LONGEST_VALUE = 40


def misshapen(obj: Object) -> str | None:
    """Names the object and the field, if one has the wrong type."""
    known = (each.field_types.get(obj["kind"], {}) for each in feature_impacts())
    for path, wanted in (field for fields in known for field in fields.items()):
        value = dig(obj, *path.split("."))
        if value is not None and type(value) is not wanted:
            found = json.dumps(value, default=str)[:_LONGEST_VALUE]
            return f"{describe(obj)}: {path} is {found}, and must be {_WORDS[wanted]}"
    return None
