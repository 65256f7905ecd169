"""Without `gitops`, a chart's version is in release.yaml or, in older trees, only in the README.

first_release/ is as the first release of gpufleet rendered it. Never render it again.
"""

import shutil
from pathlib import Path

import pytest
import yaml

NODES = ["n1", "n2"]
# An edit of the spec, its impact and its summary.
EDITS = [
    ("gpu: {", "gpu: {version: v26.7.1, ", "drain", "GPU Operator: version v26.7.0 to v26.7.1"),
    (
        "nfd: {",
        "nfd: {version: 0.19.1, ",
        "restart",
        "Node Feature Discovery: version 0.19.0 to 0.19.1",
    ),
]


@pytest.fixture
def old_tree(history):
    shutil.copytree(Path(__file__).parent / "first_release", history.root, dirs_exist_ok=True)
    assert not list(history.root.rglob("release.yaml"))
    return history.commit(render=False)


def test_upgrading_gpufleet_changes_nothing_and_records_the_release(old_tree):
    assert old_tree.plan()["impact"] == "none"
    assert old_tree.plan()["changes"] == []
    old_tree.run("render")
    assert yaml.safe_load((old_tree.root / "overlays/c/gpu-operator/release.yaml").read_text()) == {
        "name": "gpu-operator",
        "repository": "https://charts.example.com",
        "version": "v26.7.0",
        "namespace": "gpu-operator",
    }


@pytest.mark.parametrize("is_old", [True, False], ids=["readme", "release.yaml"])
@pytest.mark.parametrize(("old", "new", "impact", "summary"), EDITS)
def test_another_version_is_seen(old_tree, is_old, old, new, impact, summary):
    if not is_old:
        old_tree.run("render")
        old_tree.write("overlays/c/README.md", "No command is left here.")
        old_tree.commit(render=False)
    old_tree.edit("clusters/c.yaml", old, new)
    plan = old_tree.plan()
    assert (plan["impact"], plan.nodes(impact), plan.summaries(impact)) == (
        impact,
        NODES,
        [summary],
    )


@pytest.mark.parametrize("file", ["README.md", "gpu-operator/release.yaml"])
def test_a_release_that_cannot_be_read_is_not_harmless(old_tree, file):
    if file != "README.md":
        old_tree.run("render")
    old_tree.write(f"overlays/c/{file}", "helm upgrade --install 'torn")
    assert old_tree.commit(render=False).plan().reach()["unknown"] == NODES
