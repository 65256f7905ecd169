"""One central Argo CD for a fleet."""

import subprocess

import pytest
import yaml

from tests.support.programs import program, upstream_crds
from tests.support.repo import KUBERNETES, OPENSHIFT, Objects, kustomize

URL = "https://git.example.com/config.git"
HUB = {"gitops": {"engine": "argocd", "repo": URL, "hub": True}}
NO_HUB = {"gitops": {"hub": False}}
WORKLOAD = {"workloads": {"nfd": {"type": "job", "image": "example.com/a:1"}}}


@pytest.fixture
def fleet(repo):
    repo.cluster(OPENSHIFT, HUB, WORKLOAD, name="east").cluster(KUBERNETES, HUB, name="west")
    repo.cluster(KUBERNETES, HUB, NO_HUB, name="alone").run("render", "--strict")
    return repo


def members(repo):
    return yaml.safe_load((repo.root / "overlays/_hub/kustomization.yaml").read_text())["resources"]


def synced_by(repo, application):
    """Builds an Application's folder as Argo CD does, with the Application's own patches."""
    source = application["spec"]["source"]
    options = source.get("kustomize", {})
    repo.write("argo/kustomization.yaml", {"resources": [f"../{source['path']}"], **options})
    return Objects(kustomize(repo.root / "argo"))


def test_one_root_leads_to_every_clusters_applications(fleet):
    (root,) = kustomize(fleet.root / "overlays/_hub/bootstrap")
    assert root["metadata"] == {"name": "gpufleet", "namespace": "argocd"}
    assert root["spec"]["source"] == {
        "repoURL": URL,
        "targetRevision": "main",
        "path": "overlays/_hub",
    }
    roots = synced_by(fleet, root)
    assert [obj["metadata"]["name"] for obj in roots] == ["gpufleet-east", "gpufleet-west"]
    for application in (root, *roots):
        # With a finalizer, removing a cluster would take its workloads along.
        assert "finalizers" not in application["metadata"]
        here = {"server": "https://kubernetes.default.svc", "namespace": "argocd"}
        assert application["spec"]["destination"] == here
    for name, application in zip(("east", "west"), roots, strict=True):
        objects = synced_by(fleet, application)
        destinations = [app["spec"]["destination"] for app in objects.of("Application")]
        destinations += objects.one("AppProject")["spec"]["destinations"]
        assert {(each["name"], each.get("server")) for each in destinations} == {(name, None)}
        assert {obj["metadata"]["namespace"] for obj in objects} == {"argocd"}
    assert "(../_hub/README.md)" in (fleet.root / "overlays/east/README.md").read_text()
    assert "-k bootstrap" in (fleet.root / "overlays/_hub/README.md").read_text()


def test_the_hub_validates(repo):
    program("kubeconform"), upstream_crds()
    repo.cluster(KUBERNETES, HUB).run("render")
    repo.run("validate")
    repo.edit("overlays/_hub/bootstrap/application.yaml", "selfHeal", "selfheal")
    assert "_hub" in repo.run("validate", status=1).stdout


def test_a_root_left_on_the_hub_cannot_install_a_cluster_there(fleet):
    (root,) = kustomize(fleet.root / "overlays/west/bootstrap")
    assert synced_by(fleet, root)
    fleet.cluster(KUBERNETES, HUB, NO_HUB, name="west").run("render")
    build = [program("kustomize"), "build", fleet.root / "argo"]
    done = subprocess.run(build, capture_output=True, text=True)
    assert done.returncode == 1 and "gpufleet.io~1cluster" in done.stderr


def test_rendering_some_clusters_keeps_the_others(fleet):
    fleet.cluster(KUBERNETES, HUB, name="north").run("render", "north")
    fleet.write("clusters/east.yaml", "broken: [").run("render", "alone")
    assert members(fleet) == ["../east/bootstrap", "../north/bootstrap", "../west/bootstrap"]
    fleet.cluster(OPENSHIFT, HUB, WORKLOAD, name="east").run("render", "--check")


def test_a_cluster_leaves_only_with_its_folder_and_the_hub_with_the_last(fleet):
    (fleet.root / "clusters/east.yaml").unlink()
    fleet.run("render", status=1)
    fleet.run("render", "west")
    assert len(members(fleet)) == 2
    fleet.run("render", "--prune")
    assert members(fleet) == ["../west/bootstrap"]
    fleet.cluster(KUBERNETES, HUB, NO_HUB, name="west").run("render", "west")
    assert not (fleet.root / "overlays/_hub").exists()


def test_an_edited_hub_is_stale(fleet):
    fleet.edit("overlays/_hub/kustomization.yaml", "- ../east/bootstrap\n", "")
    assert "overlays/_hub/kustomization.yaml" in fleet.run("render", "--check", status=1).stdout


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("repo", "https://git.example.com/other.git"),
        ("revision", "staging"),
        ("path", "gpu/overlays"),
        ("namespace", "openshift-gitops"),
    ],
)
def test_clusters_must_agree(fleet, key, value):
    before = fleet.files()
    fleet.cluster(KUBERNETES, HUB, {"gitops": {key: value}}, name="added")
    (finding,) = fleet.findings()
    assert (finding["rule"], finding["cluster"]) == ("hub-clusters-disagree", "added")
    lines = (fleet.root / finding["file"]).read_text().splitlines()
    assert lines[finding["line"] - 1].strip() == f"{key}: {value}"
    for names in ((), ("added",)):
        assert "clusters/added.yaml" in fleet.run("render", *names, status=1).stdout
    assert fleet.files() == before


def test_names_must_not_collide(fleet):
    fleet.cluster(KUBERNETES, HUB, name="east-workload")
    (finding,) = fleet.findings()
    assert finding["rule"] == "hub-name-collides"
    assert "Application east-workload-nfd" in finding["message"]
    assert "hub-name-collides" in fleet.run("render", "east-workload", status=1).stdout


def test_someone_elses_hub_folder_is_not_overwritten(repo):
    repo.cluster(KUBERNETES, HUB).write("overlays/_hub/README.md", "Mine.")
    assert "output-path-taken" in repo.run("render", status=1).stdout
    assert repo.files() == {"overlays/_hub/README.md": b"Mine."}
