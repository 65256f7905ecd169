"""What stack 26.7-2 renders unasked, and 26.7 does not."""

import pytest

from gpufleet.kube.objects import dig
from tests.rules.tables import ARGOCD, IB, MPS, NEWEST, app, load, main, pool
from tests.support.repo import KUBERNETES, OPENSHIFT

SECOND = pool("nodes: m1, gpu: l40s, gpusPerNode: 4, fabrics: {ib: {interfaces: 'ib[0-1]'}}", "q")


def pod_of(objects):
    return objects.one("Deployment")["spec"]["template"]["spec"]


def container_of(objects):
    return pod_of(objects)["containers"][0]


@pytest.mark.parametrize("platform", [KUBERNETES, OPENSHIFT])
@pytest.mark.parametrize(("stack", "stays"), [("26.7", False), ("26.7-2", True)])
def test_a_new_fabric_pool_leaves_the_nic_policy_alone(repo, platform, stack, stays):
    layers = platform, {"stack": stack}, IB
    before = repo.cluster(*layers).objects().one("NicClusterPolicy")
    after = repo.cluster(*layers, SECOND).objects()
    assert (after.one("NicClusterPolicy") == before) == stays
    rules = after.one("NodeFeatureRule")["spec"]["rules"]
    assert [rule["labels"].get("gpufleet.io/fabric") for rule in rules] == [
        "true" if stays else None
    ] * 2


@pytest.mark.parametrize(("stack", "is_new"), [("26.7", False), ("26.7-2", True)])
def test_the_defaults_of_pods_services_and_drivers(repo, stack, is_new):
    service = app("port: 80, fabric: ib, labels: {team: a}")
    objects = repo.cluster(KUBERNETES, {"stack": stack}, IB, service).objects()
    container = container_of(objects)
    env = {each["name"]: each["value"] for each in container.get("env", ())}
    found = {
        "per pool": objects.names("NVIDIADriver") == ["default"],
        "no links": pod_of(objects).get("enableServiceLinks") is False,
        "labels": dig(objects.one("Service"), "metadata", "labels", "team") == "a",
        "ready": dig(container, "readinessProbe", "tcpSocket") == {"port": "http"},
        "shm": "/dev/shm" in [each["mountPath"] for each in container.get("volumeMounts", ())],
        "nccl": (env.get("NCCL_NET"), env.get("NCCL_SOCKET_IFNAME")) == ("IB", "eth0"),
    }
    assert found == dict.fromkeys(found, is_new)


def test_an_mps_pod_keeps_the_plugins_shared_memory(repo):
    assert "volumes" not in pod_of(repo.cluster(KUBERNETES, NEWEST, MPS, app()).objects())


def test_the_users_own_variable_and_probe_stand(repo):
    own = load("env: {NCCL_NET: Socket}"), main("readinessProbe: {exec: {command: [ok]}}")
    layers = KUBERNETES, NEWEST, IB, app("port: 80, fabric: ib"), *own
    container = container_of(repo.cluster(*layers).objects())
    assert [each["value"] for each in container["env"] if each["name"] == "NCCL_NET"] == ["Socket"]
    assert container["readinessProbe"] == {"exec": {"command": ["ok"]}}


def test_a_probe_waits_as_long_as_its_startup(repo):
    repo.cluster(KUBERNETES, app("port: 80, probe: {path: /up, startup: 30m}"))
    container = container_of(repo.objects())
    startup = container["startupProbe"]
    assert startup["failureThreshold"] * startup["periodSeconds"] == 30 * 60
    assert container["readinessProbe"]["httpGet"] == {"path": "/up", "port": "http"}
    assert "livenessProbe" not in container


def test_a_distribution_sets_its_folders_and_the_user_can_override_them(repo):
    def values():
        release = repo.objects().one("Application", "c-network-operator")
        return release["spec"]["source"]["helm"]["valuesObject"]["operator"]

    layers = KUBERNETES, NEWEST, ARGOCD, IB, "distribution: microk8s"
    assert repo.cluster(*layers).findings() == []
    assert values()["cniBinDirectory"] == "/var/snap/microk8s/current/opt/cni/bin"
    kubelet = repo.objects().one("ClusterPolicy")["spec"]["hostPaths"]["kubeletRootDir"]
    assert kubelet == "/var/snap/microk8s/common/var/lib/kubelet"
    repo.cluster(*layers, "operators: {network: {values: {operator: {cniBinDirectory: /cni}}}}")
    assert values()["cniBinDirectory"] == "/cni"
