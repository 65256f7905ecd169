"""Each rail's policy, network and address pool."""

import json
from typing import Any

from gpufleet.extension.building import selector_terms
from gpufleet.features.network.build import sriov
from gpufleet.kube.objects import Object, make, present
from gpufleet.model.addresses import block_size, exclusions, pools_on
from gpufleet.model.cluster import Cluster, Fabric, Network, Subnet


def fabrics(cluster: Cluster) -> list[Object]:
    objects: list[Object] = []
    for pool in cluster.fabric_pools if cluster.configures("sriov") else ():
        objects += sriov.node_objects(cluster, pool)
    for fabric in cluster.fabrics.values():
        for network in fabric.networks:
            if network.subnet is not None:
                objects += _network_objects(cluster, fabric, network, network.subnet)
    return objects


def _network_objects(
    cluster: Cluster, fabric: Fabric, network: Network, subnet: Subnet
) -> list[Object]:
    """The operators make the NetworkAttachmentDefinition from these."""
    objects = []
    if cluster.is_openshift:
        ipam = _whereabouts(fabric, network, subnet)
    else:
        ipam = {"type": "nv-ipam", "poolName": network.name}
        if cluster.configures("network"):
            objects.append(_ip_pool(cluster, fabric, network, subnet))
    common = {"networkNamespace": fabric.spec.namespace, "ipam": json.dumps(ipam)}
    if fabric.spec.mode == "sriov" and cluster.configures("sriov"):
        objects.append(_sriov_network(cluster, fabric, network, common))
    elif fabric.spec.mode == "shared" and cluster.configures("network"):
        objects.append(_shared_network(cluster, fabric, network, common))
    return objects


def _sriov_network(
    cluster: Cluster, fabric: Fabric, network: Network, common: dict[str, str]
) -> Object:
    spec = {
        "resourceName": network.resource_name,
        **common,
        "linkState": "enable" if fabric.spec.link == "infiniband" else None,
        "vlan": fabric.spec.vlan,
        "metaPlugins": '{"type": "sbr"}' if fabric.spec.source_routing else None,
    }
    kind = "SriovIBNetwork" if fabric.spec.link == "infiniband" else "SriovNetwork"
    namespace = cluster.operators["sriov"].namespace
    return make(sriov.API, kind, network.name, namespace, spec=present(spec))


def _shared_network(
    cluster: Cluster, fabric: Fabric, network: Network, common: dict[str, str]
) -> Object:
    ports = (port for pool in cluster.fabric_pools for port in pool.ports)
    spec: dict[str, Any] = {"master": next(p.name for p in ports if p.network is network), **common}
    if fabric.spec.link == "infiniband":
        return make("mellanox.com/v1alpha1", "IPoIBNetwork", network.name, spec=spec)
    spec |= present({"mode": "bridge", "mtu": fabric.spec.mtu})
    return make("mellanox.com/v1alpha1", "MacvlanNetwork", network.name, spec=spec)


def _whereabouts(fabric: Fabric, network: Network, subnet: Subnet) -> dict[str, Any]:
    excluded = [str(cidr) for cidr in exclusions(fabric, subnet)]
    gateway = network.gateway
    if gateway:
        # whereabouts would give the gateway's address to a pod.
        excluded.append(f"{gateway}/{gateway.max_prefixlen}")
    return present(
        {
            "type": "whereabouts",
            "range": str(subnet),
            "exclude": excluded,
            "gateway": gateway and str(gateway),
            "routes": [{"dst": str(dst), "gw": str(gateway)} for dst in fabric.routes if gateway],
        }
    )


def _ip_pool(cluster: Cluster, fabric: Fabric, network: Network, subnet: Subnet) -> Object:
    spec = {
        "subnet": str(subnet),
        "perNodeBlockSize": block_size(cluster, fabric, network, subnet),
        "gateway": network.gateway and str(network.gateway),
        "routes": [{"dst": str(dst)} for dst in fabric.routes if network.gateway],
        "exclusions": [
            {
                "startIP": str(max(cidr[0], subnet[0], key=int)),
                "endIP": str(min(cidr[-1], subnet[-1], key=int)),
            }
            for cidr in exclusions(fabric, subnet)
        ],
        # Without a selector every node of the cluster would take a block.
        "nodeSelector": selector_terms(pools_on(cluster, network)),
    }
    namespace = cluster.operators["network"].namespace
    return make(
        "nv-ipam.nvidia.com/v1alpha1", "IPPool", network.name, namespace, spec=present(spec)
    )
