"""The README's steps on OpenShift, run as written. `oc` is kubectl, and oc-mirror does not run."""

import os
import re
import subprocess

import pytest
import yaml

from gpufleet.kube.objects import make
from tests.platforms.kubernetes.airgap.sites import AIRGAP, REGISTRY
from tests.support.machine import readme_commands
from tests.support.programs import program
from tests.support.repo import OPENSHIFT

MARKETPLACE = "openshift-marketplace"
RED_HAT, CERTIFIED = "cs-redhat-operator-index-v4-20", "cs-certified-operator-index-v4-20"
SITES_CATALOG = f"{REGISTRY}/redhat/redhat-operator-index:v4.20"
OURS = f"{REGISTRY}/gpufleet/c"
# Records what is for oc-mirror or for a kind that only OpenShift has.
OC = """#!/bin/sh
case "$1 $2" in
  "mirror "* | "patch operatorhub") printf '%s\\n' "$@" "" >>"$HOME/calls" ;;
  *) exec "$KUBECTL" "$@" ;;
esac
"""


@pytest.fixture
def follow(repo, tmp_path):
    """Runs the README's block that holds a word, in a home whose name has a space."""
    home = tmp_path / "my home"
    home.mkdir()
    (tmp_path / "oc").write_text(OC)
    (tmp_path / "oc").chmod(0o755)

    def run(word, plane=None):
        env = {"HOME": str(home), "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
        if plane:
            env |= {"KUBECTL": program("kubectl"), "KUBECONFIG": str(plane.kubeconfig)}
        command = ["bash", "-euo", "pipefail", "-c", readme_commands(repo, "c", word)]
        return subprocess.run(command, env=env, cwd=home, capture_output=True, text=True)

    run.home = home
    return run


def calls(follow):
    return [call.split("\n") for call in (follow.home / "calls").read_text().strip().split("\n\n")]


def catalogs(**names):
    return {"airgap": {"catalogs": {f"{key}-operators": name for key, name in names.items()}}}


def readme(repo, *layers):
    return repo.cluster(OPENSHIFT, AIRGAP, *layers).compiled().outcome.built.files["README.md"]


def test_both_runs_leave_signatures_out_and_neither_mirrors_the_release(repo, follow):
    repo.cluster(OPENSHIFT, AIRGAP).run("render")
    assert follow("oc mirror").returncode == 0
    start = ["mirror", "--v2", "--remove-signatures", "-c", "imageset-config.yaml"]
    archive = f"file://{follow.home}/gpufleet-mirror/c"
    assert calls(follow) == [[*start, archive], [*start, "--from", archive, f"docker://{REGISTRY}"]]
    image_set = yaml.safe_load(repo.files()["overlays/c/imageset-config.yaml"])
    assert "platform" not in image_set["mirror"]


def test_clusters_on_one_registry_push_catalogs_of_their_own(repo):
    repo.cluster(OPENSHIFT, AIRGAP).cluster(OPENSHIFT, AIRGAP, name="d").run("render")
    sets = [yaml.safe_load(repo.files()[f"overlays/{name}/imageset-config.yaml"]) for name in "cd"]
    assert [entry["targetCatalog"] for each in sets for entry in each["mirror"]["operators"]] == [
        f"gpufleet/{name}/{catalog}-operator-index"
        for name in "cd"
        for catalog in ("redhat", "certified")
    ]


def mirror_set(kind, name, source):
    mirrors = [{"source": source, "mirrors": [f"{REGISTRY}/{source.partition('/')[2]}"]}]
    spec = {f"image{kind}Mirrors": mirrors}
    return make("config.openshift.io/v1", f"Image{kind}MirrorSet", name, spec=spec)


def test_the_sites_mirror_sets_stay(repo, follow, fresh_control_plane):
    plane, gitops = fresh_control_plane, "registry.redhat.io/openshift-gitops-1"
    plane.apply([mirror_set("Digest", "idms-operator-0", gitops)])
    repo.cluster(OPENSHIFT, AIRGAP).run("render")
    written = follow.home / "gpufleet-mirror/c/working-dir/cluster-resources"
    written.mkdir(parents=True)
    for kind, prefix in [("Digest", "idms"), ("Tag", "itms")]:
        sets = [
            mirror_set(kind, f"{prefix}-{c}-0", f"nvcr.io/{c}") for c in ("operator", "generic")
        ]
        text = yaml.safe_dump_all(sets, explicit_start=True)
        (written / f"{prefix}-oc-mirror.yaml").write_text(text)

    done = follow("operatorhub", plane)
    assert done.returncode == 0, done.stderr
    found = plane.get("imagedigestmirrorsets,imagetagmirrorsets")
    assert {s["metadata"]["name"]: next(iter(s["spec"].values()))[0]["source"] for s in found} == {
        "idms-operator-0": gitops,
        "gpufleet-c-idms-operator-0": "nvcr.io/operator",
        "gpufleet-c-idms-generic-0": "nvcr.io/generic",
        "gpufleet-c-itms-operator-0": "nvcr.io/operator",
        "gpufleet-c-itms-generic-0": "nvcr.io/generic",
    }
    ((*command, patch),) = calls(follow)
    assert command == ["patch", "operatorhub", "cluster", "--type", "merge", "--patch"]
    assert yaml.safe_load(patch) == {"spec": {"disableAllDefaultSources": True}}


def test_the_sites_catalog_stays_and_ours_follow_the_spec(repo, follow, fresh_control_plane):
    plane = fresh_control_plane
    plane.kubectl("create", "namespace", MARKETPLACE)
    spec = {"sourceType": "grpc", "image": SITES_CATALOG}
    sites = make("operators.coreos.com/v1alpha1", "CatalogSource", RED_HAT, MARKETPLACE, spec=spec)
    plane.kubectl("apply", "--filename=-", stdin=yaml.safe_dump(sites))

    def after(*layers):
        """What kubectl complained of, and the image behind each operator's Subscription."""
        repo.cluster(OPENSHIFT, AIRGAP, *layers).run("render")
        complaint = follow("CatalogSource", plane).stderr
        found = plane.get("catalogsources", f"--namespace={MARKETPLACE}")
        images = {source["metadata"]["name"]: source["spec"]["image"] for source in found}
        assert images[RED_HAT] == SITES_CATALOG
        return complaint, [images[s["spec"]["source"]] for s in repo.objects().of("Subscription")]

    def ours(version):
        return [f"{OURS}/{name}-operator-index:v{version}" for name in ("redhat", "certified")]

    complaint, images = after()
    assert "conflict" in complaint and images == [SITES_CATALOG, ours("4.20")[1]]
    assert after(catalogs(redhat="gpu")) == ("", ours("4.20"))
    assert after(catalogs(redhat="gpu"), {"version": "4.21"}) == ("", ours("4.21"))


def test_subscriptions_keep_oc_mirrors_names_by_default(repo):
    subscriptions = repo.cluster(OPENSHIFT, AIRGAP).objects().of("Subscription")
    assert [each["spec"]["source"] for each in subscriptions] == [RED_HAT, CERTIFIED]


def test_one_name_for_two_catalogs_is_left_to_the_site(repo):
    text = readme(repo, catalogs(redhat="all", certified="all"))
    assert "The CatalogSource `all` stands for several" in text and "--field-manager" not in text


def test_a_carried_catalog_is_not_made_twice(repo):
    spec = {"sourceType": "grpc", "image": SITES_CATALOG}
    own = make("operators.coreos.com/v1alpha1", "CatalogSource", RED_HAT, MARKETPLACE, spec=spec)
    text = readme(repo.write("clusters/_own.yaml", own), "manifests: {own: {file: _own.yaml}}")
    assert re.findall(r"^  name: (.*)", text, re.MULTILINE) == [CERTIFIED]


def test_without_subscriptions_the_cluster_is_left_alone(repo):
    text = readme(repo, "operators: {nfd: {manage: config}, gpu: {manage: config}}")
    assert "oc mirror" in text and "operatorhub" not in text and "CatalogSource" not in text
