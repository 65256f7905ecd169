import json

import pytest

from tests.importer.sites import A100, COREOS, UBUNTU, cluster_policy, gpu_node, objects, run_import

API = "sriovnetwork.openshift.io/v1"
CAPABLE = {"feature.node.kubernetes.io/network-sriov.capable": "true"}


def made(kind, name, api=API, namespace="sriov", **spec):
    return {
        "apiVersion": api,
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace},
        "spec": spec,
    }


def policy(name, resource, ports, **more):
    spec = {
        "resourceName": resource,
        "nodeSelector": CAPABLE,
        "numVfs": 4,
        "isRdma": True,
        "priority": 10,
    }
    return made("SriovNetworkNodePolicy", name, **spec | {"nicSelector": {"pfNames": ports}} | more)


def network(name, resource, subnet, **more):
    ipam = json.dumps({"type": "whereabouts", "range": subnet})
    return made(
        "SriovNetwork", name, resourceName=resource, networkNamespace="ml", ipam=ipam, **more
    )


def host(name, offers, product=A100, info=COREOS):
    return gpu_node(name, product, 4, offers={"gpu": 4} | offers, labels=CAPABLE, info=info)


def assert_same(repo, theirs):
    """The spec builds exactly the site's objects of these kinds."""

    def specs(found):
        filled = [(obj, {"deviceType": "netdevice"} | obj["spec"]) for obj in found]
        return {(obj["kind"], obj["metadata"]["name"]): spec for obj, spec in filled}

    built = repo.objects()
    kinds = {obj["kind"] for obj in theirs} | {"SriovNetwork", "SriovNetworkNodePolicy", "IPPool"}
    assert specs(obj for obj in built if obj["kind"] in kinds) == specs(theirs)


RAILS = [
    *(policy(f"cx7-{n}", f"rail{n}", [f"ens{n}"], mtu=9000) for n in (1, 2)),
    *(network(f"net-{n}", f"rail{n}", f"10.{n}.0.0/24", trust="on") for n in (1, 2)),
]
VFS = {"openshift.io/rail1": 4, "openshift.io/rail2": 4}


def test_rails_keep_every_name(repo):
    result = run_import(repo, host("a", VFS), host("b", VFS), RAILS)
    assert result.spec["fabrics"] == {
        "rail": {
            "link": "ethernet",
            "mtu": 9000,
            "namespace": "ml",
            "subnets": "10.[1-2].0.0/24",
            "networkNames": "net-[1-2]",
            "resourceNames": "rail[1-2]",
        }
    }
    pool = result.pools["a100"]
    assert pool["fabrics"] == {
        "rail": {"interfaces": "ens[1-2]", "vfs": 4, "policyNames": "cx7-[1-2]"}
    }
    assert pool["selector"] == CAPABLE
    assert result.spec["operators"]["sriov"]["namespace"] == "sriov"
    assert_same(repo, RAILS)


def test_a_policy_over_two_pools_is_not_duplicated(repo):
    nodes = [host("a", VFS), host("b", VFS, "NVIDIA-H100-PCIe"), host("c", {}, "Tesla-T4")]
    result = run_import(repo, nodes, RAILS)
    assert {name: "fabrics" in pool for name, pool in result.pools.items()} == {
        "a100": True,
        "h100": True,
        "t4": False,
    }
    assert_same(repo, RAILS)


def test_a_node_that_lost_its_vfs_stays_in_its_pool(repo):
    result = run_import(repo, host("n1", VFS), host("n2", {"openshift.io/rail1": 0}), RAILS)
    assert result.pools["a100"]["nodes"] == "n[1-2]"
    assert "openshift.io/rail1 0, not 4" in result.notes


def test_a_policy_over_several_ports_is_one_resource(repo):
    ports = {"vendor": "15b3", "rootDevices": ["0000:0c:00.0", "0000:0c:00.1"]}
    theirs = [policy("all", "vf", [], nicSelector=ports), network("net", "vf", "10.1.0.0/16")]
    result = run_import(repo, host("a", {"nvidia.com/vf": 8}, info=UBUNTU), theirs)
    assert result.spec["fabrics"]["vf"]["perRail"] is False
    assert repo.compiled().outcome.cluster.pools["a100"].advertised["nvidia.com/vf"] == 8
    assert_same(repo, theirs)


@pytest.mark.parametrize(
    "networks",
    [
        [],
        [network(f"net-{n}", f"rail{n}", "10.1.0.0/24") for n in (1, 2)],
        [
            made(
                "SriovNetwork",
                "dhcp",
                resourceName="rail1",
                networkNamespace="ml",
                ipam='{"type": "dhcp"}',
            )
        ],
    ],
    ids=["none", "one-subnet", "dhcp"],
)
def test_placeholder_subnets_never_reach_the_cluster(repo, networks):
    result = run_import(repo, host("a", VFS), RAILS[:2], networks)
    assert "placeholders" in result.notes
    assert "198.18." not in json.dumps(repo.objects())
    assert_same(repo, RAILS[:2] + networks)


def test_a_missing_network_does_not_take_anothers_name(repo):
    theirs = [*RAILS[:2], network("rail-0", "rail2", "10.2.0.0/24")]
    run_import(repo, host("a", VFS), theirs)
    assert_same(repo, theirs)


def test_hand_written_attachments_give_the_subnet_and_stay_the_sites(repo):
    config = json.dumps(
        {"type": "sriov", "ipam": {"range": "10.5.0.0/24", "exclude": ["10.5.0.1"]}}
    )
    attachment = made(
        "NetworkAttachmentDefinition", "own", "k8s.cni.cncf.io/v1", "ml", config=config
    )
    attachment["metadata"]["annotations"] = {
        "k8s.v1.cni.cncf.io/resourceName": "openshift.io/rail1"
    }
    fabric = run_import(repo, host("a", {"openshift.io/rail1": 4}), RAILS[0], attachment).spec[
        "fabrics"
    ]["rail"]
    assert (fabric["networkNames"], fabric["subnets"], fabric["exclude"]) == (
        "own",
        "10.5.0.0/24",
        "10.5.0.1/32",
    )
    assert_same(repo, RAILS[:1])


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ({"nicSelector": {"vendor": "8086", "pfNames": ["a"]}}, "not on an NVIDIA card"),
        ({"deviceType": "vfio-pci", "isRdma": False}, "not made of RDMA functions"),
        ({"nicSelector": {"pfNames": ["a#0-1"]}}, "part of a port's VFs"),
        ({"nicSelector": {"deviceID": "101b"}}, "does not name its ports"),
    ],
)
def test_what_the_spec_cannot_set_up_stays_usable_as_existing(repo, more, reason):
    theirs = [policy("p", "rail1", ["a"], **more), RAILS[2]]
    result = run_import(repo, host("a", {"openshift.io/rail1": 2}), theirs)
    fabric = result.spec["fabrics"]["rdma"]
    assert (fabric["mode"], fabric["networkNames"], fabric["resources"]) == (
        "existing",
        "net-1",
        {"openshift.io/rail1": 1},
    )
    assert reason in result.notes
    assert_same(repo, [])


def test_a_hyphen_in_a_resource_name_leaves_the_fabric_to_the_site(repo):
    offering = host("a", {"nvidia.com/rdma-vf": 4}, info=UBUNTU)
    result = run_import(repo, offering, policy("p", "rdma-vf", ["a"]))
    assert result.spec["fabrics"]["rdma"]["resources"] == {"nvidia.com/rdma-vf": 1}
    assert_same(repo, [])


def test_the_nic_policy_is_kept_field_for_field(repo):
    theirs = objects("""
        apiVersion: mellanox.com/v1alpha1
        kind: NicClusterPolicy
        metadata: {name: nic-cluster-policy}
        spec:
          ofedDriver:
            repository: nvcr.io/nvidia/mellanox
            image: doca-driver
            version: doca3.2.0-25.10-1.2.8.0-2
            readinessProbe: {initialDelaySeconds: 10, periodSeconds: 30}
          rdmaSharedDevicePlugin:
            repository: ghcr.io/mellanox
            image: k8s-rdma-shared-dev-plugin
            version: v1.5.3
            config: |
              {"configList": [
                {"resourceName": "hca", "rdmaHcaMax": 100, "selectors": {"ifNames": ["ib0", "ib1"]}}
              ]}
    """)
    nodes = [host("a", {"rdma/hca": 100}, info=UBUNTU), host("b", {}, info=UBUNTU)]
    result = run_import(repo, nodes, theirs, cluster_policy())
    assert [pool["nodes"] for pool in result.pools.values() if "fabrics" in pool] == ["a"]
    assert result.spec["fabrics"] == {
        "hca": {"link": "infiniband", "mode": "shared", "maxPods": 100, "perRail": False}
    }
    built = repo.objects().one("NicClusterPolicy")["spec"]
    assert built["ofedDriver"].pop("upgradePolicy")["autoUpgrade"] is False
    for spec in (built, theirs[0]["spec"]):
        spec["rdmaSharedDevicePlugin"]["config"] = json.loads(
            spec["rdmaSharedDevicePlugin"]["config"]
        )
    assert built == theirs[0]["spec"]


def test_a_patch_that_overrides_the_subnets_says_so(repo):
    chatty = network("net-1", "rail1", "10.1.0.0/24")
    chatty["spec"]["ipam"] = chatty["spec"]["ipam"].replace("{", '{"log_level": "info", ')
    result = run_import(
        repo, host("a", {"openshift.io/rail1": 4}), RAILS[0], RAILS[1], chatty, RAILS[3]
    )
    assert result.text.count("# replaces what the fabric's `subnets`") == 1
