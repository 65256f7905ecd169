"""A feature says what its objects do, and nothing is assumed in its place."""

import pytest
from msgspec.structs import fields, replace

from gpufleet.analysis.plan.features import feature_impacts
from gpufleet.extension.planning.descriptors import FeatureImpacts, OperatorImpacts, ValueImpacts
from gpufleet.features import FEATURES
from gpufleet.features.nfd import impacts
from tests.plan.sites import SITE


def test_every_operator_has_its_impacts_once():
    keys = [key for feature in feature_impacts() for key in feature.operators]
    assert sorted(keys) == sorted(FEATURES.operators)


@pytest.mark.parametrize("descriptor", [FeatureImpacts, OperatorImpacts, ValueImpacts])
def test_no_field_has_a_default(descriptor):
    assert {each.required for each in fields(descriptor)} == {True}


def test_an_upgrade_is_not_guessed_for_an_operator_without_impacts(edited, monkeypatch):
    monkeypatch.setattr(impacts, "IMPACTS", replace(impacts.IMPACTS, operators={}))
    with pytest.raises(KeyError, match="nfd"):
        edited(SITE, "operators: {nfd: {version: 0.19.1}}")
