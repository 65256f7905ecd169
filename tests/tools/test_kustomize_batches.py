"""Folders that are built together give what real kustomize gives for each alone."""

import pytest

from gpufleet.tools import kustomize
from gpufleet.tools.documents import split_documents
from gpufleet.tools.kustomize_batches import build_all
from tests.support.programs import program
from tests.support.repo import KUBERNETES


@pytest.fixture
def runs(monkeypatch):
    program("kustomize")
    found, build = [], kustomize.build
    monkeypatch.setattr(kustomize, "build", lambda folder: found.append(folder) or build(folder))
    monkeypatch.setattr("gpufleet.tools.kustomize_batches.cores", lambda: 2)
    return found


def rendered(repo):
    repo.run("render")
    return sorted(path.parent for path in repo.root.glob("overlays/[!_]*/*/kustomization.yaml"))


def test_the_examples_take_few_runs_and_give_the_same_text(repo, runs):
    folders = rendered(repo.examples("ai-factory", "dgx-airgap", "home-lab"))
    built = dict(build_all(folders))
    assert len(runs) < 5 < 30 < len(folders)
    for folder in folders:
        assert built[folder] == sorted(split_documents(kustomize.build(folder)))


def test_a_folder_that_many_clusters_have_is_built_once(repo, runs):
    for name in "abc":
        repo.cluster(KUBERNETES, name=name)
    folders = [each for each in rendered(repo) if each.name == "gpu-policy"]
    assert len(dict(build_all(folders))) == 3 and runs == folders[:1]


@pytest.mark.parametrize(
    "text",
    [
        "{kind: Kustomization, resources: [gone.yaml]}",
        "{kind: Kustomization, resources: [namespace.yaml, namespace.yaml]}",
        "{kind: Kustomization, resources: [../namespaces]}",
        "{kind: Kustomization, resources: [../../b/namespaces/namespace.yaml]}",
        "{kind: Kustomization, resources: [namespace.yaml], patches: [{target: {}, patch: x}]}",
        "{kind: Kustomization, resources: []}",
        "[",
    ],
)
def test_a_folder_that_kustomize_refuses_fails_alone(repo, runs, text):
    folders = rendered(repo.cluster(KUBERNETES, name="a").cluster(KUBERNETES, name="b"))
    broken = repo.root / "overlays/a/namespaces"
    (broken / "kustomization.yaml").write_text(text)
    expected = []
    try:
        kustomize.build(broken)
    except kustomize.BuildError:
        expected = [broken]
    assert [f for f, result in build_all(folders) if not isinstance(result, list)] == expected
    assert expected or "[]" in text
