"""The strict schemas. kubeconform and the validator in memory must give the same verdicts."""

import json
import re

import pytest

from gpufleet.catalog.upstream import crd_files
from gpufleet.tools import crd_schemas, kubeconform
from gpufleet.tools.builtin_schemas import nearest_minor
from gpufleet.tools.crd_schemas import convert
from gpufleet.tools.schema_set import SchemaSet, kind_of, upstream_schemas
from tests.support.programs import program, upstream_crds
from tests.support.schemas import validate_objects
from tests.tools.schema_cases import CRD, INVALID, VALID
from tests.tools.trees import manifest


@pytest.fixture(scope="module", autouse=True)
def crds():
    upstream_crds()


@pytest.fixture(scope="module")
def refused_by_kubeconform():
    program("kubeconform")
    objects = [*VALID, *(invalid for invalid, _ in INVALID)]
    schemas = SchemaSet(34, crd_files(), convert(CRD))
    known = {kind: schemas.schema(kind) for kind in map(kind_of, objects)}
    return kubeconform.refusals([json.dumps(item) for item in objects], known)


@pytest.mark.parametrize("valid", VALID)
def test_valid(valid, refused_by_kubeconform):
    assert validate_objects([CRD, valid], version="1.34") == []
    assert json.dumps(valid) not in refused_by_kubeconform


@pytest.mark.parametrize(("invalid", "expected"), INVALID)
def test_invalid(invalid, expected, refused_by_kubeconform):
    [problem] = validate_objects([CRD, invalid], version="1.34")
    assert f"{problem.field}: {problem.message}. {problem.fix}".startswith(expected)
    assert json.dumps(invalid) in refused_by_kubeconform


@pytest.mark.parametrize(
    ("api_version", "kind", "fix"),
    [
        ("nvidia.com/v2", "ClusterPolicy", "Use apiVersion nvidia.com/v1."),
        ("nvidia.com/v1", "Clusterpolicy", 'Did you mean "ClusterPolicy"?'),
        ("v1", "Deployment", "Did you mean apiVersion apps/v1?"),
        ("batch/v1beta1", "CronJob", "Use apiVersion batch/v1."),
    ],
)
def test_a_near_miss_of_a_kind_is_named(api_version, kind, fix):
    [problem] = validate_objects([manifest(api_version, kind)], version="1.34")
    assert problem.fix.startswith(fix)


def test_each_stack_has_its_own_schemas():
    driver = manifest("nvidia.com/v1alpha1", "NVIDIADriver", spec={"upgradePolicy": {}})
    assert validate_objects([driver], stack="26.7") == []
    [problem] = validate_objects([driver], stack="26.3")
    assert problem.field == "spec.upgradePolicy"


def test_a_version_that_is_not_shipped_takes_the_nearest():
    assert nearest_minor(33) == 33
    assert nearest_minor(1) < 33 < nearest_minor(99) == nearest_minor(None)


@pytest.mark.parametrize("stack", ["26.3", "26.7"])
def test_every_upstream_kind_is_listed_and_closed_in_both_validators(stack):
    program("kubeconform")
    schemas = SchemaSet(34, crd_files(stack), {})
    known = {}
    for file in crd_files(stack):
        names = upstream_schemas(file)
        assert {"/".join(name.split("/")[::2]) for name in names} == set(file.kinds)
        known |= {name: schemas.schema(name) for name in names}
    objects = [manifest(*name.rsplit("/", 1), misspelt=1) for name in known]
    refused = kubeconform.refusals([json.dumps(item) for item in objects], known)
    for item in objects:
        assert "misspelt" in [found.field for found in schemas.violations(item)]
        assert "'misspelt' not allowed" in refused[json.dumps(item)]


def test_a_pattern_that_ignores_case():
    pattern = crd_schemas._convert({"pattern": r"^(?i)(warn|[a-c_]\d)?$"})["pattern"]
    assert [bool(re.search(pattern, text)) for text in ("WARN", "B1", "d1", "bd")] == [
        True,
        True,
        False,
        False,
    ]
