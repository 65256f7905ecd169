"""Whatever is done to its input, `import` gives a spec or a message. FUZZ_ROUNDS runs it longer."""

import json
import os
import random

import pytest
import yaml

from gpufleet.dumps.reading import Dump, parse_objects
from gpufleet.findings import GpufleetError
from gpufleet.importer.adoption import import_cluster
from gpufleet.kube.objects import copy
from tests.features.gpu import test_import_operators
from tests.features.network import test_import_fabrics
from tests.importer.sites import objects
from tests.importer.test_round_trip import MORE, NAMES
from tests.support.nodes import node_list, predicted_nodes
from tests.support.repo import Repo

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "40"))
ODD = [
    None,
    True,
    False,
    0,
    -1,
    3,
    10**12,
    1.5,
    "",
    "0",
    "999999999",
    "x",
    "A b",
    "a[1",
    "{",
    "é\n",
    "all",
    "x" * 300,
]
ODD += [
    [],
    {},
    [None],
    [[]],
    ["x"],
    [{}],
    {"x": None},
    {"name": []},
    {"": ""},
    "::/0",
    "0.0.0.0/0",
    "[1]",
]
READ_KINDS = "ClusterPolicy ConfigMap NVIDIADriver NicClusterPolicy IPPool IPoIBNetwork"
READ_KINDS += " Subscription OperatorGroup"


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("samples")).examples("mixed-prod")
    for name, layers in MORE.items():
        repo.cluster(*layers, name=name)
    found = []
    for name in ("mixed-prod", *MORE):
        compiled = repo.compiled(name)
        kept = [
            obj
            for obj in compiled.outcome.built.objects()
            if obj["kind"] in READ_KINDS.split()
            or obj["kind"].startswith(("Sriov", "NodeFeature"))
            or "chart" in obj.get("spec", {}).get("source", "")
        ]
        found += [kept + predicted_nodes(compiled, NAMES)[-6:], kept]
    helm = objects(test_import_operators.FLUX % json.dumps(test_import_operators.VALUES))
    nodes = [test_import_fabrics.host("a", test_import_fabrics.VFS), test_import_operators.SHARED]
    return [*found, helm + nodes + test_import_fabrics.RAILS]


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


def mutate(rng, value):
    every = list(slots(value))
    for holder, key in rng.sample(every, min(len(every), rng.choice([1, 3, 12]))):
        old = holder[key]
        if isinstance(old, str) and ("\n" in old or old.startswith('{"')) and rng.random() < 0.8:
            inner = [yaml.safe_load(old)]
            mutate(rng, inner)
            holder[key] = json.dumps(inner[0])
        elif isinstance(holder, dict) and rng.random() < 0.2:
            del holder[key]
        else:
            other, its_key = rng.choice(every)
            borrowed = other.get(its_key) if isinstance(other, dict) else other[its_key]
            holder[key] = copy(borrowed if rng.random() < 0.3 else rng.choice(ODD))


def survives(data):
    try:
        imported = import_cluster(Dump(parse_objects(data, "f")))
    except GpufleetError as error:
        assert error.message and error.fix
        return False
    assert yaml.load(imported.text, yaml.CSafeLoader)["apiVersion"] == "gpufleet/v1"
    assert not [
        f
        for f in imported.findings
        if f.rule in ("yaml-syntax", "duplicate-key", "patch-fails", "patch-matches-nothing")
    ]
    return True


def test_odd_values(samples):
    imported = 0
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        sample = copy(rng.choice(samples))
        mutate(rng, sample)
        print("seed", seed)
        imported += survives(json.dumps(node_list(sample)).encode())
    assert imported > ROUNDS / 3


def test_damaged_bytes(samples):
    texts = [json.dumps(node_list(samples[-1]), indent=1), yaml.safe_dump_all(samples[-1])]
    outcomes = set()
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        data = bytearray(rng.choice(texts).encode())
        start = rng.randrange(len(data))
        data[start : start + rng.choice([0, 1, 40])] = rng.choice(
            [b"", b"x", b"\n", b'"', b"{{", b"\xff", b"*a", b"\t", b": "]
        )
        print("seed", seed)
        outcomes.add(survives(bytes(data)))
    assert outcomes == {True, False}
