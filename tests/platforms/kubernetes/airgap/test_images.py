"""`gpufleet images`, and the image set that oc-mirror reads."""

import pytest
import yaml

from tests.platforms.kubernetes.airgap.sites import (
    AIRGAP,
    ENGINES,
    FABRIC,
    KUBE_AIRGAP,
    REGISTRY,
    images,
    job,
    patch,
)
from tests.support.repo import KUBERNETES, OPENSHIFT

GPU = "nvcr.io/nvidia/driver"
NIC = "nvcr.io/nvidia/mellanox/doca-driver:doca3.4.1-26.04-1.1.0.0-1"
GDRCOPY = "nvcr.io/nvidia/cloud-native/gdrdrv:v2.6"
DIGEST = "sha256:" + "ab" * 32
UBUNTU = {"nodeOS": "ubuntu24.04"}


def drivers(repo, *options):
    return [image for image in images(repo, *options) if image.startswith((GPU, NIC, GDRCOPY))]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("site", [UBUNTU, KUBE_AIRGAP], ids=["open", "closed"])
def test_a_plain_cluster_pulls_exactly_these(repo, engine, site):
    result = repo.cluster(KUBERNETES, site, ENGINES[engine]).run("images", "c", "--strict")
    assert result.stderr == ""
    assert result.stdout.splitlines() == [
        "nvcr.io/nvidia/cloud-native/k8s-driver-manager:v0.12.0",
        "nvcr.io/nvidia/cloud-native/k8s-mig-manager:v0.15.0",
        "nvcr.io/nvidia/driver:595.91.07-ubuntu24.04",
        "nvcr.io/nvidia/gpu-operator:v26.7.0",
        "nvcr.io/nvidia/k8s-device-plugin:v0.20.0",
        "nvcr.io/nvidia/k8s/container-toolkit:v1.20.0",
        "nvcr.io/nvidia/k8s/dcgm-exporter:4.6.0-4.8.3-distroless",
        "registry.k8s.io/nfd/node-feature-discovery:v0.19.0",
    ]


@pytest.mark.parametrize(
    ("node_os", "card", "gpu", "nic"),
    [
        ("ubuntu22.04", "l40s", "ubuntu22.04", "ubuntu22.04-amd64"),
        ("rhel9.6", "l40s", "rhel9", "rhel9.6-amd64"),
        ("ubuntu24.04", "gb200", "ubuntu24.04", "ubuntu24.04-arm64"),
    ],
)
def test_driver_suffixes_on_kubernetes(repo, node_os, card, gpu, nic):
    more = {"nodeOS": node_os, "driver": {"gdrcopy": True}, "pools": {"p": {"gpu": card}}}
    repo.cluster(KUBERNETES, FABRIC, more)
    assert drivers(repo) == [f"{GDRCOPY}-{gpu}", f"{GPU}:595.91.07-{gpu}", f"{NIC}-{nic}"]


@pytest.mark.parametrize(
    ("version", "stack", "gpu", "nic"),
    [
        ("4.18", "26.7", "rhcos4.18", "rhcos4.18"),
        ("4.19.3", "26.7", "rhel9", "rhel9.6"),
        ("4.20", "26.3", "rhel9.6", "rhel9.6"),
    ],
)
def test_driver_suffixes_on_openshift(repo, version, stack, gpu, nic):
    more = {"version": version, "stack": stack, "driver": {"version": "580.126.20"}}
    repo.cluster(OPENSHIFT, FABRIC, more)
    assert images(repo) == [f"{GPU}:580.126.20-{gpu}", f"{NIC}-{nic}-amd64"]


def test_each_pool_gets_its_own_driver_and_os(repo):
    pools = """
    driver: {perPool: true}
    pools:
      old: {nodes: o1, gpu: t4, gpusPerNode: 1, nodeOS: rhel9.4, driver: {version: 580.126.20}}
      new: {nodes: m1, gpu: t4, gpusPerNode: 1, nodeOS: ubuntu26.04}
    """
    assert drivers(repo.cluster(KUBERNETES, UBUNTU, FABRIC, pools)) == [
        f"{GPU}:580.126.20-rhel9",
        f"{GPU}:595.91.07-ubuntu24.04",
        f"{GPU}:595.91.07-ubuntu26.04",
        f"{NIC}-ubuntu24.04-amd64",
    ]


def test_a_digest_needs_no_os(repo):
    repo.cluster(KUBERNETES, {"driver": {"version": DIGEST}})
    assert drivers(repo, "--strict") == [f"{GPU}@{DIGEST}"]


@pytest.mark.parametrize(
    ("layers", "says"),
    [
        ([], "Set `nodeOS`"),
        ([FABRIC, {"nodeOS": "rhel9"}], "minor version of the OS. Add it to `nodeOS`"),
        ([UBUNTU, {"driver": {"precompiled": True}}], "595-<kernel>-ubuntu24.04"),
        ([UBUNTU, {"operators": {"gpu": {"version": "v26.7.1"}}}], "`helm template`"),
    ],
)
def test_what_cannot_be_known_is_said(repo, layers, says):
    result = repo.cluster(KUBERNETES, *layers).run("images", "c")
    assert says in result.stderr
    assert f"{GPU}:595.91.07\n" not in result.stdout and f"{NIC}\n" not in result.stdout
    repo.run("images", "c", "--strict", status=1)


def test_precompiled_drivers_take_the_kernels(repo):
    repo.cluster(KUBERNETES, UBUNTU, {"driver": {"precompiled": True}})
    assert drivers(repo, "--strict", "--kernel", "6.8.0-1-aws", "--kernel", "6.8.0-60-generic") == [
        f"{GPU}:595-6.8.0-1-aws-ubuntu24.04",
        f"{GPU}:595-6.8.0-60-generic-ubuntu24.04",
    ]
    assert "uname -r" in repo.run("images", "c", "--kernel", "a b", status=2).stderr


def test_what_the_hosts_bring_is_not_pulled(repo):
    hosts = {key: {"preinstalled": True} for key in ("driver", "toolkit", "nicDriver")}
    listed = " ".join(images(repo.cluster(KUBERNETES, FABRIC, hosts), "--strict"))
    assert "sriov-cni" in listed
    assert not any(word in listed for word in ("driver:", "driver-manager", "toolkit", "init-c"))


def test_a_shared_fabric_pulls_its_plugin_and_no_sriov(repo):
    repo.cluster(KUBERNETES, UBUNTU, FABRIC, {"fabrics": {"ib": {"mode": "shared"}}})
    listed = " ".join(images(repo))
    assert "k8s-rdma-shared-dev-plugin" in listed and "ipoib-cni" in listed
    assert "sriov" not in listed


def test_an_operand_that_a_patch_turns_on_is_listed_and_moved(repo):
    repo.cluster(
        KUBERNETES, KUBE_AIRGAP, patch("ClusterPolicy", {"spec": {"gds": {"enabled": True}}})
    )
    assert "nvcr.io/nvidia/cloud-native/nvidia-fs:2.29.4-ubuntu24.04" in images(repo)
    policy = repo.objects().one("ClusterPolicy")["spec"]
    assert policy["gds"]["repository"] == f"{REGISTRY}/nvidia/cloud-native"
    assert policy["dcgm"] == {"enabled": False}


def test_mapping_gives_skopeo_what_it_accepts(repo):
    loads = {
        "a": {"type": "job", "image": f"quay.io/a/b:1@{DIGEST}"},
        "b": {"type": "job", "image": "redis"},
        "c": {"type": "job", "image": "mirror.example.com:5000/own:1"},
    }
    result = repo.cluster(OPENSHIFT, AIRGAP, {"workloads": loads}).run("images", "c", "--mapping")
    assert result.stdout.splitlines() == [
        f"docker.io/library/redis:latest {REGISTRY}/library/redis:latest",
        f"quay.io/a/b@{DIGEST} {REGISTRY}/a/b:1",
    ]
    assert "mirror.example.com:5000/own:1" in result.stderr and "OLM pulls" in result.stderr


def test_bad_usage(repo):
    repo.cluster(OPENSHIFT)
    assert "airgap.registry" in repo.run("images", "c", "--mapping", status=2).stderr
    assert 'no cluster "d"' in repo.run("images", "d", status=2).stderr
    assert repo.cluster(OPENSHIFT, job("Not an image")).run("images", "c", status=1).stdout == ""


def image_set(repo, name="c"):
    repo.run("render")
    return yaml.safe_load((repo.root / "overlays" / name / "imageset-config.yaml").read_text())


def test_dgx_airgap_passes_in_silence_and_gets_its_image_set(repo):
    assert repo.examples("dgx-airgap").findings() == []
    configuration = image_set(repo, "dgx-airgap")
    assert configuration["apiVersion"] == "mirror.openshift.io/v2alpha1"
    mirror = configuration["mirror"]
    packages = {
        (operator["catalog"].rpartition("/")[2], package["name"], package["defaultChannel"])
        for operator in mirror["operators"]
        for package in operator["packages"]
        if package["channels"] == [{"name": package["defaultChannel"]}]
    }
    assert packages == {
        ("redhat-operator-index:v4.20", "nfd", "stable"),
        ("redhat-operator-index:v4.20", "sriov-network-operator", "stable"),
        ("certified-operator-index:v4.20", "gpu-operator-certified", "v26.7"),
        ("certified-operator-index:v4.20", "nvidia-network-operator", "v26.4"),
    }
    assert [image["name"] for image in mirror["additionalImages"]] == [
        "docker.io/mpioperator/mpi-operator:0.8.0",
        "ghcr.io/coreweave/nccl-tests:12.9.1-devel-ubuntu22.04-nccl2.30.4-1-2eedd7c",
        "nvcr.io/nvidia/driver:595.91.07-rhel9",
        f"{NIC}-rhel9.6-amd64",
    ]
    sources = {obj["spec"]["source"] for obj in repo.objects("dgx-airgap").of("Subscription")}
    assert sources == {"gpu-redhat-operators", "gpu-certified-operators"}
    kustomizations = [text for path, text in repo.files().items() if "kustomization" in path]
    assert not any(b"imageset" in text for text in kustomizations)


def test_image_set_follows_versions_and_carried_subscriptions(repo):
    subscription = {
        "apiVersion": "operators.coreos.com/v1alpha1",
        "kind": "Subscription",
        "metadata": {"name": "kueue", "namespace": "default"},
        "spec": {"name": "kueue", "channel": "beta", "source": "community-operators"},
    }
    more = {
        "operators": {"gpu": {"version": "26.7.1"}, "nfd": {"version": "4.20.0-202601"}},
        "manifests": {"own": {"file": "_own.yaml"}},
    }
    repo.write("clusters/_own.yaml", subscription).cluster(OPENSHIFT, AIRGAP, more)
    operators = image_set(repo)["mirror"]["operators"]
    assert [operator["packages"][0]["channels"] for operator in operators] == [
        [{"name": "stable", "minVersion": "4.20.0-202601"}],
        [{"name": "v26.7", "minVersion": "26.7.1"}],
        [{"name": "beta"}],
    ]
    assert operators[2]["catalog"] == "registry.redhat.io/redhat/community-operator-index:v4.20"
    specs = {obj["spec"]["name"]: obj["spec"] for obj in repo.objects().of("Subscription")}
    assert specs["kueue"]["source"] == "cs-community-operator-index-v4-20"
    assert specs["nfd"]["startingCSV"] == "nfd.4.20.0-202601"
