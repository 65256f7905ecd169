"""What an air-gapped cluster would fetch from outside is an error that names the key."""

import re

import pytest

from gpufleet.platforms.kubernetes.rules.airgap import public_host
from tests.platforms.kubernetes.airgap.sites import AIRGAP, ENGINES, FABRIC, KUBE_AIRGAP, job, patch
from tests.support.repo import KUBERNETES, OPENSHIFT, ROOT

BARE = {"airgap": {"registry": "mirror.example.com"}}
MPI = {"workloads": {"w": {"type": "mpi"}}}
HUGGING_FACE = "https://huggingface.co/a/b"


def airgap_findings(repo):
    return [finding for finding in repo.findings("c") if finding["rule"].startswith("airgap-")]


@pytest.mark.parametrize("engine", ["argocd", "flux"])
def test_mixed_prod_asks_for_exactly_these_keys(repo, engine):
    example = (ROOT / "clusters/mixed-prod.yaml").read_text()
    findings = airgap_findings(repo.examples("t4-lab").cluster(example, BARE, ENGINES[engine]))
    assert {finding["severity"] for finding in findings} == {"error"}
    assert {re.search(r"set (\S+)$", finding["message"])[1] for finding in findings} == {
        "airgap.charts",
        "airgap.packageRepoConfig",
        "operators.mpi.repo",
        "workloads.images.model.url",
    }


@pytest.mark.parametrize(
    ("layers", "rule", "names", "line"),
    [
        ([OPENSHIFT, BARE, MPI], "public-source", "operators.mpi.repo", "airgap:|registry"),
        ([OPENSHIFT, BARE, FABRIC], "needs-package-mirror", "NIC driver", "airgap:|registry"),
        (
            [
                KUBERNETES,
                KUBE_AIRGAP,
                {"operators": {"gpu": {"repo": "https://nvidia.github.io/x"}}},
            ],
            "public-source",
            "operators.gpu.repo",
            "nvidia.github.io",
        ),
        (
            [OPENSHIFT, BARE, {"gitops": {"engine": "flux", "repo": "git@GitHub.com:a/b.git"}}],
            "public-source",
            "gitops.repo",
            "GitHub.com",
        ),
        (
            [OPENSHIFT, BARE, job("a/b:1", command=["sh", "-c", f"curl -O {HUGGING_FACE}"])],
            "public-host",
            "workloads.w names huggingface.co",
            "w:|type",
        ),
        (
            [OPENSHIFT, BARE, patch("ClusterPolicy", {"spec": {"x": HUGGING_FACE}})],
            "public-host",
            "patches.x",
            "x:|target",
        ),
        (
            [KUBERNETES, KUBE_AIRGAP, {"operators": {"nfd": {"values": {"x": "quay.io/a/b:1"}}}}],
            "public-host",
            "operators.nfd.values",
            "values:|quay",
        ),
        ([OPENSHIFT, {"airgap": {"registry": "quay.io/us"}}], "registry-is-public", "quay", "quay"),
        ([OPENSHIFT, {"airgap": {"registry": "box/x"}}], "registry-is-public", "Docker Hub", "box"),
        (
            [
                OPENSHIFT,
                BARE,
                job("a/b:1"),
                {"workloads": {"v": job("quay.io/a/b:1")["workloads"]["w"]}},
            ],
            "images-collide",
            "mirror.example.com/a/b:1",
            "v:|type",
        ),
    ],
)
def test_errors(repo, layers, rule, names, line):
    (finding,) = airgap_findings(repo.cluster(*layers))
    assert (finding["rule"], finding["severity"]) == (f"airgap-{rule}", "error")
    assert names in finding["message"]
    lines = (repo.root / finding["file"]).read_text().splitlines()
    assert re.search(line, lines[finding["line"] - 1])


def test_a_carried_source_is_reported_in_its_own_file(repo):
    repo.write(
        "clusters/_own.yaml",
        """
        apiVersion: v1
        kind: ServiceAccount
        metadata: {name: a, namespace: default, annotations: {docs: "https://github.com/a/b"}}
        ---
        apiVersion: source.toolkit.fluxcd.io/v1
        kind: GitRepository
        metadata: {name: b, namespace: default}
        spec: {url: "https://github.com/a/b"}
        """,
    )
    repo.cluster(OPENSHIFT, BARE, {"manifests": {"own": {"file": "_own.yaml"}}})
    (finding,) = airgap_findings(repo)
    assert (finding["file"], finding["line"]) == ("clusters/_own.yaml", 5)


NO_PACKAGES = {"airgap": {"packageRepoConfig": None}}


@pytest.mark.parametrize(
    "layers",
    [
        [OPENSHIFT, BARE],
        [OPENSHIFT, BARE, FABRIC, {"nicDriver": {"preinstalled": True}}],
        [OPENSHIFT, BARE, FABRIC, {"nicDriver": {"version": "sha256:" + "ab" * 32}}],
        [OPENSHIFT, AIRGAP, MPI, {"operators": {"mpi": {"manage": "config"}}}],
        [OPENSHIFT, AIRGAP, MPI, {"operators": {"mpi": {"repo": "https://github.corp.net/m.git"}}}],
        [OPENSHIFT, BARE, job("a/b:1", args=[HUGGING_FACE], ignore={"airgap-public-host": "text"})],
        [KUBERNETES, KUBE_AIRGAP, NO_PACKAGES, {"driver": {"precompiled": True}}],
        [KUBERNETES, KUBE_AIRGAP, NO_PACKAGES, {"driver": {"preinstalled": True}}],
        [
            KUBERNETES,
            KUBE_AIRGAP,
            NO_PACKAGES,
            patch("ClusterPolicy", {"spec": {"driver": {"repoConfig": {"configMapName": "own"}}}}),
        ],
    ],
)
def test_nothing_is_asked_for_that_is_not_used(repo, layers):
    repo.cluster(*layers).run("check")
    assert airgap_findings(repo) == []


def test_a_pool_that_compiles_needs_packages_though_the_others_do_not(repo):
    drivers = {
        "driver": {"perPool": True, "precompiled": True},
        "pools": {"p": {"driver": {"precompiled": False}}},
    }
    (finding,) = airgap_findings(repo.cluster(KUBERNETES, KUBE_AIRGAP, NO_PACKAGES, drivers))
    assert "airgap.packageRepoConfig" in finding["message"]


@pytest.mark.parametrize(
    ("text", "host"),
    [
        ("https://user:secret@GitHub.com:443/a", "github.com"),
        ("ssh://git@gitlab.com/a", "gitlab.com"),
        ("oci://registry.k8s.io/nfd/charts", "registry.k8s.io"),
        ("--image=us.gcr.io/a/b", "us.gcr.io"),
        ("https://github.com.example.com/a", None),
        ("https://notgithub.com/a", None),
        ("https://proxy.example.com/github.com/a", None),
        ("mirror.example.com/docker.io/a:1", None),
        ("docker.io", "docker.io"),
        ("nvidia.com/gpu", None),
    ],
)
def test_public_host(text, host):
    assert public_host(text) == host
