"""`gpufleet validate`, with the real kustomize and kubeconform."""

import json

import pytest
import yaml

from tests.support.programs import program, upstream_crds
from tests.tools.trees import (
    cluster_policy,
    gpufleet,
    manifest,
    widget,
    widget_crd,
    write_cluster,
    write_component,
    write_listing,
)

SETTINGS = manifest("v1", "ConfigMap", data={"text": "a\n---\nb\n", "day": "2026-01-01", "e": "="})
SIZED = widget_crd({"type": "object", "properties": {"size": {"type": "integer"}}})


@pytest.fixture(scope="module", autouse=True)
def real_programs():
    program("kustomize")
    program("kubeconform")
    upstream_crds()


def only_on_path(monkeypatch, folder, *names):
    folder.mkdir()
    for name in names:
        (folder / name).symlink_to(program(name))
    monkeypatch.setenv("PATH", str(folder))


def test_a_valid_tree_with_a_hub_passes(tmp_path):
    overlays = tmp_path / "overlays"
    write_cluster(tmp_path, "lab", {"gpu-policy": [cluster_policy()], "bootstrap": [SETTINGS]})
    write_component(overlays / "_hub", resources=["../lab/bootstrap"])
    write_component(overlays / "_hub" / "bootstrap", [SETTINGS])
    write_listing(overlays / "_hub", {})
    (overlays / "notes").mkdir()
    result = gpufleet(tmp_path, "validate")
    assert (result.exit_code, result.stdout) == (0, "")
    assert result.stderr.splitlines() == [
        "overlays/notes was not validated: it has no .gpufleet.json",
        "Valid: 4 objects in 4 folders of 1 cluster.",
    ]


def test_a_misspelt_field_from_a_patch_fails_only_its_cluster(tmp_path):
    overlays = tmp_path / "overlays"
    write_component(overlays / "_base" / "k" / "gpu-policy", [cluster_policy()])
    for name, key in [("bad", "enabeld"), ("good", "enabled")]:
        patch = json.dumps([{"op": "add", "path": f"/spec/driver/{key}", "value": True}])
        write_component(
            overlays / name / "gpu-policy",
            resources=["../../_base/k/gpu-policy"],
            patches=[{"target": {"kind": "ClusterPolicy"}, "patch": patch}],
        )
        write_cluster(tmp_path, name, {})
    result = gpufleet(tmp_path, "validate")
    assert result.exit_code == 1
    assert result.stdout.splitlines() == [
        "overlays/bad/gpu-policy: error: ClusterPolicy cluster-policy: "
        "spec.driver.enabeld: unknown field",
        '  fix: Did you mean "enabled"?',
    ]
    assert gpufleet(tmp_path, "validate", "good").exit_code == 0


def test_an_object_that_clusters_share_is_judged_by_each_ones_version(tmp_path):
    claims = {"claims": [manifest("resource.k8s.io/v1", "DeviceClass", spec={})]}
    write_cluster(tmp_path, "new", claims, "openshift", "4.21")
    write_cluster(tmp_path, "old-a", claims, "openshift", "4.20")
    write_cluster(tmp_path, "old-b", claims, "kubernetes", "1.33")
    errors = gpufleet(tmp_path, "validate").stdout.splitlines()[::2]
    assert [line.split("/")[1] for line in errors] == ["old-a", "old-b"]
    assert all(line.endswith("on Kubernetes 1.33") for line in errors)


def test_a_kind_needs_a_crd_from_the_option_or_from_its_own_cluster(tmp_path):
    write_cluster(tmp_path, "bare", {"extra": [widget({"size": 1})]})
    write_cluster(tmp_path, "carries", {"crds": [SIZED], "extra": [widget({"size": 1})]})
    result = gpufleet(tmp_path, "validate")
    assert result.exit_code == 1
    [error, fix] = result.stdout.splitlines()
    assert error.startswith("overlays/bare/extra: error: Widget sample: there is no schema")
    assert "--crd" in fix

    (tmp_path / "crds").mkdir()
    (tmp_path / "crds" / "dump.json").write_text(json.dumps({"kind": "List", "items": [SIZED]}))
    assert gpufleet(tmp_path, "validate", "--crd", tmp_path / "crds").exit_code == 0
    write_cluster(tmp_path, "bare", {"extra": [widget({"sise": 1})]})
    result = gpufleet(tmp_path, "validate", "--crd", tmp_path / "crds")
    assert "spec.sise: unknown field" in result.stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: [1\nb: 2\n", "crd.yaml:2:2: this is not valid YAML"),
        ("- 1\n", "holds no CRD"),
        (yaml.safe_dump(SIZED).replace("versions:", "version:"), "lacks the field 'versions'"),
        (yaml.safe_dump(SIZED).replace("kind: Widget", "kind: a/b"), "not a valid group"),
    ],
)
def test_a_bad_crd_file_is_a_usage_error(tmp_path, text, message):
    (tmp_path / "crd.yaml").write_text(text)
    result = gpufleet(tmp_path, "validate", "--crd", tmp_path / "crd.yaml")
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_crd_that_is_no_schema_fails_its_objects(tmp_path):
    crd = widget_crd({"type": "string", "pattern": "("})
    write_cluster(tmp_path, "lab", {"extra": [crd, widget("a")]})
    result = gpufleet(tmp_path, "validate")
    assert result.exit_code == 1
    assert "Widget sample: its CRD is not a valid schema" in result.stdout


def test_a_damaged_tree_reports_every_folder(tmp_path):
    typo = manifest("v1", "ConfigMap", dta={})
    write_cluster(tmp_path, "lab", {"a": [SETTINGS], "b": [SETTINGS], "c": [typo]})
    (tmp_path / "overlays/lab/a/objects.yaml").write_text("a: [")
    (tmp_path / "overlays/lab/b/kustomization.yaml").unlink()
    result = gpufleet(tmp_path, "validate")
    assert result.exit_code == 1
    [a, b, c] = result.stdout.splitlines()[::2]
    assert a.startswith("overlays/lab/a: error: kustomize cannot build it:")
    assert b == "overlays/lab/b: error: kustomization.yaml is missing"
    assert c == "overlays/lab/c: error: ConfigMap sample: dta: unknown field"


def test_nothing_to_validate_is_not_a_pass(tmp_path):
    assert gpufleet(tmp_path, "validate").exit_code == 2
    write_cluster(tmp_path, "t4-lab", {"a": [SETTINGS]})
    result = gpufleet(tmp_path, "validate", "t4lab")
    assert result.exit_code == 2
    assert 'Did you mean "t4-lab"?' in result.stderr


@pytest.mark.parametrize(
    ("present", "missing"), [("kustomize", "kubeconform"), ("kubeconform", "kustomize")]
)
def test_a_missing_program_exits_with_2(tmp_path, monkeypatch, present, missing):
    write_cluster(tmp_path, "lab", {"a": [SETTINGS]})
    only_on_path(monkeypatch, tmp_path / "bin", present)
    result = gpufleet(tmp_path, "validate")
    assert result.exit_code == 2
    assert result.stderr.startswith(f"error: {missing} is not installed\n  fix: Install a release")


def test_kubectl_stands_in_for_kustomize(tmp_path, monkeypatch):
    write_cluster(tmp_path, "lab", {"a": [SETTINGS]})
    only_on_path(monkeypatch, tmp_path / "bin", "kubectl", "kubeconform")
    assert gpufleet(tmp_path, "validate").stderr == "Valid: 1 object in 1 folder of 1 cluster.\n"
