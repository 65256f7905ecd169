import json

import pytest
from click.testing import CliRunner

from gpufleet.cli.main import cli
from tests.importer.sites import A100, cluster_policy, gpu_node, run_import
from tests.support.control_plane import node
from tests.support.nodes import node_list

DUMP = json.dumps(node_list([gpu_node("n")]))


def test_standard_input_to_standard_output(repo):
    done = CliRunner().invoke(cli, ["import", "-"], input=DUMP.encode("utf-16"))
    assert done.exit_code == 0
    assert "Imported 1 node as 1 pool" in done.stderr
    repo.write("clusters/c.yaml", done.stdout)
    assert repo.compiled().outcome.cluster.pools["t4"].nodes == ["n"]


@pytest.mark.parametrize("is_link", [False, True])
def test_nothing_is_overwritten(repo, is_link):
    repo.write("nodes.json", DUMP).write("mine.yaml", "mine")
    target = repo.root / "mine.yaml"
    if is_link:
        target = repo.root / "link.yaml"
        target.symlink_to("missing.yaml")
    before = repo.files(".")
    done = repo.run("import", repo.root / "nodes.json", "-o", target, status=1)
    assert "overwrites nothing" in done.stderr
    assert repo.files(".") == before


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (json.dumps(node_list([])), "holds no GPU node"),
        (node("cpu"), "none of the nodes has an NVIDIA GPU"),
        ("replicaCount: 1", "0.yaml:1: this is neither Kubernetes objects nor GPU Operator values"),
        (DUMP[:-30], "cut short"),
    ],
    ids=["empty", "cpu", "other-values", "cut"],
)
def test_input_without_gpus_says_what_to_give(repo, source, message):
    result = run_import(repo, source, status=1)
    assert message in result.stderr and "kubectl get nodes -o json" in result.stderr
    assert not result.text


def test_wrong_usage_is_status_2(repo):
    assert "there is no file" in repo.run("import", repo.root / "none.json", status=2).stderr
    assert "a100-pcie-40gb" in repo.run("import", "-", "--gpu", "a100", status=2).stderr


def test_a_folders_kustomize_patches_are_not_taken_for_objects(repo):
    repo.write("d/a-patch.yaml", cluster_policy("driver: {enabled: false}"))
    repo.write("d/policy.yaml", cluster_policy("toolkit: {enabled: false}"))
    repo.write(
        "d/kustomization.yaml",
        {"resources": ["policy.yaml"], "patches": [{"path": "a-patch.yaml"}]},
    )
    spec = repo.run("import", repo.root / "d").stdout
    assert "toolkit: {preinstalled: true}" in spec and "driver: {preinstalled" not in spec
    assert "kustomize build" in spec


def test_a_sites_text_stays_text(repo):
    nasty = "a, b: {c} # d\n  - 'e' \"f\"\n"
    variables = [
        {"name": "A", "value": value} for value in (nasty, "x,y", "no", "010", "a: b", "[")
    ]
    other = {"apiVersion": "v1", "kind": "X", "metadata": {"name": "x\nplatform: slurm\x1b[2J"}}
    result = run_import(repo, gpu_node("no"), cluster_policy({"gfd": {"env": variables}}), other)
    assert repo.objects().one("ClusterPolicy")["spec"]["gfd"]["env"] == variables
    assert (result.spec["platform"], result.pools["t4"]["nodes"]) == ("kubernetes", "no")
    assert "\x1b" not in result.stderr + result.text


def test_a_broken_site_is_written_down_with_the_reason(repo):
    labels = {"gpu.replicas": 64, "gpu.sharing-strategy": "mps"}
    result = run_import(
        repo, gpu_node("n", f"{A100}-SHARED", 1, gfd=labels, offers={"gpu": 64}), status=1
    )
    line = next(n for n, text in enumerate(result.text.split("\n"), 1) if "replicas: 64" in text)
    assert f"c.yaml:{line}:" in result.stderr and "mps-too-many-replicas" in result.stderr
