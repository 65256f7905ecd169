"""The NicClusterPolicy: the NIC driver, and on Kubernetes Multus and IPAM too."""

import json
from typing import Any

from gpufleet.catalog.stacks import image_fields
from gpufleet.extension.building import proxy_env, selector_terms
from gpufleet.features.network.build.sriov import drains
from gpufleet.kube.objects import Object, env_list, make, present, tolerate_all
from gpufleet.kube.selectors import REQUIRED
from gpufleet.model.cluster import Cluster, Fabric, Port
from gpufleet.model.drivers import given
from gpufleet.model.pools import FABRIC_LABEL


def nic_policy(cluster: Cluster) -> list[Object]:
    if not cluster.configures("network"):
        return []
    used = {port.fabric for pool in cluster.fabric_pools for port in pool.ports}
    fabrics = [fabric for fabric in cluster.fabrics.values() if fabric.name in used]
    shared = [fabric for fabric in fabrics if fabric.spec.mode == "shared"]
    # OpenShift has its own Multus, CNI plugins and IPAM.
    brings_cni = not cluster.is_openshift and any(fabric.is_attached for fabric in fabrics)
    secondary = {key: _image(cluster, key) for key in ("multus", "cniPlugins") if brings_cni}
    if any(fabric.is_attached and fabric.spec.link == "infiniband" for fabric in shared):
        secondary["ipoib"] = _image(cluster, "ipoib")
    spec = {
        "tolerations": tolerate_all(),
        # This confines every DaemonSet of the policy, Multus and nv-ipam among them.
        "nodeAffinity": {REQUIRED: _nodes(cluster)},
        "ofedDriver": None if cluster.spec.nic_driver.preinstalled else _driver(cluster),
        "rdmaSharedDevicePlugin": _shared_plugin(cluster, shared) if shared else None,
        "secondaryNetwork": secondary,
        "nvIpam": _image(cluster, "nvIpam") if brings_cni else None,
    }
    # The operator reconciles no other name.
    name = "nic-cluster-policy"
    return [make("mellanox.com/v1alpha1", "NicClusterPolicy", name, spec=present(spec))]


def _nodes(cluster: Cluster) -> dict[str, Any]:
    """Any edit of this reloads the NIC driver on every node that it takes in."""
    if not cluster.stack.defaults.fabric_label:
        return selector_terms(cluster.fabric_pools)
    test = {"key": FABRIC_LABEL, "operator": "In", "values": ["true"]}
    return {"nodeSelectorTerms": [{"matchExpressions": [test]}]}


def base(policies: list[Object]) -> list[Object]:
    """On the first stacks, the affinity depends on the pools."""
    for policy in policies:
        del policy["spec"]["nodeAffinity"]
    return policies


def _image(cluster: Cluster, key: str) -> dict[str, Any]:
    secrets = list(cluster.spec.pull_secrets)
    return present({**cluster.stack.image_parts(key), "imagePullSecrets": secrets})


def driver_env(cluster: Cluster) -> dict[str, str]:
    # Without the first, the driver exits on a host that has rpcrdma or nvme_rdma loaded.
    env = {"UNLOAD_STORAGE_MODULES": "true"}
    if any(pool.machine and pool.machine.has_virtual_rails for pool in cluster.fabric_pools):
        # Otherwise the host may load its own modules again while the container swaps them
        # (Azure/aks-rdma-infiniband configs/nicclusterpolicy).
        env["OFED_BLACKLIST_MODULES_FILE"] = "/host/etc/modprobe.d/blacklist-ofed-modules.conf"
    return env | proxy_env(cluster) | cluster.spec.nic_driver.env


def _driver(cluster: Cluster) -> dict[str, Any]:
    spec, settings = cluster.spec, cluster.spec.nic_driver
    image, _, version = cluster.stack.images["ofedDriver"].rpartition(":")
    drain = "force" if settings.upgrade.drain is None else settings.upgrade.drain
    packages = spec.airgap.package_repo_config if spec.airgap else None
    certificates = spec.proxy.ca_config_map if spec.proxy else None
    driver = {
        **image_fields(settings.image or image, settings.version or version),
        "imagePullSecrets": list(spec.pull_secrets),
        "env": env_list(driver_env(cluster)),
        "repoConfig": packages and {"name": packages},
        "certConfig": certificates and {"name": certificates},
        "upgradePolicy": {
            # An automatic upgrade cannot finish on a cluster's only worker.
            "autoUpgrade": given(settings.upgrade.auto, default=drains(cluster)),
            "maxParallelUpgrades": settings.upgrade.max_parallel or 1,
            "drain": {
                "enable": bool(drain),
                "force": drain == "force",
                "deleteEmptyDir": True,
                "timeoutSeconds": 300,
            },
        },
    }
    return present(driver)


def _shared_plugin(cluster: Cluster, fabrics: list[Fabric]) -> dict[str, Any]:
    ports = [port for pool in cluster.fabric_pools for port in pool.ports]
    resources = [
        {
            "resourceName": network.resource_name,
            "rdmaHcaMax": fabric.spec.max_pods,
            "selectors": _selectors([port for port in ports if port.network is network]),
        }
        for fabric in fabrics
        for network in fabric.networks
    ]
    config = json.dumps({"configList": resources}, indent=2) + "\n"
    return {**_image(cluster, "rdmaSharedDevicePlugin"), "config": config}


def _selectors(ports: list[Port]) -> dict[str, list[str]]:
    if any(port.is_virtual for port in ports):
        # A further device of this vendor is the machine's Ethernet.
        return {"vendors": ["15b3"], "linkTypes": ["infiniband"]}
    return {"ifNames": sorted({port.name for port in ports})}
