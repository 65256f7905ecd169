"""The examples, through real kustomize, kubeconform and flux."""

import json
import subprocess

import pytest
import yaml

from gpufleet.kube.objects import identity
from gpufleet.tools.documents import load_documents
from tests.support.programs import program, upstream_crds
from tests.support.repo import KUBE_EXAMPLES, ROOT, Repo, kustomize

ON_BOTH_ENGINES = pytest.mark.parametrize(
    ("name", "engine"), [(name, engine) for name in KUBE_EXAMPLES for engine in ("argocd", "flux")]
)


def pool_labels(objects, pool):
    (rule,) = [r for r in objects.one("NodeFeatureRule")["spec"]["rules"] if r["name"] == pool]
    return rule["labels"]


def plugin_config(objects, pool):
    """The config that a node of the pool gets, found the way the operator finds it."""
    name = objects.one("ClusterPolicy")["spec"]["devicePlugin"]["config"]["name"]
    key = pool_labels(objects, pool)["nvidia.com/device-plugin.config"]
    return yaml.safe_load(objects.one("ConfigMap", name)["data"][key])


def mig_config(objects, pool):
    name = objects.one("ClusterPolicy")["spec"]["migManager"]["config"]["name"]
    configs = yaml.safe_load(objects.one("ConfigMap", name)["data"]["config.yaml"])["mig-configs"]
    return configs[pool_labels(objects, pool)["nvidia.com/mig.config"]]


def pod(obj):
    return obj["spec"]["template"]["spec"]


@ON_BOTH_ENGINES
def test_kustomize_builds_exactly_what_show_prints(example, name, engine):
    built = example(name, engine)
    assert sorted(built, key=identity) == sorted(built.repo.objects(name), key=identity)
    assert len({identity(obj) for obj in built}) == len(built)


@ON_BOTH_ENGINES
def test_kubeconform_accepts_every_object(example, name, engine):
    upstream_crds()
    built = example(name, engine)
    assert f"Valid: {len(built)} objects" in built.repo.run("validate").output


def test_the_committed_overlays_are_valid():
    program("kustomize"), program("kubeconform"), upstream_crds()
    clusters = len(list((ROOT / "clusters").glob("[!_]*.yaml")))
    assert Repo(ROOT).run("validate").stderr.endswith(f" of {clusters} clusters.\n")


@pytest.mark.parametrize("name", KUBE_EXAMPLES)
def test_flux_builds_each_kustomization(example, name, tmp_path):
    built = example(name, "flux")
    ours = [k for k in built.of("Kustomization") if k["spec"]["path"].startswith("./overlays/")]
    assert len(ours) == len(built.repo.folders(name)) - 1
    for unit in ours:
        (tmp_path / "unit.yaml").write_text(json.dumps(unit))
        folder = built.repo.root / unit["spec"]["path"]
        command = [program("flux"), "build", "kustomization", unit["metadata"]["name"], "--dry-run"]
        command += ["--path", folder, "--kustomization-file", tmp_path / "unit.yaml"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert set(map(identity, load_documents(done.stdout))) == set(
            map(identity, kustomize(folder))
        )


def test_a_misspelt_policy_field_fails_validate(repo):
    upstream_crds()
    patch = "patches: {x: {target: {kind: ClusterPolicy}, merge: {spec: {gfd: {enabeld: true}}}}}"
    repo.examples("t4-lab").edit("clusters/t4-lab.yaml", "pools:", f"{patch}\npools:").run("render")
    assert "enabeld" in repo.run("validate", status=1).output


def test_t4_lab(example):
    objects = example("t4-lab", "argocd")
    assert plugin_config(objects, "t4")["sharing"] == {
        "timeSlicing": {
            "renameByDefault": False,
            "failRequestsGreaterThanOne": True,
            "resources": [{"name": "nvidia.com/gpu", "replicas": 8}],
        }
    }
    route, service = objects.one("Route")["spec"], objects.one("Service")
    server = objects.one("Deployment", "stable-diffusion")
    assert route["host"] == "sd.apps.lab.example.com"
    assert route["to"]["name"] == service["metadata"]["name"]
    assert service["spec"]["ports"] == [
        {"name": route["port"]["targetPort"], "port": 7860, "targetPort": 7860}
    ]
    assert service["spec"]["selector"] == server["spec"]["template"]["metadata"]["labels"]
    assert pod(server)["containers"][0]["resources"] == {"limits": {"nvidia.com/gpu": 1}}
    assert pod(server)["nodeSelector"].items() <= pool_labels(objects, "t4").items()


def test_t4_labs_load_is_not_tied_to_one_driver(example):
    """dcgmproftester exits unless its number is the driver's CUDA version, and it needs root."""
    (tester,) = pod(example("t4-lab", "argocd").one("Deployment", "load-test"))["containers"]
    assert tester["image"] == "nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0-ubuntu22.04"
    assert tester["command"] == ["/bin/bash", "-ec", "while true; do /cuda-samples/vectorAdd; done"]


def test_a30_mig(example):
    objects = example("a30-mig", "flux")
    assert mig_config(objects, "a30") == [
        {"devices": "all", "mig-enabled": True, "mig-devices": {"1g.6gb": 4}}
    ]
    assert plugin_config(objects, "a30") == {"version": "v1", "flags": {"migStrategy": "single"}}
    job = objects.one("Job")
    assert (job["spec"]["parallelism"], job["spec"]["completions"]) == (4, 4)
    assert pod(job)["containers"][0]["resources"] == {"limits": {"nvidia.com/gpu": 1}}
    assert pod(job)["nodeSelector"]["nvidia.com/mig.config.state"] == "success"


def test_mixed_prod_has_an_mps_config_that_the_plugin_starts_with(example):
    objects = example("mixed-prod", "argocd")
    config = plugin_config(objects, "inference")
    assert (config["version"], config["flags"]) == ("v1", {"migStrategy": "none"})
    assert list(config["sharing"]) == ["mps"]
    assert config["sharing"]["mps"]["resources"] == [{"name": "nvidia.com/gpu", "replicas": 4}]
    assert "mig" not in objects.one("ClusterPolicy")["spec"]
    assert "nvidia.com/mig.config" not in pool_labels(objects, "inference")


def test_mixed_prod_slices_mig_instances_and_covers_each_gpu_once(example):
    objects = example("mixed-prod", "argocd")
    config = plugin_config(objects, "notebooks")
    assert config["flags"] == {"migStrategy": "mixed"}
    assert config["sharing"]["timeSlicing"]["resources"] == [
        {"name": "nvidia.com/mig-1g.10gb", "replicas": 2}
    ]
    assert mig_config(objects, "notebooks") == [
        {"devices": [0, 1], "mig-enabled": True, "mig-devices": {"1g.10gb": 7}},
        {
            "devices": [2],
            "mig-enabled": True,
            "mig-devices": {"1g.10gb": 2, "2g.20gb": 1, "3g.40gb": 1},
        },
        {"devices": [3], "mig-enabled": False},
    ]
    assert mig_config(objects, "train") == [{"devices": "all", "mig-enabled": False}]
    assert objects.one("ResourceQuota")["spec"]["hard"] == {
        "requests.nvidia.com/gpu": "32",
        "requests.nvidia.com/mig-1g.10gb": "16",
        "requests.nvidia.com/mig-2g.20gb": "0",
        "requests.nvidia.com/mig-3g.40gb": "0",
    }


def test_dgx_rails(example):
    objects = example("dgx-airgap", "argocd")
    assert len(objects.of("SriovNetworkNodePolicy")) == len(objects.of("SriovIBNetwork")) == 8
    for rail in range(8):
        assert objects.one("SriovNetworkNodePolicy", f"dgx-ib{rail}")["spec"] == {
            "resourceName": f"rdma_sw{rail}",
            "nodeSelector": {"gpufleet.io/pool": "dgx"},
            "nicSelector": {"vendor": "15b3", "pfNames": [f"ib{rail}"]},
            "numVfs": 8,
            "linkType": "IB",
            "priority": 99,
            "deviceType": "netdevice",
            "isRdma": True,
        }
        network = objects.one("SriovIBNetwork", f"ibnetwork{rail}")["spec"]
        assert (network["resourceName"], network["networkNamespace"]) == (
            f"rdma_sw{rail}",
            "default",
        )
        assert json.loads(network["ipam"]) == {
            "type": "whereabouts",
            "range": f"192.168.{rail}.0/24",
        }


def test_dgx_nccl_test_runs_16_ranks_on_all_rails(example):
    job = example("dgx-airgap", "argocd").one("MPIJob", "nccl-test")
    launcher, worker = (job["spec"]["mpiReplicaSpecs"][role] for role in ("Launcher", "Worker"))
    args = launcher["template"]["spec"]["containers"][0]["args"]
    assert args[args.index("-np") + 1] == "16"
    assert (worker["replicas"], job["spec"]["slotsPerWorker"]) == (2, 8)
    networks = worker["template"]["metadata"]["annotations"]["k8s.v1.cni.cncf.io/networks"]
    assert networks.split(",") == [f"default/ibnetwork{rail}" for rail in range(8)]
    assert worker["template"]["spec"]["containers"][0]["resources"]["limits"] == {
        "nvidia.com/gpu": 8,
        **{f"openshift.io/rdma_sw{rail}": 1 for rail in range(8)},
    }


def test_dgx_has_none_of_the_mistakes_of_the_usual_recipes(example):
    """Those that the schemas and the two tests above do not already rule out."""
    objects = example("dgx-airgap", "argocd")
    text = json.dumps(objects)
    assert text.isascii()
    for outdated in ("custom-rdma", "kubectl-delivery", "/mofed", "virtualTopology", "nlsEnabled"):
        assert outdated not in text
    for group in objects.of("OperatorGroup"):
        assert group["spec"]["targetNamespaces"] == [group["metadata"]["namespace"]]
    assert objects.names("SriovOperatorConfig") == ["default"]
    assert len(objects.of("NodeFeatureDiscovery")) == 1
    waves = {
        app["metadata"]["name"]: int(app["metadata"]["annotations"]["argocd.argoproj.io/sync-wave"])
        for app in objects.of("Application")
        if app["spec"]["project"] != "default"
    }
    assert (
        waves["dgx-airgap-nic-policy"]
        < waves["dgx-airgap-fabrics"]
        < waves["dgx-airgap-gpu-policy"]
    )
    nic = objects.one("NicClusterPolicy", "nic-cluster-policy")
    driver = nic["spec"]["ofedDriver"]
    assert "namespace" not in nic["metadata"]
    assert (driver["repository"], driver["image"]) == (
        "registry.lab.example.com:5000/mirror/nvidia/mellanox",
        "doca-driver",
    )
    assert driver["upgradePolicy"]["drain"]["enable"] is True
    assert objects.one("NVIDIADriver")["spec"]["rdma"]["enabled"] is True
    for job in objects.of("MPIJob"):
        assert job["apiVersion"] == "kubeflow.org/v2beta1"
        launcher, worker = (pod({"spec": role}) for role in job["spec"]["mpiReplicaSpecs"].values())
        assert all(isinstance(word, str) for word in launcher["containers"][0]["args"])
        assert worker["volumes"] == [{"name": "dev-shm", "emptyDir": {"medium": "Memory"}}]
        assert "SYS_CHROOT" in worker["containers"][0]["securityContext"]["capabilities"]["add"]
        (subject,) = objects.one("RoleBinding", worker["serviceAccountName"])["subjects"]
        assert subject["name"] == launcher["serviceAccountName"] != "default"
