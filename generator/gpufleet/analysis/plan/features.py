"""What the features' descriptors tell a plan: the impacts, and the types that they rely on."""

import json

from gpufleet.extension.planning.descriptors import FeatureImpacts, OperatorImpacts
from gpufleet.features import FEATURES
from gpufleet.kube.objects import Object, describe, dig

_WORDS = {int: "a whole number", str: "text", list: "a list"}
_LONGEST_VALUE = 40


def feature_impacts() -> list[FeatureImpacts]:
    return [module.IMPACTS for module in FEATURES.modules("impacts")]


def operator_impacts(key: str) -> OperatorImpacts:
    """Raises KeyError if its feature does not say what it does, since a guess may understate."""
    return {k: impacts for each in feature_impacts() for k, impacts in each.operators.items()}[key]


def misshapen(obj: Object) -> str | None:
    """Names the object and the field, if one has the wrong type."""
    known = (each.field_types.get(obj["kind"], {}) for each in feature_impacts())
    for path, wanted in (field for fields in known for field in fields.items()):
        value = dig(obj, *path.split("."))
        if value is not None and type(value) is not wanted:
            found = json.dumps(value, default=str)[:_LONGEST_VALUE]
            return f"{describe(obj)}: {path} is {found}, and must be {_WORDS[wanted]}"
    return None
