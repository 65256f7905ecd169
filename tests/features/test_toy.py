"""The test of the design: one new folder and its entry in the list make a whole feature."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from gpufleet.tools.documents import load_documents
from tests.support.history import History
from tests.support.repo import KUBERNETES, OPENSHIFT, ROOT, Objects

TOY = "workloads: {game: {type: toy, players: 3, gpus: 2}}"
ENGINES = pytest.mark.parametrize("engine", ["argocd", "flux", None])


def gitops(engine):
    return {"gitops": {"engine": engine, "repo": "https://git.example.com/c.git"}} if engine else {}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs Python on a copy of the package that has the toy."""
    root = tmp_path_factory.mktemp("toy")
    features = root / "generator/gpufleet/features"
    for folder in ("generator/gpufleet", "scripts", "schemas"):
        shutil.copytree(ROOT / folder, root / folder)
    shutil.copytree(ROOT / "tests/features/toy", features / "toy")
    listed = (features / "__init__.py").read_text()
    listed = listed.replace("\n_PACKAGES = ", "from gpufleet.features import toy\n\n_PACKAGES = ")
    listed = listed.replace(", containers,", ", containers, toy,")
    (features / "__init__.py").write_text(listed)
    env = os.environ | {"PYTHONPATH": str(root / "generator")}

    def run(*args, status=0):
        command = [sys.executable, *map(str, args)]
        done = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    write = "for path, text in files().items(): open(path, 'w').write(text)"
    run("-c", f"from scripts.generate_schema import files\n{write}")
    return run


@pytest.fixture
def gpufleet(python, repo):
    return lambda *args, status=0: python("-m", "gpufleet", "-C", repo.root, *args, status=status)


@pytest.mark.parametrize("platform", [KUBERNETES, OPENSHIFT], ids=["k8s", "ocp"])
def test_argocd_waves_follow_from_the_order(repo, gpufleet, platform):
    repo.cluster(platform, TOY, gitops("argocd"))
    applications = Objects(load_documents(gpufleet("show", "c")))
    names = ("gpu-policy", "toy-operator", "toy-config", "workload-game")
    notes = [applications.one("Application", f"c-{n}")["metadata"]["annotations"] for n in names]
    assert [each["argocd.argoproj.io/sync-wave"] for each in notes] == ["60", "70", "80", "100"]


def test_flux_waits_only_for_what_must_be_ready(repo, gpufleet):
    repo.cluster(KUBERNETES, TOY, gitops("flux"), "operators: {toy: {values: {colour: red}}}")
    objects = Objects(load_documents(gpufleet("show", "c")))

    def depends_on(name):
        return [each["name"] for each in objects.one("Kustomization", name)["spec"]["dependsOn"]]

    assert depends_on("c-toy-operator") == ["c-namespaces"]
    assert depends_on("c-toy-config") == ["c-toy-operator"]
    assert depends_on("c-workload-game") == ["c-namespaces", "c-gpu-policy", "c-toy-operator"]
    release = objects.one("HelmRelease", "toy-operator")
    assert release["spec"]["values"] == {"clusterName": "c", "colour": "red"}
    assert release["metadata"]["namespace"] == "toy-system"
    assert "toy-system" in objects.names("Namespace")


@ENGINES
def test_images_lists_the_charts_and_the_workloads(repo, gpufleet, engine):
    repo.cluster(KUBERNETES, TOY, gitops(engine), "nodeOS: ubuntu24.04")
    toys = [line for line in gpufleet("images", "c", "--strict").split() if "toys." in line]
    assert toys == ["toys.example.com/operator:v1.2.3", "toys.example.com/player:1"]


@ENGINES
def test_plan_sees_the_install(repo, gpufleet, engine):
    History(repo.root).cluster(KUBERNETES, gitops(engine)).commit()
    repo.cluster(KUBERNETES, TOY, gitops(engine))
    plan = json.loads(gpufleet("plan", "--base", "HEAD", "--format", "json"))["clusters"]["c"]
    changes = [(change["summary"], change["impact"]) for change in plan["changes"]]
    assert ("Toy operator 1.2.3 is installed", "none") in changes
    assert ("workload game is new", "none") in changes


def test_capacity_counts_the_pods(repo, gpufleet):
    repo.cluster(KUBERNETES, TOY, "workloads: {game: {players: 5}}")
    cluster = json.loads(gpufleet("capacity", "--format", "json"))["clusters"]["c"]
    game = cluster["workloads"]["game"]
    assert (game["requested"], game["running"]) == (5, 4)


def test_the_schema_knows_the_new_keys(repo, gpufleet):
    repo.cluster(KUBERNETES, TOY, "workloads: {game: {playrs: 2, workers: 2}}")
    findings = json.loads(gpufleet("check", "--format", "json", status=1))["findings"]
    assert [each["rule"] for each in findings] == ["unknown-key", "key-not-supported"]
    assert "players" in findings[0]["fix"]


@ENGINES
def test_a_cluster_without_the_toy_renders_as_before(repo, gpufleet, engine):
    repo.cluster(KUBERNETES, gitops(engine)).run("render")
    before = repo.files()
    gpufleet("render")
    assert repo.files() == before
