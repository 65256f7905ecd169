"""The writer owns only what it wrote."""

import json
import os
import shutil

import pytest

from tests.support.repo import KUBERNETES, OPENSHIFT

JOB = "workloads: {w: {type: job, image: app:1}}"
LISTING = "overlays/c/.gpufleet.json"


@pytest.fixture
def rendered(repo):
    repo.cluster(KUBERNETES, JOB).run("render")
    return repo


def stamps(repo):
    return {path: os.stat(repo.root / path).st_ino for path in repo.files()}


def test_an_edit_rewrites_only_the_files_that_it_concerns(rendered):
    before = stamps(rendered)
    assert "up to date" in rendered.run("render").stderr
    rendered.edit("clusters/c.yaml", "app:1", "app:2").run("render")
    changed = [path for path, inode in stamps(rendered).items() if before[path] != inode]
    assert changed == ["overlays/.gpufleet-inputs", "overlays/c/workload-w/job.yaml"]


def test_check_names_stale_files_and_writes_nothing(rendered):
    rendered.run("render", "--check")
    before = rendered.cluster(KUBERNETES).files()
    output = rendered.run("render", "--check", status=1).stdout
    assert "would delete overlays/c/workload-w/job.yaml" in output
    assert "would update overlays/c/README.md" in output
    assert rendered.files() == before


def test_line_ends_are_no_difference(rendered):
    for path, content in rendered.files().items():
        rendered.write(path, content.replace(b"\n", b"\r\n"))
    rendered.run("render", "--check")


def test_a_hand_edit_or_a_lost_file_is_repaired(rendered):
    expected = rendered.files()
    rendered.write("overlays/c/README.md", "edited")
    shutil.rmtree(rendered.root / "overlays/c/nfd")
    rendered.run("render", "--check", status=1)
    rendered.run("render")
    assert rendered.files() == expected


def test_users_files_survive_edits_and_pruning(rendered):
    own = ["overlays/NOTES.md", "overlays/c/workload-w/mine.yaml", "overlays/mine/a.yaml"]
    for path in own:
        rendered.write(path, "mine")
    rendered.cluster(KUBERNETES).run("render")
    assert not (rendered.root / "overlays/c/workload-w/job.yaml").exists()
    (rendered.root / "clusters/c.yaml").unlink()
    rendered.run("render", "--prune")
    assert rendered.files() == dict.fromkeys(own, b"mine")


def test_a_file_of_someone_elses_is_never_overwritten(repo):
    repo.cluster(KUBERNETES).write("overlays/c/README.md", "mine")
    assert "output-path-taken" in repo.run("render", status=1).stdout
    assert repo.files() == {"overlays/c/README.md": b"mine"}


def test_a_cluster_whose_spec_is_gone_keeps_its_folder(rendered):
    rendered.cluster(OPENSHIFT, name="other").run("render")
    before = rendered.files()
    (rendered.root / "clusters/c.yaml").unlink()
    assert "spec-is-gone" in rendered.run("render", status=1).stdout
    rendered.run("render", "other")
    assert rendered.files() == before
    rendered.run("render", "--prune")
    assert sorted(os.listdir(rendered.root / "overlays")) == [".gpufleet-inputs", "_base", "other"]
    assert os.listdir(rendered.root / "overlays/_base") == ["openshift-26.7"]


def test_a_broken_spec_is_not_pruned(rendered):
    before = rendered.files()
    rendered.write("clusters/c.yaml", "{").run("render", "--prune", status=1)
    assert rendered.files() == before


def test_rendering_one_cluster_never_changes_what_another_builds(rendered):
    rendered.cluster(KUBERNETES, name="other").run("render")
    rendered.cluster(OPENSHIFT).run("render", "c")
    assert (rendered.root / "overlays/_base/kubernetes-26.7/gpu-policy").is_dir()
    # As if an older gpufleet had written the base.
    rendered.edit("overlays/_base/kubernetes-26.7/gpu-policy/clusterpolicy.yaml", "25%", "50%")
    before = rendered.cluster(KUBERNETES).files()
    assert "base-is-shared" in rendered.run("render", "c", status=1).stdout
    assert rendered.files() == before
    rendered.run("render")


@pytest.mark.parametrize(
    "path",
    ["overlays", "overlays/_base", "overlays/c", "overlays/c/nfd", "overlays/c/README.md", LISTING],
)
def test_no_link_is_followed(rendered, path):
    outside = rendered.root.parent / "outside"
    outside.mkdir()
    shutil.move(rendered.root / path, outside / "moved")
    (rendered.root / path).symlink_to(outside / "moved")
    before = {file: file.read_bytes() for file in outside.rglob("*") if file.is_file()}
    output = rendered.cluster(OPENSHIFT).run("render", status=1).stdout
    assert "output-path-taken" in output
    assert {file: file.read_bytes() for file in outside.rglob("*") if file.is_file()} == before


def test_nothing_is_deleted_through_a_link(rendered):
    outside = rendered.root.parent / "outside"
    shutil.move(rendered.root / "overlays/c/workload-w", outside)
    (rendered.root / "overlays/c/workload-w").symlink_to(outside)
    rendered.cluster(KUBERNETES).run("render")
    assert sorted(os.listdir(outside)) == ["job.yaml", "kustomization.yaml"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"files": ["../../clusters/c.yaml"]}, "not in its folder"),
        ({"files": ["/etc/hostname"]}, "not in its folder"),
        ({"files": "a"}, "not a file list"),
        ({"format": 2}, "newer gpufleet"),
    ],
)
def test_a_file_list_that_cannot_be_trusted(rendered, change, words):
    listing = json.loads((rendered.root / LISTING).read_text())
    before = rendered.write(LISTING, json.dumps(listing | change)).files(".")
    assert words in rendered.run("render", status=1).stderr
    assert rendered.files(".") == before


def test_pruning_by_name_removes_only_those_folders_and_names_them(repo):
    for name in "abc":
        repo.cluster(KUBERNETES, name=name)
    repo.run("render")
    for name in "ab":
        (repo.root / f"clusters/{name}.yaml").unlink()

    def folders():
        return {path.split("/")[1] for path in repo.files()} - {"_base", ".gpufleet-inputs"}

    repo.run("render", "--prune", "c")
    assert folders() == {"a", "b", "c"}
    assert (
        "Would remove overlays/a/" in repo.run("render", "--prune", "--check", "a", status=1).stderr
    )
    assert "Removed overlays/a/" in repo.run("render", "--prune", "a").stderr
    assert folders() == {"b", "c"}
    assert "Removed overlays/b/" in repo.run("render", "--prune").stderr
    assert folders() == {"c"}
