"""The SR-IOV operator's own settings, and one node policy for each port."""

from typing import Any

from gpufleet.kube.objects import Object, make, present
from gpufleet.model.cluster import Cluster, Pool, Port
from gpufleet.model.pools import MOFED_WAIT_LABEL

MELLANOX_LABEL = "feature.node.kubernetes.io/pci-15b3.present"


def operator_object(cluster: Cluster, kind: str, name: str, spec: dict[str, Any]) -> Object:
    namespace = cluster.operators["sriov"].namespace
    return make("sriovnetwork.openshift.io/v1", kind, name, namespace, spec=present(spec))


def drains(cluster: Cluster) -> bool:
    return all(fabric.spec.drain for fabric in cluster.fabrics.values() if fabric.networks)


def daemon_settings(cluster: Cluster) -> dict[str, Any]:
    """The part of the SriovOperatorConfig that OLM and Helm installs have in common."""
    # Not `sriov.capable`: NFD sets that only after this daemon has turned VFs on.
    selector = {MELLANOX_LABEL: "true"}
    if cluster.is_openshift:
        selector["node-role.kubernetes.io/worker"] = ""
    if "network" in cluster.operators:
        selector[MOFED_WAIT_LABEL] = "false"
    settings = {
        "configDaemonNodeSelector": selector,
        "disableDrain": not drains(cluster),
        # Kernel lockdown keeps this plugin from the firmware, and it then fails.
        "disablePlugins": ["mellanox"] if cluster.spec.secure_boot else None,
    }
    return present(settings)


def sriov_config(cluster: Cluster) -> list[Object]:
    """On Kubernetes the chart makes this object."""
    if not (cluster.is_openshift and cluster.configures("sriov")):
        return []
    spec = {"enableInjector": True, "enableOperatorWebhook": True, **daemon_settings(cluster)}
    return [operator_object(cluster, "SriovOperatorConfig", "default", spec)]


def sriov_ports(cluster: Cluster, pool: Pool) -> list[Port]:
    return [port for port in pool.ports if cluster.fabrics[port.fabric].spec.mode == "sriov"]


def node_objects(cluster: Cluster, pool: Pool) -> list[Object]:
    if not (ports := sriov_ports(cluster, pool)):
        return []
    objects = [_node_policy(cluster, pool, port) for port in ports]
    # A node may be in one pool config only. Without any, nodes change one at a time.
    limit = cluster.fabrics[ports[0].fabric].spec.max_unavailable
    if limit != "1":
        spec = {
            "nodeSelector": {"matchLabels": dict(pool.selector)},
            "maxUnavailable": int(limit) if limit.isdigit() else limit,
        }
        objects.append(operator_object(cluster, "SriovNetworkPoolConfig", pool.name, spec))
    return objects


def _node_policy(cluster: Cluster, pool: Pool, port: Port) -> Object:
    fabric = cluster.fabrics[port.fabric].spec
    spec = {
        "resourceName": port.network.resource_name,
        "nodeSelector": dict(pool.selector),
        "nicSelector": {
            "vendor": "15b3",
            "pfNames" if port.interface else "rootDevices": [port.name],
        },
        "numVfs": port.slots,
        "linkType": "IB" if fabric.link == "infiniband" else "ETH",
        "mtu": fabric.mtu,
        "externallyManaged": pool.spec.fabrics[port.fabric].externally_managed or None,
        # The webhook would fill these in, and the object would then never look synced.
        "priority": 99,
        "deviceType": "netdevice",
        "isRdma": True,
    }
    return operator_object(cluster, "SriovNetworkNodePolicy", port.policy_name, spec)
