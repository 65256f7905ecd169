"""The tests of a burn-in, and its place in `capacity` and `plan`."""

import json
from collections import Counter

import pytest

from gpufleet.features.burn_in.build import NODES_ANNOTATION
from gpufleet.features.burn_in.pairs import pairs
from gpufleet.kube.containers import all_containers
from tests.rules.tables import ARGOCD, EFA, app, fabric, load, pool
from tests.support.repo import KUBERNETES, spec

DGX = spec(
    fabric("link: infiniband, subnets: '10.1.[0-7].0/24'"), load("type: burn-in, fabric: ib")
)
DGX |= pool("machine: dgx-h100, gpu: null, gpusPerNode: null, nodes: 'n[1-4]', fabrics: {ib: {}}")


def burn_ins(objects):
    return [obj for obj in objects if obj["kind"] in ("Job", "MPIJob")]


def nodes_of(test):
    return tuple(test["metadata"]["annotations"][NODES_ANNOTATION].split(","))


def marks(repo, *layers):
    assert repo.cluster(KUBERNETES, *layers).findings() == []
    found = (
        (c.obj["kind"], c.variables.get("NCCL_TESTS_MIN_BW"))
        for c in all_containers(repo.objects())
    )
    return {kind: round(float(mark) * 0.9) for kind, mark in found if mark}


@pytest.mark.parametrize("size", range(2, 12))
def test_pairs_cover_every_node_form_no_circle_and_change(size):
    nodes, seen = [f"n{n}" for n in range(size)], set()
    for run in range(size):
        found = pairs(nodes, str(run))
        uses = Counter(node for pair in found for node in pair)
        # A circle needs at least two nodes that are each in two pairs.
        assert uses.keys() == set(nodes) and uses.total() == size + size % 2
        assert size == 2 or found != pairs(nodes, str(run + 1))
        assert size < 4 or size % 2 or not set(found) & set(pairs(nodes, str(run + 1)))
        seen |= set(found)
    assert len(seen) == size * (size - 1) // 2


def test_each_node_is_tested_alone_and_in_a_pair(repo):
    objects = repo.cluster(KUBERNETES, DGX, pool("maintenance: n4, nodes: 'n[1-5]'")).objects()
    assert sorted(map(nodes_of, burn_ins(objects))) == [
        ("n1",),
        ("n1", "n5"),
        ("n2",),
        ("n2", "n3"),
        ("n3",),
        ("n5",),
    ]
    assert "mpi" in repo.compiled().outcome.cluster.operators
    repo.cluster(KUBERNETES, DGX, load("fabric: null"))
    assert "mpi" not in repo.compiled().outcome.cluster.operators


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        ([DGX], {"Job": 460, "MPIJob": 250}),
        ([DGX, load("minBandwidth: 300")], {"Job": 460, "MPIJob": 300}),
        ([DGX, load("rails: [0], minNodeBandwidth: 400")], {"Job": 400}),
        ([DGX, pool("machine: dgx-a100-80gb")], {"Job": 228, "MPIJob": 170}),
        ([DGX, pool("machine: dgx-b200")], {}),
        ([EFA, load("type: burn-in, fabric: efa")], {"Job": 460, "MPIJob": 300}),
        ([load("type: burn-in, minBandwidth: 20")], {"Job": 20}),
    ],
)
def test_the_pass_marks(repo, layers, expected):
    assert marks(repo, *layers) == expected


def test_it_holds_no_gpu_in_capacity(repo):
    repo.cluster(KUBERNETES, DGX, app("replicas: 4, gpus: 8", "x"))
    found = json.loads(repo.run("capacity", "--format", "json").stdout)["clusters"]["c"]
    assert {name: each["running"] for name, each in found["workloads"].items()} == {"w": 0, "x": 4}
    assert repo.findings() == []


def test_another_run_is_planned_on_every_node(edited):
    assert edited([KUBERNETES, ARGOCD, DGX], load("run: '2'")).reach() == {
        "rerun": ["n1", "n2", "n3", "n4"]
    }
