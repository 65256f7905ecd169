"""What `--base` reads from Git, and what it does with a base that is odd or broken."""

import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpufleet.analysis.plan.kustomization import Unbuildable, build
from gpufleet.extension.planning.edits import edits
from tests.plan.sites import DGX, EVERY_NODE, MORE_VFS, SITE, patch, spec_patch
from tests.support.history import History, git
from tests.support.repo import KUBERNETES, ROOT, kustomize, spec

POLICY = "overlays/_base/kubernetes-26.7/gpu-policy/clusterpolicy.yaml"


def overlay_files(root):
    top = root / "overlays"
    return {p.relative_to(top).as_posix(): p.read_bytes() for p in top.rglob("*") if p.is_file()}


def assert_builds_as_kustomize(root, folder):
    def key(obj):
        return obj["kind"], obj["metadata"].get("namespace", ""), obj["metadata"]["name"]

    ours = sorted(build(overlay_files(root), folder), key=key)
    assert ours
    assert ours == sorted(kustomize(root / "overlays" / folder), key=key)


@pytest.mark.parametrize("cluster", ["a30-mig", "dgx-airgap", "mixed-prod"])
def test_the_builder_gives_what_kustomize_gives(cluster):
    for file in sorted((ROOT / "overlays" / cluster).glob("*/kustomization.yaml")):
        assert_builds_as_kustomize(ROOT, f"{cluster}/{file.parent.name}")


def test_the_builder_gives_what_kustomize_gives_for_awkward_patches(history):
    notes = {"a/b~c": "two\nlines\n", "yes": "no", "number": "010"}
    edit = {"metadata": {"annotations": notes}, "spec": {"cdi": None, "gfd": {"args": ["0755"]}}}
    history.cluster(KUBERNETES, patch("ClusterPolicy", merge=edit)).run("render")
    assert_builds_as_kustomize(history.root, "c/gpu-policy")


@pytest.mark.parametrize(
    ("kustomization", "complaint"),
    [
        ("{resources: [a.yaml], namePrefix: x-}", "has `namePrefix`"),
        ("resources: [missing.yaml]", "is missing"),
        ("resources: [../../../../etc/hostname]", "is missing"),
        ("resources: [.]", "reached twice"),
        ("resources: [a.yaml, a.yaml]", "ConfigMap a twice"),
        ("resources: a.yaml", "not a list"),
        ("[]", "not a kustomization"),
        ("{resources: [a.yaml], patches: [{path: p.yaml}]}", "has a patch"),
        (
            "{resources: [a.yaml], patches: [{target: {kind: ConfigMap}, patch: '[]'}]}",
            "has a patch",
        ),
        ("<<<<<<< HEAD\nresources: []\n=======\n", "kustomization.yaml:"),
        ("[" * 5000, "kustomization.yaml:"),
    ],
    ids=lambda value: value[:30],
)
def test_the_builder_refuses_what_gpufleet_does_not_write(kustomization, complaint):
    files = {
        "c/x/kustomization.yaml": kustomization.encode(),
        "c/x/a.yaml": b"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
    }
    with pytest.raises(Unbuildable, match=complaint):
        build(files, "c/x")


DATA = st.recursive(
    st.booleans() | st.integers(0, 2) | st.sampled_from(["", "a", "b"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["name", "x"]), inner)
    ),
    max_leaves=5,
)


@settings(max_examples=150)
@given(DATA, DATA)
def test_data_that_differs_has_an_edit(old, new):
    assert bool(list(edits({"k": old}, {"k": new}))) >= (old != new)
    assert not list(edits({"k": old}, {"k": old}))


def test_an_edited_parent_reaches_its_children(history):
    history.write("clusters/_site.yaml", spec(*SITE))
    history.cluster("extends: _site.yaml").cluster(*SITE, name="alone").commit()
    plans = history.write("clusters/_site.yaml", spec(*SITE, MORE_VFS)).plans()
    assert plans["c"].nodes("reboot") == DGX
    assert plans["alone"]["changes"] == []


def test_output_that_an_older_gpufleet_wrote_is_the_base(history):
    history.cluster(*SITE).run("render")
    history.edit(POLICY, "595.91.07", "590.48.01").commit(render=False).run("render")
    assert git(history.root, "status", "--porcelain", "clusters") == ""
    assert history.plan().summaries("drain") == ["GPU driver 590.48.01 to 595.91.07"]


def test_a_spec_that_was_committed_and_never_rendered_is_not_the_base(history):
    history.cluster(*SITE).commit().cluster(*SITE, MORE_VFS).commit(render=False)
    assert history.plan().nodes("reboot") == DGX


@pytest.mark.parametrize("damage", ["pools: [", "\xff\0", None])
def test_a_base_whose_spec_is_broken_or_missing(history, damage):
    history.cluster(*SITE).run("render")
    (history.root / "clusters/c.yaml").unlink()
    if damage:
        history.write("clusters/c.yaml", damage.encode("latin-1"))
    plan = history.commit(render=False).cluster(*SITE, MORE_VFS).plan()
    assert plan.summaries("reboot") == ["pool dgx: 8 to 16 VFs on ib[0-1]"]
    assert plan.reach() == {"reboot": DGX, "restart": DGX}
    assert [(row["before"], row["after"]) for row in plan["capacity"]] == [(16, 32)] * 2
    assert "no spec" in plan["notes"][0]


def test_overlays_that_cannot_be_built_are_unknown(history):
    history.cluster(*SITE).run("render")
    history.edit("overlays/c/fabrics/kustomization.yaml", "resources:", "namePrefix: x\nresources:")
    plan = history.commit(render=False).plan()
    assert plan.reach() == {"unknown": EVERY_NODE}
    assert "overlays/c/fabrics/kustomization.yaml" in plan["changes"][0]["reason"]


def test_a_field_of_the_wrong_type_at_the_base_is_unknown(history):
    history.cluster(*SITE).run("render")
    history.edit("overlays/c/fabrics/sriovnetworknodepolicy.yaml", "numVfs: 8", "numVfs: [8]")
    (summary,) = history.commit(render=False).plan().summaries("unknown")
    assert summary.endswith("dgx-ib0: spec.numVfs is [8], and must be a whole number")


def test_a_broken_file_list_and_other_line_ends_hide_nothing(history):
    history.cluster(*SITE).run("render")
    for path, data in history.files().items():
        history.write(
            path, b"{" if path.endswith("c/.gpufleet.json") else data.replace(b"\n", b"\r\n")
        )
    assert history.commit(render=False).plan()["changes"] == []
    assert history.cluster(*SITE, MORE_VFS).plan().nodes("reboot") == DGX


def test_without_overlays_in_git_the_specs_are_the_base(history):
    history.write(".gitignore", "overlays/\n").cluster(*SITE).commit()
    assert history.plan()["changes"] == []
    assert history.cluster(*SITE, MORE_VFS).plan().summaries("reboot") == [
        "pool dgx: 8 to 16 VFs on ib[0-1]"
    ]
    assert "overlays/ is not committed" in history.run("plan", "--base", "HEAD").stdout


def test_the_first_overlays_are_a_new_cluster(history):
    history.cluster(*SITE).commit(render=False).run("render")
    assert history.plan().summaries("reboot") == ["pool dgx: 0 to 8 VFs on ib[0-1]"]


def test_a_link_at_the_base_is_not_followed(history):
    history.cluster(*SITE).run("render")
    file = history.root / "overlays/c/fabrics/ippool.yaml"
    file.symlink_to(file.rename(history.root.parent / "outside.yaml"))
    (change,) = history.commit(render=False).plan()["changes"]
    assert change["impact"] == "unknown"
    assert "ippool.yaml is missing, or is not a plain file" in change["reason"]


def test_a_hand_edit_of_the_hub_is_unknown(history):
    history.cluster(KUBERNETES, SITE[2], "gitops: {hub: true}").commit()
    assert history.cluster(KUBERNETES, SITE[2], "gitops: {hub: true}", name="d").plans().keys() == {
        "c",
        "d",
    }
    history.edit("overlays/_hub/kustomization.yaml", "resources:", "namePrefix: x\nresources:")
    assert history.commit(render=False).plan("_hub")["impact"] == "unknown"


def test_the_work_tree_and_the_index_are_left_alone(history):
    history.cluster(*SITE).commit().cluster(*SITE, "driver: {version: 580.126.20}")
    git(history.root, "add", "clusters")
    history.cluster(*SITE, MORE_VFS).write("notes.txt", "mine")

    def everything():
        return {
            path: (data, (history.root / path).stat().st_mtime_ns)
            for path, data in history.files(".").items()
        }

    before = everything()
    assert history.plan()["impact"] == "reboot"
    assert everything() == before


def test_a_subfolder_of_a_repository_and_workers(tmp_path, monkeypatch):
    history = History(tmp_path / "infra" / "gpu config", top=tmp_path)
    history.cluster(*SITE).cluster(*SITE, name="b").commit().cluster(*SITE, MORE_VFS)
    monkeypatch.setenv("GPUFLEET_JOBS", "2")
    # As Git sets them for a hook.
    monkeypatch.setenv("GIT_DIR", ".git")
    monkeypatch.setenv("GIT_PREFIX", "")
    assert history.plan().summaries("reboot") == ["pool dgx: 8 to 16 VFs on ib[0-1]"]


def test_refs_that_git_does_not_have(history, tmp_path):
    def complaint(repo, ref):
        result = repo.run("plan", f"--base={ref}", status=2)
        assert not result.stdout
        return result.stderr

    assert "no commits yet" in complaint(history.cluster(KUBERNETES), "HEAD")
    history.commit().commit()
    git(history.root, "branch", "release")
    assert 'no commit "nope"' in complaint(history, "nope")
    assert "no commit" in complaint(history, "HEAD:clusters")
    assert "no commit" in complaint(history, "HEAD~1..HEAD")
    assert "cannot be a Git ref" in complaint(history, "--all")
    git(
        tmp_path,
        "clone",
        "--quiet",
        "--depth=1",
        "--no-single-branch",
        history.root.as_uri(),
        "shallow",
    )
    shallow = History(tmp_path / "shallow")
    assert "shallow clone" in complaint(shallow, "HEAD~1")
    assert '"origin/release"' in complaint(shallow, "release")
    assert shallow.plan()["changes"] == []


def test_a_folder_that_is_no_repository(history, monkeypatch):
    shutil.rmtree(history.cluster(KUBERNETES).root / ".git")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(history.root.parent))
    assert "no repository" in history.run("plan", "--base", "HEAD", status=2).stderr


def test_exit_status(history):
    history.cluster(*SITE).commit()

    def run(gate, status):
        return history.run("plan", "--base", "HEAD", "--fail-on", gate, status=status)

    run("none", 0)
    history.cluster(*SITE, MORE_VFS).run("plan", "--base", "HEAD")
    run("delete", 0)
    assert "8 to 16 VFs" in run("reboot", 1).stdout
    run("drain", 1)
    history.cluster(*SITE, spec_patch("ClusterPolicy", sandboxWorkloads={"enabled": True}))
    run("delete", 1)
    result = history.cluster(*SITE, "pools: {dgx: {gpu: nope}}").run(
        "plan", "--base", "HEAD", status=1
    )
    assert "clusters/c.yaml" in result.stderr
    assert not result.stdout


@pytest.mark.parametrize(
    "arguments",
    ["", "--base HEAD --live x", "--live x", "--base HEAD --strict", "nope --base HEAD"],
)
def test_wrong_usage(history, arguments):
    history.cluster(KUBERNETES).commit(render=False)
    assert "fix:" in history.run("plan", *arguments.split(), status=2).stderr
