"""Argo CD and Flux: order without gates, and nothing deleted that would hurt."""

import re
import shlex

import pytest
import yaml

from tests.support.repo import KUBERNETES, OPENSHIFT

EVERYTHING = """
fabrics: {ib: {link: infiniband, subnets: 10.0.0.0/24}}
driver: {perPool: true}
pools: {p: {fabrics: {ib: {interfaces: ib0}}}}
tenants: {team: {users: [a], quota: {gpu: 1}}}
workloads:
  train: {type: mpi, fabric: ib, workers: 2}
  draw: {type: stable-diffusion}
"""
REPO = "https://git.example.com/config.git"
PLATFORMS = pytest.mark.parametrize("platform", [KUBERNETES, OPENSHIFT], ids=["k8s", "ocp"])
KEPT = ("Namespace", "PersistentVolumeClaim", "SriovNetworkNodePolicy", "ClusterPolicy")
KEPT += ("NVIDIADriver", "NicClusterPolicy")


def build(repo, platform, engine, *more, **gitops):
    settings = {"gitops": {"engine": engine, "repo": REPO, **gitops}}
    return repo.cluster(platform, EVERYTHING, settings, *more).objects()


def notes(obj):
    return obj["metadata"].get("annotations", {})


@PLATFORMS
@pytest.mark.parametrize("engine", ["argocd", "flux"])
def test_nothing_is_emitted_that_belongs_to_others(repo, platform, engine):
    objects = build(repo, platform, engine)
    assert not objects.of("Node") + objects.of("ArgoCD") + objects.of("NetworkAttachmentDefinition")
    assert not {"argocd-cm", "flux-system"} & {obj["metadata"]["name"] for obj in objects}
    foreign = {"default", "mpi-operator", "argocd", "openshift-gitops"}
    assert not foreign & set(objects.names("Namespace"))
    built = repo.compiled().outcome.built
    owned = ("Namespace", "ResourceQuota")
    assert {c.name for c in built.components for o in c.objects if o["kind"] in owned} == {
        "namespaces"
    }


@PLATFORMS
def test_argocd_converges_by_retrying(repo, platform):
    objects = build(repo, platform, "argocd")
    for app in objects.of("Application"):
        policy, is_ours = app["spec"]["syncPolicy"], app["spec"]["source"]["repoURL"] == REPO
        assert policy["syncOptions"] == ["ServerSideApply=true", "SkipDryRunOnMissingResource=true"]
        retry = policy["retry"]["limit"], policy["retry"].get("refresh")
        assert retry == ((-1, True) if is_ours else (10, None))
    waved = {obj["kind"] for obj in objects if "argocd.argoproj.io/sync-wave" in notes(obj)}
    assert waved == {"Application", "AppProject"}


@PLATFORMS
def test_argocd_waves_follow_what_each_component_needs(repo, platform):
    objects = build(repo, platform, "argocd")
    components = {c.name: c for c in repo.compiled().outcome.built.components[:-2]}
    wave = {
        name: int(notes(objects.one("Application", f"c-{name}"))["argocd.argoproj.io/sync-wave"])
        for name in components
    }
    for name, component in components.items():
        assert all(wave[other] < wave[name] for other in component.waits_for if other in wave)
    assert int(notes(objects.one("AppProject"))["argocd.argoproj.io/sync-wave"]) < min(
        wave.values()
    )


@PLATFORMS
def test_argocd_cascades_only_workloads(repo, platform):
    objects = build(repo, platform, "argocd")
    finalizers = {
        a["metadata"]["name"]: a["metadata"].get("finalizers") for a in objects.of("Application")
    }
    assert {name: value for name, value in finalizers.items() if value} == {
        f"c-workload-{name}": ["resources-finalizer.argocd.argoproj.io/background"]
        for name in ("train", "draw")
    }
    kept = [obj for kind in (*KEPT, "AppProject") for obj in objects.of(kind) or [None]]
    if platform is KUBERNETES:
        kept.append(objects.one("Application", "c-network-operator"))
    for obj in kept:
        assert notes(obj)["argocd.argoproj.io/sync-options"] == "Prune=false,Delete=false"
        assert notes(obj)["argocd.argoproj.io/compare-options"] == "IgnoreExtraneous"


def test_argocd_project_allows_every_source(repo):
    objects = build(repo, KUBERNETES, "argocd")
    project, root = objects.one("AppProject"), objects.one("Application", "gpufleet-c")
    children = [app["spec"] for app in objects.of("Application") if app is not root]
    assert {app["source"]["repoURL"] for app in children} == set(project["spec"]["sourceRepos"])
    assert {app["project"] for app in children} == {project["metadata"]["name"]}
    assert project["spec"]["destinations"][0]["namespace"] == "*"
    assert (root["spec"]["project"], root["spec"]["source"]["path"]) == (
        "default",
        "overlays/c/sync",
    )
    assert all("namespace" in app["destination"] for app in children if "chart" in app["source"])
    nfd = objects.one("Application", "c-nfd-operator")["spec"]["source"]
    assert (nfd["repoURL"], nfd["chart"]) == (
        "registry.k8s.io/nfd/charts",
        "node-feature-discovery",
    )
    mpi = objects.one("Application", "c-mpi-operator")["spec"]["source"]
    assert mpi["kustomize"]["images"] == [
        "mpioperator/mpi-operator=docker.io/mpioperator/mpi-operator:0.8.0"
    ]


def test_argocd_settings(repo):
    settings = {"project": "ours", "revision": "prod", "path": "./gpu/overlays/", "namespace": "cd"}
    objects = build(repo, OPENSHIFT, "argocd", **settings)
    app = objects.one("Application", "c-gpu-policy")
    assert not objects.of("AppProject")
    assert (app["metadata"]["namespace"], app["spec"]["project"]) == ("cd", "ours")
    assert app["spec"]["source"] == {
        "repoURL": REPO,
        "targetRevision": "prod",
        "path": "gpu/overlays/c/gpu-policy",
    }
    rights = objects.one("ClusterRoleBinding")
    assert rights["roleRef"]["name"] == "cluster-admin"
    assert rights["subjects"][0]["name"] == "cd-argocd-application-controller"


@pytest.mark.parametrize(
    ("platform", "top"), [(KUBERNETES, "data"), (OPENSHIFT, "spec")], ids=["k8s", "ocp"]
)
def test_health_checks_are_a_patch_file_without_an_application_gate(repo, platform, top):
    build(repo, platform, "argocd")
    text = repo.compiled().outcome.built.files["argocd-health-checks.yaml"]
    assert list(yaml.safe_load(text)) == [top]
    assert "nvidia.com_ClusterPolicy" in text and "Application" not in text


@PLATFORMS
def test_flux_waits_only_for_operators(repo, platform):
    units = {
        k["metadata"]["name"]: k["spec"] for k in build(repo, platform, "flux").of("Kustomization")
    }
    after = {name: {d["name"] for d in unit.get("dependsOn", ())} for name, unit in units.items()}
    for name, unit in units.items():
        assert unit.get("wait", False) == ("-operator" in name)
        assert unit.get("deletionPolicy") == (None if "workload" in name else "Orphan")
        assert after[name] <= units.keys() and not any("workload" in other for other in after[name])
        assert "postBuild" not in unit
    assert "c-nic-policy" in after["c-fabrics"]
    assert "c-fabrics" not in after["c-gpu-policy"] and "c-gpu-operator" in after["c-gpu-policy"]
    assert "c-mpi-operator" in after["c-workload-train"]


@PLATFORMS
def test_flux_keeps_what_must_not_be_pruned(repo, platform):
    objects = build(repo, platform, "flux")
    for obj in [obj for kind in KEPT for obj in objects.of(kind) or [None]]:
        assert notes(obj)["kustomize.toolkit.fluxcd.io/prune"] == "disabled"
    assert notes(objects.one("Deployment")) == {
        "kustomize.toolkit.fluxcd.io/substitute": "disabled"
    }


def test_flux_releases(repo):
    objects = build(repo, KUBERNETES, "flux")
    assert len(objects.of("HelmRelease")) == 3
    for release in objects.of("HelmRelease"):
        for action in (release["spec"]["install"], release["spec"]["upgrade"]):
            assert (action["strategy"], action["crds"]) == (
                {"name": "RetryOnFailure"},
                "CreateReplace",
            )
            assert action.get("disableWait", False) == (
                release["metadata"]["name"] == "node-feature-discovery"
            )
    chart = objects.one("OCIRepository")["spec"]
    assert chart["url"] == "oci://registry.k8s.io/nfd/charts/node-feature-discovery"
    assert chart["layerSelector"]["operation"] == "copy"


@pytest.mark.parametrize(
    ("revision", "ref"),
    [
        ("main", {"branch": "main"}),
        ("refs/tags/v1", {"name": "refs/tags/v1"}),
        ("a" * 40, {"commit": "a" * 40}),
    ],
)
def test_flux_source(repo, revision, ref):
    settings = {
        "gitops": {"engine": "flux", "repo": "git@example.com:a/b.git", "revision": revision}
    }
    source = repo.cluster(KUBERNETES, settings).objects().one("GitRepository", "gpufleet-c")["spec"]
    assert (source["url"], source["ref"]) == ("ssh://git@example.com/a/b.git", ref)


def test_flux_can_use_a_source_that_exists(repo):
    gitops = {"engine": "flux", "repo": REPO, "source": "flux-system"}
    objects = repo.cluster(KUBERNETES, {"gitops": gitops}).objects()
    assert f"pointing at `{REPO}`" in repo.compiled().outcome.built.files["README.md"]
    assert not objects.of("GitRepository")
    assert {k["spec"]["sourceRef"]["name"] for k in objects.of("Kustomization")} == {"flux-system"}


@PLATFORMS
def test_without_gitops_the_readme_applies_every_folder(repo, platform):
    repo.cluster(platform, EVERYTHING).run("render")
    folder = repo.root / "overlays/c"
    script = re.search(
        r"## Apply by hand.*?```sh\n(.*?)```", (folder / "README.md").read_text(), re.S
    )[1]
    paths = [shlex.split(line)[-1] for line in script.splitlines()]
    assert paths[0] == "namespaces" and all((folder / path).exists() for path in paths)
    assert {path.split("/")[0] for path in paths} == {
        p.name for p in folder.iterdir() if p.is_dir()
    }
