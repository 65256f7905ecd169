"""What makes a fleet quick to render changes no result."""

import os

import pytest

from gpufleet.memo import remembered
from gpufleet.parallel import map_in_batches
from tests.support.repo import KUBERNETES


@pytest.mark.parametrize("jobs", [1, 2, 3])
def test_batches_give_each_item_once_and_in_order(jobs, monkeypatch):
    monkeypatch.setenv("GPUFLEET_JOBS", str(jobs))
    for size in (0, 1, 2, 3, 7, 33, 200):
        assert list(map_in_batches(list, range(size))) == list(range(size))


def test_what_python_takes_for_equal_is_remembered_apart():
    calls = []
    spell = remembered(lambda value: calls.append(value) or repr(value))
    values = [1, True, 1.0, "1", {"a": 1, "b": 2}, {"b": 2, "a": 1}]
    assert list(map(spell, values * 2)) == list(map(repr, values * 2))
    assert len(calls) == len(values)
    assert spell("\udc80") == repr("\udc80")


def test_what_is_not_asked_for_again_is_forgotten():
    calls = []
    length = remembered(lambda text: calls.append(text) or len(text))
    for number in range(40):
        length("often")
        length(f"{number:0100000}")
    length(f"{0:0100000}")
    assert calls.count("often") == 1 and len(calls) == 42


def test_files_that_were_staged_before_an_error_are_discarded(repo):
    for name in "abc":
        repo.cluster(KUBERNETES, name=name)
    repo.write("clusters/d.yaml", "{").run("render", status=1)
    assert not os.path.lexists(repo.root / "overlays")


def test_a_patch_finds_what_an_earlier_one_renamed_and_not_what_it_removed(repo):
    patches = """
    workloads: {v: {type: deployment, image: app:1}, w: {type: deployment, image: app:1}}
    patches:
      a: {target: {kind: Deployment, name: w}, merge: {metadata: {name: x}}}
      b: {target: {kind: Deployment, name: x}, merge: {metadata: {labels: {seen: "yes"}}}}
      c: {target: {kind: Deployment, name: v}, remove: true}
      d: {target: {kind: Deployment, name: "[vw]"}, remove: true}
    """
    output = repo.cluster(KUBERNETES, patches).run("check", status=1).stdout
    assert output.count("matches nothing") == 1 and "patch d matches nothing" in output
