import json

import jsonschema_rs
import pytest

from tests.support.programs import mirror_file, upstream_crds
from tests.support.repo import KUBERNETES, OPENSHIFT
from tests.support.schemas import validate_objects

ROCE = """
fabrics: {my-net: {link: ethernet, subnets: '10.0.[0-1].0/24'}}
pools:
  p: {fabrics: {my-net: {interfaces: [eth1, eth2], vfs: 4}}}
  other: {nodes: o1, gpu: t4, gpusPerNode: 1}
workloads: {w: {type: mpi, pool: p, workers: 2, gpus: 4, fabric: my-net}}
"""
SHARED = ROCE.replace("link: ethernet", "mode: shared, link: ethernet").replace(", vfs: 4", "")
POOL_P = [{"matchExpressions": [{"key": "gpufleet.io/pool", "operator": "In", "values": ["p"]}]}]


@pytest.fixture
def build(repo):
    """The objects, which upstream's CRDs must accept."""
    upstream_crds()

    def objects(*layers, **fabric):
        built = repo.cluster(*layers, {"fabrics": {"my-net": fabric}}).objects()
        spec = repo.compiled().outcome.cluster.spec
        assert (
            validate_objects(built, platform=spec.platform, version=spec.version, stack=spec.stack)
            == []
        )
        return built

    return objects


def worker(objects):
    """The networks and the limits of an MPI worker."""
    pod = objects.one("MPIJob")["spec"]["mpiReplicaSpecs"]["Worker"]["template"]
    networks = pod["metadata"].get("annotations", {}).get("k8s.v1.cni.cncf.io/networks")
    limits = dict(pod["spec"]["containers"][0]["resources"]["limits"])
    del limits["nvidia.com/gpu"]
    return networks, limits


def nccl(objects):
    pod = objects.one("MPIJob")["spec"]["mpiReplicaSpecs"]["Launcher"]["template"]
    return {variable["name"]: variable["value"] for variable in pod["spec"]["containers"][0]["env"]}


def chart_values(repo):
    return next(
        c.source.values
        for c in repo.compiled().outcome.built.components
        if c.name == "network-operator"
    )


def test_kubernetes_gets_multus_and_nv_ipam_on_its_fabric_pools(build, repo):
    objects = build(KUBERNETES, ROCE, mtu=9000, vlan=7)
    nic = objects.one("NicClusterPolicy")["spec"]
    assert nic["tolerations"] == [{"operator": "Exists"}]
    assert (
        nic["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
        == POOL_P
    )
    assert (list(nic["secondaryNetwork"]), nic["nvIpam"]["image"]) == (
        ["multus", "cniPlugins"],
        "nvidia-k8s-ipam",
    )
    assert {"name": "UNLOAD_STORAGE_MODULES", "value": "true"} in nic["ofedDriver"]["env"]
    assert "sriovDevicePlugin" not in nic
    policy, network = (
        objects.one("SriovNetworkNodePolicy", "p-eth2"),
        objects.one("SriovNetwork", "my-net-1"),
    )
    assert [policy["spec"][key] for key in ("resourceName", "linkType", "mtu")] == [
        "my_net_1",
        "ETH",
        9000,
    ]
    assert (network["spec"]["vlan"], json.loads(network["spec"]["ipam"])) == (
        7,
        {"type": "nv-ipam", "poolName": "my-net-1"},
    )
    pool = objects.one("IPPool", "my-net-1")
    assert pool["spec"] == {
        "subnet": "10.0.1.0/24",
        "perNodeBlockSize": 4,
        "nodeSelector": {"nodeSelectorTerms": POOL_P},
    }
    assert {obj["metadata"]["namespace"] for obj in (policy, network, pool)} == {
        "nvidia-network-operator"
    }
    assert worker(objects) == (
        "default/my-net-0,default/my-net-1",
        {"nvidia.com/my_net_0": 1, "nvidia.com/my_net_1": 1},
    )
    assert nccl(objects)["NCCL_CROSS_NIC"] == "0"
    assert chart_values(repo)["nfd"]["enabled"] is False
    assert "rdma" not in objects.one("ClusterPolicy")["spec"]["driver"]


def test_openshift_brings_its_own_multus_and_ipam(build):
    objects = build(OPENSHIFT, ROCE, exclude="10.0.1.0/28")
    assert not objects.of("IPPool")
    assert set(objects.one("NicClusterPolicy")["spec"]) == {
        "tolerations",
        "nodeAffinity",
        "ofedDriver",
    }
    assert [json.loads(n["spec"]["ipam"]).get("exclude") for n in objects.of("SriovNetwork")] == [
        None,
        ["10.0.1.0/28"],
    ]
    assert objects.one("SriovOperatorConfig")["spec"]["configDaemonNodeSelector"] == {
        "feature.node.kubernetes.io/pci-15b3.present": "true",
        "node-role.kubernetes.io/worker": "",
        "network.nvidia.com/operator.mofed.wait": "false",
    }


def test_with_the_hosts_driver_openshift_needs_no_network_operator(build):
    objects = build(
        OPENSHIFT,
        ROCE,
        "nicDriver: {preinstalled: true}\nsecureBoot: true\ndriver: {preinstalled: true}",
    )
    config = objects.one("SriovOperatorConfig")["spec"]
    assert not objects.of("NicClusterPolicy") and "nvidia-network-operator" not in objects.names(
        "Subscription"
    )
    assert not any("mofed" in key for key in config["configDaemonNodeSelector"])
    assert config["disablePlugins"] == ["mellanox"]


def test_peermem_with_the_hosts_nic_driver(build):
    layers = "nicDriver: {preinstalled: true}\ndriver: {peermem: true}\npools: {other: null}"
    driver = build(KUBERNETES, ROCE, layers).one("ClusterPolicy")["spec"]["driver"]
    assert driver["rdma"] == {"enabled": True, "useHostMofed": True}


def test_a_single_worker_is_not_drained(build, repo):
    objects = build(KUBERNETES, ROCE, drain=False)
    assert (
        chart_values(repo)["sriov-network-operator"]["sriovOperatorConfig"]["disableDrain"] is True
    )
    assert (
        objects.one("NicClusterPolicy")["spec"]["ofedDriver"]["upgradePolicy"]["autoUpgrade"]
        is False
    )


@pytest.mark.parametrize(("limit", "expected"), [(1, []), (2, [2]), ("50%", ["50%"])])
def test_a_pool_config_always_has_its_limit(build, limit, expected):
    configs = build(OPENSHIFT, ROCE, maxUnavailable=limit).of("SriovNetworkPoolConfig")
    assert [config["spec"]["maxUnavailable"] for config in configs] == expected


def test_policies_are_named_by_pool_and_port(build):
    ports = {
        "pools": {
            "p": {
                "fabrics": {
                    "my-net": {
                        "interfaces": None,
                        "pciAddresses": "0000:1B:00.[0-1]",
                        "externallyManaged": True,
                    }
                }
            }
        }
    }
    policy = build(OPENSHIFT, ROCE, ports).one("SriovNetworkNodePolicy", "p-0000-1b-00-1")["spec"]
    assert (policy["nicSelector"]["rootDevices"], policy["externallyManaged"]) == (
        ["0000:1b:00.1"],
        True,
    )
    named = "pools: {p: {fabrics: {my-net: {policyNames: 'site-[1-2]'}}}}"
    assert build(OPENSHIFT, ROCE, named).names("SriovNetworkNodePolicy") == ["site-1", "site-2"]


def test_routed_roce(build):
    routed = {"gateways": "10.0.[0-1].1", "routes": "10.8.0.0/16", "sourceRouting": True}
    objects = build(OPENSHIFT, ROCE, **routed)
    network = objects.one("SriovNetwork", "my-net-1")["spec"]
    assert json.loads(network["metaPlugins"]) == {"type": "sbr"}
    assert json.loads(network["ipam"]) == {
        "type": "whereabouts",
        "range": "10.0.1.0/24",
        "exclude": ["10.0.1.1/32"],
        "gateway": "10.0.1.1",
        "routes": [{"dst": "10.8.0.0/16", "gw": "10.0.1.1"}],
    }
    assert "NCCL_CROSS_NIC" not in nccl(objects)
    pool = build(KUBERNETES, ROCE, **routed).one("IPPool", "my-net-1")["spec"]
    assert (pool["gateway"], pool["routes"], pool["perNodeBlockSize"]) == (
        "10.0.1.1",
        [{"dst": "10.8.0.0/16"}],
        5,
    )


def test_excluded_addresses_do_not_starve_a_node(build):
    pool = build(KUBERNETES, ROCE, exclude="10.0.0.0/30").one("IPPool", "my-net-0")["spec"]
    assert pool["exclusions"] == [{"startIP": "10.0.0.0", "endIP": "10.0.0.3"}]
    # The first block starts at .1, so it loses three places and must keep four.
    assert pool["perNodeBlockSize"] == 7


def test_one_network_for_all_ports(build):
    objects = build(KUBERNETES, ROCE, perRail=False, subnets="10.0.0.0/24")
    assert {p["spec"]["resourceName"] for p in objects.of("SriovNetworkNodePolicy")} == {"my_net"}
    assert objects.one("IPPool")["spec"]["perNodeBlockSize"] == 8
    assert worker(objects) == ("default/my-net,default/my-net", {"nvidia.com/my_net": 2})
    assert "NCCL_CROSS_NIC" not in nccl(objects)


def test_chosen_rails(build):
    objects = build(OPENSHIFT, ROCE, "workloads: {w: {rails: [1]}}", namespace="w")
    assert worker(objects) == ("w/my-net-1", {"openshift.io/my_net_1": 1})


@pytest.mark.parametrize(
    ("link", "kind"), [("ethernet", "MacvlanNetwork"), ("infiniband", "IPoIBNetwork")]
)
def test_the_shared_plugin(build, link, kind):
    objects = build(KUBERNETES, SHARED, link=link)
    nic = objects.one("NicClusterPolicy")["spec"]
    config = json.loads(nic["rdmaSharedDevicePlugin"]["config"])
    webhook = mirror_file(
        "Mellanox/network-operator/v26.4.1/webhook-schemas/rdma_shared_device_plugin.json"
    )
    jsonschema_rs.validate(json.loads(webhook.read_text()), config)
    assert config["configList"][1] == {
        "resourceName": "my_net_1",
        "rdmaHcaMax": 63,
        "selectors": {"ifNames": ["eth2"]},
    }
    assert objects.one(kind, "my-net-1")["spec"]["master"] == "eth2"
    assert ("ipoib" in nic["secondaryNetwork"]) == (link == "infiniband")
    assert not objects.of("SriovNetworkNodePolicy")
    assert worker(objects) == (
        "default/my-net-0,default/my-net-1",
        {"rdma/my_net_0": 1, "rdma/my_net_1": 1},
    )


def test_the_shared_plugin_without_addresses(build):
    objects = build(KUBERNETES, SHARED, subnets=None, perRail=False)
    assert "secondaryNetwork" not in objects.one("NicClusterPolicy")["spec"]
    assert worker(objects) == (None, {"rdma/my_net": 1})


def test_a_fabric_that_exists(build):
    theirs = {
        "mode": "existing",
        "subnets": None,
        "resources": {"rdma/ib": 1},
        "networkNames": "theirs",
    }
    objects = build(OPENSHIFT, ROCE, "pools: {p: {fabrics: null}}", **theirs)
    assert not [
        obj for obj in objects if "sriov" in obj["apiVersion"] or "mellanox" in obj["apiVersion"]
    ]
    assert worker(objects) == ("default/theirs", {"rdma/ib": 1})


def test_a_standalone_sriov_operator_has_its_own_prefix(build, repo):
    objects = build(KUBERNETES, ROCE, "operators: {sriov: {manage: config}}")
    assert chart_values(repo)["sriovNetworkOperator"] == {"enabled": False}
    assert (
        objects.one("SriovNetwork", "my-net-0")["metadata"]["namespace"] == "sriov-network-operator"
    )
    assert "openshift.io/my_net_0" in worker(objects)[1]


def test_the_proxy_reaches_both_drivers_and_the_download(build):
    proxy = {
        "proxy": {
            "https": "http://proxy.example.com:3128",
            "noProxy": [".svc", "10.0.0.0/8"],
            "caConfigMap": "ca",
        }
    }
    objects = build(
        KUBERNETES, ROCE, proxy, "workloads: {sd: {type: stable-diffusion, pool: other}}"
    )
    drivers = (
        objects.one("ClusterPolicy")["spec"]["driver"],
        objects.one("NicClusterPolicy")["spec"]["ofedDriver"],
    )
    pod = objects.one("Deployment")["spec"]["template"]["spec"]
    for part in (*drivers, pod["initContainers"][0]):
        env = {variable["name"]: variable["value"] for variable in part["env"]}
        assert env["HTTPS_PROXY"] == env["https_proxy"] == "http://proxy.example.com:3128"
        assert env["NO_PROXY"] == env["no_proxy"] == ".svc,10.0.0.0/8"
    assert [driver["certConfig"] for driver in drivers] == [{"name": "ca"}] * 2
    assert {"name": "proxy-ca", "configMap": {"name": "ca"}} in pod["volumes"]


def test_address_pools_that_others_must_make_are_in_the_readme(build, repo):
    assert not build(KUBERNETES, ROCE, "operators: {network: {manage: none}}").of("IPPool")
    assert "`my-net-1: 10.0.1.0/24`" in repo.compiled().outcome.built.files["README.md"]


def test_namespaces_that_others_must_prepare_are_in_the_readme(build, repo):
    argocd = "gitops: {engine: argocd, repo: 'https://git.example.com/a', namespace: own}"
    build(OPENSHIFT, ROCE, argocd, namespace="openshift-multus")
    readme = repo.compiled().outcome.built.files["README.md"]
    assert "`openshift-multus`" in readme and "ARGOCD_CLUSTER_CONFIG_NAMESPACES" in readme
