"""Folders that are built together give what real kustomize gives for each alone."""

import random

import pytest

from gpufleet.tools import kustomize
from gpufleet.tools.documents import split_documents
from gpufleet.tools.kustomize_batches import build_all
from gpufleet.tools.kustomize_runs import build_alone, build_together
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
    assert len(dict(build_all(folders))) == 3 and len(runs) == 1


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


def manifest(kind, name, metadata="", body="", api="v1"):
    return f"apiVersion: {api}\nkind: {kind}\nmetadata:\n  name: {name}\n{metadata}{body}"


def role(namespace):
    api = "rbac.authorization.k8s.io/v1"
    return manifest("ClusterRole", "r", f"  namespace: {namespace}\n", api=api)


MAP = manifest("ConfigMap", "settings")
POD = manifest("Pod", "p", body="spec:\n  volumes:\n  - configMap:\n      name: settings\n")
ANNOTATED = "  annotations:\n    {}: enabled\n".format


def listing_folders(top, *contents):
    """Folders with the same kustomization, each with the texts of its two files."""
    folders = [top / str(index) for index in range(len(contents))]
    for folder, (first, second) in zip(folders, contents, strict=True):
        folder.mkdir(parents=True)
        (folder / "kustomization.yaml").write_text("kind: Kustomization\nresources: [a, b]\n")
        (folder / "a").write_text(first)
        (folder / "b").write_text(second)
    return folders


def outcome(result):
    return result if isinstance(result, list) else result.message


def assert_as_alone(folders):
    built = {folder: outcome(result) for folder, result in build_all(folders)}
    assert built == {folder: outcome(build_alone(folder)) for folder in folders}
    return [isinstance(built[folder], list) for folder in folders]


def test_a_file_that_many_folders_list_is_built_once(tmp_path, runs, monkeypatch):
    parts = []
    monkeypatch.setattr(
        "gpufleet.tools.kustomize_batches.build_together",
        lambda some: parts.extend(some) or build_together(some),
    )
    own = [manifest("Secret", f"s{number}") for number in range(4)]
    folders = listing_folders(tmp_path, *((MAP, text) for text in own))
    assert all(assert_as_alone(folders))
    assert sorted(parts, key=str) == sorted(
        [folders[0], *(text.encode() for text in (MAP, *own[1:]))], key=str
    )


@pytest.mark.parametrize(
    ("first", "second", "builds"),
    [
        (MAP, MAP, False),
        (MAP, manifest("ConfigMap", "settings", "  namespace: default\n"), False),
        (MAP, manifest("ConfigMap", "settings", "  namespace: other\n"), True),
        (manifest("Secret", "'1'"), manifest("Secret", "1"), False),
        (role("a"), role("b"), False),
        (f"{role('a')}---\n{role('b')}", POD, False),
        (MAP, "", True),
        (MAP, "[", False),
        (MAP, "apiVersion: v1\nkind: Pod\n", False),
        (MAP, "{apiVersion: v1, kind: Secret, metadata: {name: s}}", True),
        (MAP, manifest("Secret", "s", body='type: "a\napiVersion: b"\n'), True),
        (MAP, "apiVersion: v1\nkind: List\nitems:\n- " + MAP.replace("\n", "\n  "), False),
        (MAP + ANNOTATED("internal.config.kubernetes.io/needsHashSuffix"), POD, True),
        (MAP + ANNOTATED("config.kubernetes.io/local-config"), POD, True),
    ],
)
def test_files_that_act_on_each_other_give_what_their_folder_gives(
    tmp_path, runs, first, second, builds
):
    folders = listing_folders(tmp_path, (MAP, POD), (first, second))
    assert assert_as_alone(folders) == [True, builds]


@pytest.mark.parametrize(
    ("line", "builds"),
    [
        ("apiVersion: v1", False),
        ("patches: [{target: {kind: Pod}, patch: '- {op: remove, path: /spec}'}]", True),
    ],
)
def test_a_shared_kustomization_acts_on_every_folder(tmp_path, runs, monkeypatch, line, builds):
    # So that the first folder's failure does not take the files of the second with it.
    monkeypatch.setattr("gpufleet.tools.kustomize_batches._OBJECTS_PER_RUN", 1)
    folders = listing_folders(tmp_path, (MAP, POD), (role("a"), POD))
    for folder in folders:
        with (folder / "kustomization.yaml").open("a") as file:
            print(line, file=file)
    assert assert_as_alone(folders) == [builds, builds]


def test_random_edits_of_a_file_give_what_its_folder_gives(tmp_path, runs):
    chance, verdicts = random.Random(1), set()
    for case in range(40):
        lines = f"{POD}---\n{role('a')}".splitlines(keepends=True)
        for _ in range(chance.randint(1, 3)):
            other = chance.choice([*lines, *MAP.splitlines(keepends=True), "", f"---\n{MAP}"])
            at = chance.randrange(len(lines))
            lines[at : at + chance.randint(0, 1)] = [other]
        folders = listing_folders(tmp_path / str(case), (MAP, POD), (MAP, "".join(lines)))
        verdicts.add(assert_as_alone(folders)[1])
    assert verdicts == {True, False}
