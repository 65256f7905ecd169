"""What each cloud and node image turns off, and where it keeps its driver."""

import pytest

from gpufleet.kube.objects import dig
from tests.rules.tables import NEWEST, pool
from tests.support.repo import KUBERNETES

PARTS = ("driver", "toolkit", "devicePlugin", "migManager")
GOOGLES_FOLDER = "/home/kubernetes/bin/nvidia"
# The keys, the operands that are off, the driver's folder, and the runtime class.
IMAGES = [
    ("distribution: eks, nodeOS: ubuntu24.04", (), None, "nvidia"),
    ("distribution: eks, nodeOS: al2023", PARTS[:2], None, "nvidia"),
    ("distribution: eks, nodeOS: bottlerocket", PARTS, None, "nvidia"),
    ("distribution: gke, nodeOS: ubuntu24.04", (), None, "nvidia"),
    ("nodeOS: cos", PARTS[:1], GOOGLES_FOLDER, "nvidia"),
    ("distribution: gke, driver: {preinstalled: true}", PARTS[:1], GOOGLES_FOLDER, "nvidia"),
    ("distribution: aks", (), None, "nvidia"),
    (
        "distribution: aks, driver: {preinstalled: true}",
        PARTS[:2],
        None,
        "nvidia-container-runtime",
    ),
    ("distribution: talos", PARTS[:2], "/usr/local", "nvidia"),
]


@pytest.mark.parametrize(("keys", "off", "folder", "runtime"), IMAGES)
def test_what_an_image_has_is_turned_off(repo, keys, off, folder, runtime):
    assert repo.cluster(KUBERNETES, NEWEST, f"{{{keys}}}").findings() == []
    objects = repo.objects()
    policy = objects.one("ClusterPolicy")["spec"]
    assert tuple(part for part in PARTS if not policy[part]["enabled"]) == off
    assert dig(policy, "hostPaths", "driverInstallDir") == folder
    assert policy["operator"]["runtimeClass"] == runtime
    assert bool(objects.of("NVIDIADriver")) == ("driver" not in off)


def test_googles_own_plugin_needs_no_operator_and_its_readme_has_the_pools_settings(repo):
    selected = pool("nodes: null, nodeCount: 2, selector: {cloud.google.com/gke-nodepool: p}")
    repo.cluster(
        KUBERNETES,
        NEWEST,
        "{distribution: gke, operators: {gpu: {manage: none}, nfd: {manage: none}}}",
        selected,
        pool("sharing: {mode: time-slicing, replicas: 4}"),
        "workloads: {w: {type: deployment, image: 'registry.example.com/a:1'}}",
    )
    assert repo.findings() == []
    objects = repo.kustomized()
    assert not objects.of("ClusterPolicy")
    (toleration,) = objects.one("Deployment")["spec"]["template"]["spec"]["tolerations"]
    assert toleration["key"] == "nvidia.com/gpu"
    readme = repo.files()["overlays/c/README.md"].decode()
    assert "`gpu-sharing-strategy=time-sharing`, `max-shared-clients-per-gpu=4`" in readme


def test_mig_on_a_clouds_a100_reboots_unasked(repo):
    cut = "machine: p4d.24xlarge, gpu: null, gpusPerNode: null, mig: [{profiles: {1g.5gb: 7}}]"
    assert repo.cluster(KUBERNETES, NEWEST, pool(cut)).findings() == []
    env = repo.objects().one("ClusterPolicy")["spec"]["migManager"]["env"]
    assert {"name": "WITH_REBOOT", "value": "true"} in env
