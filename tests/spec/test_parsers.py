"""The small parsers: exact cases first, then seeded fuzzing."""

import contextlib
import os
import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpufleet.kube.quantities import amount, respell_bytes
from gpufleet.spec.ranges import RangeError, expand, fold, indexes
from tests.support.repo import KUBE_EXAMPLES, ROOT, Repo

# FUZZ=50 runs fifty times as many examples.
SCALE = int(os.environ.get("FUZZ", "1"))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("dgx-[01-03,07]", ["dgx-01", "dgx-02", "dgx-03", "dgx-07"]),
        ("n[9-10]", ["n9", "n10"]),
        ("r[1-2]n[3,1]", ["r1n3", "r1n1", "r2n3", "r2n1"]),
        ("192.168.[0-1].0/24", ["192.168.0.0/24", "192.168.1.0/24"]),
        (["b", "a[1-2], c"], ["b", "a1", "a2", "c"]),
    ],
)
def test_range_lists(text, names):
    assert expand(text) == names


@pytest.mark.parametrize("text", ["a[", "a]", "a[]", "a[1-]", "a[[1]]", "a[b-c]", "a[1\u20132]"])
def test_bad_range_lists(text):
    with pytest.raises(RangeError):
        expand(text)


def test_index_lists():
    assert [indexes(text, 2) for text in ("0", "0-3,6", ["1", "0"], "All")] == [
        [0],
        [0, 1, 2, 3, 6],
        [1, 0],
        [0, 1],
    ]


def test_fold():
    assert fold(["dgx-01", "dgx-02", "dgx-04", "a100-1", "a100-2", "x"]) == [
        "dgx-[01-02,04]",
        "a100-[1-2]",
        "x",
    ]


def test_quantities():
    assert [amount(text) for text in ("16Gi", "16G", "1.5Ki", "1e3")] == [
        16 << 30,
        16 * 10**9,
        1536,
        1000,
    ]
    assert [amount(text, 1000) for text in ("500m", "0.25", "6")] == [500, 250, 6000]
    assert [amount(text) for text in ("16GB", "", "Gi", "-1")] == [None] * 4


@settings(max_examples=200 * SCALE)
@given(st.lists(st.text("ab-0019", min_size=1, max_size=6), max_size=12))
def test_folding_is_undone_by_expanding(names):
    assert expand(fold(names)) == names


@settings(max_examples=300 * SCALE)
@given(st.text("a0189-,[] .eEGimb\u0663\u00b2", max_size=24))
def test_any_text_is_parsed_or_refused(text):
    with contextlib.suppress(RangeError):
        assert len(expand(text, 50)) <= 50
    with contextlib.suppress(RangeError):
        assert len(indexes(text, 8)) <= 64
    assert (amount(text) or 0) >= 0
    if meant := respell_bytes(text):
        assert amount(meant)


PIECES = [
    *"{}[]:,-&*!|>#?~\"'\t\n\\\0\ufeff",
    *("null", "0", "-1", "1e999", "9" * 30, ": ", "\n  ", "<<: ", "&a ", "*a", '"\\ud800"', "[]"),
    *("extends: _site.yaml\n", "extends: [c.yaml]\n", "\n---\n", "mig: [{}]", "ignore: {a: b}"),
]
EDITS = st.tuples(st.integers(0, 1300), st.integers(0, 12), st.sampled_from(["", *PIECES]))


@settings(max_examples=150 * SCALE)
@given(st.sampled_from(KUBE_EXAMPLES), st.lists(EDITS, min_size=1, max_size=3))
def test_a_damaged_spec_gets_findings_or_renders(name, edits):
    text = (ROOT / "clusters" / f"{name}.yaml").read_text()
    for position, length, piece in edits:
        start = position % len(text)
        text = text[:start] + piece + text[start + length :]
    with tempfile.TemporaryDirectory() as folder:
        repo = Repo(folder).write(
            "clusters/_site.yaml", (ROOT / "clusters/_site.yaml").read_bytes()
        )
        findings = repo.write("clusters/c.yaml", text.encode()).findings()
        assert all(f["message"] and f["fix"] and f["line"] > 0 < f["column"] for f in findings)
        assert any(f["severity"] == "error" for f in findings) or repo.compiled().tree()


@settings(max_examples=60 * SCALE)
@given(st.lists(st.lists(st.integers(0, 4), max_size=3), min_size=5, max_size=5))
def test_any_graph_of_parents_is_merged_or_is_a_cycle(graph):
    def ancestors(number, chain):
        if number in chain:
            raise RecursionError
        return {number}.union(*(ancestors(parent, (*chain, number)) for parent in graph[number]))

    with tempfile.TemporaryDirectory() as folder:
        repo = Repo(folder).write("clusters/c.yaml", {"extends": "_0.yaml"})
        for number, parents in enumerate(graph):
            own = {"tenants": {f"t{number}": {}}, "nodeOS": f"os{number}"}
            repo.write(
                f"clusters/_{number}.yaml", {"extends": [f"_{p}.yaml" for p in parents], **own}
            )
        try:
            expected = {f"t{number}" for number in ancestors(0, ())}
        except RecursionError:
            assert repo.rules() == ["invalid-extends"]
        else:
            data = repo.compiled().source.data
            assert (set(data["tenants"]), data["nodeOS"]) == (expected, "os0")
