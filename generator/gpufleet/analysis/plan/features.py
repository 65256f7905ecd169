"""The features' descriptors, which the rest of this package runs."""

from gpufleet.extension.planning.descriptors import FeatureImpacts, OperatorImpacts
from gpufleet.features import FEATURES


def feature_impacts() -> list[FeatureImpacts]:
    return [module.IMPACTS for module in FEATURES.modules("impacts")]


def operator_impacts(key: str) -> OperatorImpacts:
    """Raises KeyError if its feature does not say what it does, since a guess may understate."""
    return {k: impacts for each in feature_impacts() for k, impacts in each.operators.items()}[key]
