"""Any spec either gets an error or gives objects that pass the strict schemas. It never raises."""

import random
import re

import pytest

from gpufleet.analysis.capacity import summarize
from gpufleet.findings import has_errors
from gpufleet.spec.schema import child, strict_schema, types_of
from tests.rules.tables import ARGOCD, FLUX, IB, Carried, Verbatim, app, mpi, write_cluster
from tests.rules.test_tables import CASES
from tests.support.programs import upstream_crds
from tests.support.repo import KUBERNETES, OPENSHIFT, spec
from tests.support.schemas import validate_objects

WORDS = [
    *("p", "w", "t", "ib", "gpu", "default", "1g.6gb", "a" * 63, "9", "a.b", "a.b/c", "A_b"),
    *("1Gi", "0.5", "50%", "n[1-2]", "ib[0-1]", "10.1.[0-1].0/24", "10.1.[0-1].1", "10.1.0.0/28"),
    *("fd00::/64", "580.126.20", "v26.7.1", "ubuntu24.04", "/data", "a:NoExecute", "a30"),
    *("https://example.com/x", "example.com/a/b", "0000:17:00.0", "ib0"),
]
JUNK = [None, "", "x", -1, 2, 1.5, True, [], ["x"], [None], [{}], [[]], {}, {"name": []}, {"a": {}}]
FREE_FORM = ("pod", "values", "patches", "manifests", "gpuModels", "ignore", "platform", "name")


def sample(rng, schema):
    """A value of the right type, and most often of the right form."""
    kind = rng.choice(types_of(schema) or ["string"])
    if "enum" in schema:
        return rng.choice(schema["enum"])
    if kind == "boolean":
        return rng.random() < 0.5
    if kind == "integer":
        least = schema.get("minimum", 0)
        return rng.choice([least, least + 1, least + 2, schema.get("maximum", 9)])
    if kind == "array":
        return [sample(rng, schema["items"]) for _ in range(rng.randint(1, 2))]
    if kind == "object":
        value = {key: sample(rng, child(schema, key)) for key in schema.get("required", ())}
        return value if "properties" in schema else set_a_key(rng, schema, value)
    return rng.choice([w for w in WORDS if re.search(schema.get("pattern", ""), w)] or WORDS)


def set_a_key(rng, schema, data):
    if "properties" in schema:
        key = rng.choice([key for key in schema["properties"] if key not in FREE_FORM])
    else:
        key = rng.choice([*data, *data, sample(rng, schema.get("propertyNames", {}))])
    inner = child(schema, key)
    if types_of(inner) != ["object"]:
        return data | {key: sample(rng, inner)}
    return data | {key: set_a_key(rng, inner, data.get(key) or sample(rng, inner))}


def generated_spec(rng):
    """Near misses of the rule tables, mixed, with a few keys of the schema set at random."""
    layers = [layer for case in rng.sample(CASES, 2) for layer in case.layers(case.good)]
    layers = [layer for layer in layers if not isinstance(layer, Carried | Verbatim)]
    data = spec(KUBERNETES, *layers, rng.choice([{}, ARGOCD, FLUX]))
    for _ in range(rng.randint(0, 3)):
        section = rng.choice(["pools", "workloads", "fabrics", None])
        if section in data:
            data[section] = set_a_key(rng, child(strict_schema(), section), data[section])
        else:
            data = set_a_key(rng, strict_schema(), data)
    return data


def test_a_spec_without_errors_gives_valid_objects(repo):
    upstream_crds()
    passed = 0
    for seed in range(700):
        data = generated_spec(random.Random(seed))
        compiled = repo.write("clusters/c.yaml", data).compiled(data.get("name", "c"))
        if not has_errors(compiled.findings):
            passed += 1
            assert compiled.tree() and summarize(compiled.outcome).pools
            about = {key: data.get(key) for key in ("platform", "version", "stack")}
            objects = list(compiled.outcome.built.objects())
            assert not objects or validate_objects(objects, **about) == [], seed
    assert passed > 100


def pointers(value, path=""):
    steps = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for step in steps:
        here = f"{path}/{str(step).replace('/', '~1')}"
        yield here
        yield from pointers(value[step], here)


@pytest.mark.parametrize(
    ("platform", "engine"),
    [(KUBERNETES, FLUX), (OPENSHIFT, ARGOCD)],
    ids=["kubernetes", "openshift"],
)
def test_no_patch_makes_a_rule_raise(repo, platform, engine):
    layers = [
        *(platform, engine, IB, mpi("fabric: ib, pool: p, tenant: t")),
        app("pool: q, port: 80, expose: {host: a.example.com}", "web"),
        "workloads: {sd: {type: stable-diffusion, pool: r}}",
        "tenants: {t: {privileged: true, groups: [a], quota: {gpu: 8}}}",
        "fabrics: {ib: {maxUnavailable: 2}}",
        """
        pools:
          q: {nodes: q, gpu: a30, gpusPerNode: 1, mig: [{profiles: {1g.6gb: 4}}]}
          r: {nodes: r, gpu: l4, gpusPerNode: 1, sharing: {mode: mps, replicas: 2}}
        """,
    ]
    write_cluster(repo, layers)
    compiled, rng, reported = repo.compiled(), random.Random(0), set()
    assert compiled.findings == []
    by_kind = {obj["kind"]: obj for obj in compiled.outcome.built.objects()}
    for _ in range(60):
        patches = {}
        for kind, obj in by_kind.items():
            operation = {"op": "replace", "path": rng.choice(list(pointers(obj)))}
            operation["value"] = rng.choice(JUNK)
            patches[kind.lower()] = {"target": {"kind": kind}, "ops": [operation]}
        write_cluster(repo, [*layers, Verbatim(patches=patches)])
        reported |= {finding.rule for finding in repo.compiled().findings}
    assert len(reported) > 8
