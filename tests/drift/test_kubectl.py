"""Through the real kubectl, against a real API server on loopback."""

import json
import socket

import pytest

from tests.drift.cluster import mixed_prod
from tests.support.control_plane import running_control_plane
from tests.support.repo import Repo


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with running_control_plane(tmp_path_factory.mktemp("plane"), crds=False) as plane:
        yield plane


@pytest.fixture(scope="module")
def live(plane, tmp_path_factory):
    live = mixed_prod(Repo(tmp_path_factory.mktemp("repo")))
    plane.create_nodes(live.nodes.values())
    return live


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("KUBECACHEDIR", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def kubeconfig(plane):
    """Its current context is a port that refuses, and each other context is another account."""
    config = json.loads(plane.kubeconfig.read_text())
    plane.kubectl("create", "clusterrole", "lister", "--verb=list", "--resource=nodes")
    plane.kubectl("create", "clusterrolebinding", "lister", "--clusterrole=lister", "--user=lister")
    admin = config["users"][0]["user"]
    users = {"lister": admin | {"as": "lister"}, "nobody": admin | {"as": "nobody"}}
    for name, user in (users | {"expired": {"token": "expired"}}).items():
        config["users"].append({"name": name, "user": user})
        config["contexts"].append({"name": name, "context": {"cluster": "test", "user": name}})
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        server = {"server": f"https://127.0.0.1:{held.getsockname()[1]}"}
        config["clusters"].append({"name": "down", "cluster": server})
        config["contexts"].append({"name": "down", "context": {"cluster": "down", "user": "admin"}})
        config["current-context"] = "down"
        (path := plane.folder / "accounts").write_text(json.dumps(config))
        yield path


def drift(live, *args, status):
    return live.repo.run("drift", "mixed-prod", *args, status=status)


def test_the_current_context_of_the_environment(plane, live, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig))
    said = drift(live, status=0).stderr
    assert "context test, by pool: train: 8, notebooks: 2, inference: 2" in said


def test_drift_is_found_by_an_account_that_can_only_list_nodes(plane, live, kubeconfig):
    lost = {"status": {"allocatable": {"nvidia.com/gpu": "7", "nvidia.com/roce_2": "0"}}}
    patch = ["--subresource=status", "--type=merge", f"--patch={json.dumps(lost)}"]
    try:
        plane.kubectl("patch", "node/h100-2", *patch)
        plane.kubectl("label", "node/a100-1", "--overwrite", "nvidia.com/mig.config.state=failed")
        plane.kubectl("delete", "node/h100-8")
        options = ["--kubeconfig", kubeconfig, "--context", "lister", "--format", "json"]
        asked = drift(live, *options, status=1).stdout
        assert [(found["node"], found["kind"]) for found in json.loads(asked)["drift"]] == [
            ("a100-1", "mig-failed"),
            ("h100-2", "lost-gpus"),
            ("h100-2", "lost-vfs"),
            ("h100-8", "missing-node"),
        ]
        live.repo.write("nodes.yaml", plane.kubectl("get", "nodes", "--output=yaml").stdout)
        dump = live.repo.root / "nodes.yaml"
        assert drift(live, "--nodes", dump, "--format", "json", status=1).stdout == asked
    finally:
        changed = ("a100-1", "h100-2", "h100-8")
        plane.kubectl("delete", "nodes", *changed, "--ignore-not-found")
        plane.create_nodes(live.nodes[name] for name in changed)


@pytest.mark.parametrize(
    ("context", "expected"),
    [
        ("down", "refused"),
        ("nobody", "may list nodes"),
        ("expired", "Log in"),
        ("absent", "absent"),
    ],
)
def test_a_cluster_that_cannot_be_asked_is_not_drift(live, kubeconfig, context, expected):
    result = drift(live, "--kubeconfig", kubeconfig, "--context", context, status=2)
    assert result.stdout == "" and result.stderr.count("\n") == 2
    assert "kubectl cannot list the nodes" in result.stderr and expected in result.stderr


def test_without_kubectl(repo, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    said = drift(mixed_prod(repo), status=2).stderr
    assert "kubectl is not installed" in said and "--nodes" in said
