"""`import` recognises clouds, node images, machines, repairs and canaries."""

import pytest

from tests.importer.sites import gpu_node, run_import
from tests.rules.tables import NEWEST
from tests.support.nodes import predicted_nodes
from tests.support.repo import KUBERNETES, Repo

TYPE = "node.kubernetes.io/instance-type"
EKS = "v1.34.2-eks-113cf36"


def node(name="n1", kubelet="v1.34.2", image="Ubuntu 24.04.3 LTS", **labels):
    info = {"kubeletVersion": kubelet, "osImage": image}
    return gpu_node(name, "Tesla-T4", 4, labels=labels, info=info)


@pytest.mark.parametrize(
    ("live", "distribution", "image"),
    [
        (node(kubelet=EKS, image="Amazon Linux 2023.9.20251110"), "eks", "al2023"),
        (node(kubelet=EKS, image="Bottlerocket OS 1.50.0 (aws-k8s-1.34)"), "eks", "bottlerocket"),
        (node(image="Talos (v1.13.9)"), "talos", "talos"),
        (node(**{"kubernetes.azure.com/cluster": "a"}), "aks", "ubuntu24.04"),
        (node(kubelet="v1.34.2-gke.1", image="Container-Optimized OS from Google"), "gke", "cos"),
    ],
)
def test_a_distribution_and_its_image(repo, live, distribution, image):
    spec = run_import(repo, live).spec
    assert (spec["distribution"], spec["nodeOS"], spec["stack"]) == (distribution, image, "26.7-2")
    assert "driver" not in spec or image == "ubuntu24.04"


@pytest.mark.parametrize(("written", "machine"), [("g4dn.12xlarge", True), ("g4dn.metal", False)])
def test_an_instance_type_becomes_the_machine(repo, written, machine):
    (pool,) = run_import(repo, node(kubelet=EKS, **{TYPE: written})).pools.values()
    assert (pool.get("machine"), "gpu" in pool) == ((written, False) if machine else (None, True))


def test_nodes_of_auto_mode_are_left_out_and_named(repo):
    automatic = node("auto", **{"eks.amazonaws.com/compute-type": "auto"})
    result = run_import(repo, automatic, node())
    assert [pool["nodes"] for pool in result.pools.values()] == ["n1"]
    assert "EKS Auto Mode" in result.notes


def test_taints_a_repair_and_a_canary_come_back(repo, tmp_path):
    keys = {"taints": ["a.b/c=d:NoSchedule"], "maintenance": "n1"}
    keys["driver"] = {"canary": {"nodes": "n2", "version": "580.126.20"}}
    source = Repo(tmp_path / "source").cluster(KUBERNETES, NEWEST, {"pools": {"p": keys}})
    result = run_import(repo, list(source.kustomized()), predicted_nodes(source.compiled()))
    assert keys.items() <= result.pools["p"].items()
    assert result.spec["stack"] == "26.7-2"
