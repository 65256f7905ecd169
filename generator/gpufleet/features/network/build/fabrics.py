"""Each rail's policy, network and address pool."""

import json
from typing import Any

from gpufleet.extension.building import selector_terms
from gpufleet.features.network.build import sriov
from gpufleet.kube.objects import Object, make, present
from gpufleet.model.addresses import Rail, exclusions, rails
from gpufleet.model.cluster import Cluster

_IPAM_API = "nv-ipam.nvidia.com/v1alpha1"


def fabrics(cluster: Cluster) -> list[Object]:
    objects: list[Object] = []
    for pool in cluster.fabric_pools if cluster.configures("sriov") else ():
        objects += sriov.node_objects(cluster, pool)
    for rail in rails(cluster.fabrics.values()):
        # The operators make the NetworkAttachmentDefinition from these.
        if cluster.configures("network") and not cluster.is_openshift:
            objects.append(_ip_pool(cluster, rail))
        if rail.fabric.spec.mode == "sriov" and cluster.configures("sriov"):
            objects.append(_sriov_network(cluster, rail))
        elif rail.fabric.spec.mode == "shared" and cluster.configures("network"):
            objects.append(_shared_network(cluster, rail))
    return objects


def _attachment(cluster: Cluster, rail: Rail) -> dict[str, Any]:
    nv_ipam = {"type": "nv-ipam", "poolName": rail.network.name}
    ipam = _whereabouts(rail) if cluster.is_openshift else nv_ipam
    return {"networkNamespace": rail.fabric.spec.namespace, "ipam": json.dumps(ipam)}


def _sriov_network(cluster: Cluster, rail: Rail) -> Object:
    fabric, network = rail.fabric.spec, rail.network
    spec = {
        "resourceName": network.resource_name,
        **_attachment(cluster, rail),
        "linkState": "enable" if fabric.link == "infiniband" else None,
        "vlan": fabric.vlan,
        "metaPlugins": '{"type": "sbr"}' if fabric.source_routing else None,
    }
    kind = "SriovIBNetwork" if fabric.link == "infiniband" else "SriovNetwork"
    return sriov.operator_object(cluster, kind, network.name, spec)


def _shared_network(cluster: Cluster, rail: Rail) -> Object:
    fabric, network = rail.fabric.spec, rail.network
    ports = (port for pool in cluster.fabric_pools for port in pool.ports)
    spec = {"master": next(p.name for p in ports if p.network is network)}
    spec |= _attachment(cluster, rail)
    if fabric.link == "infiniband":
        return make("mellanox.com/v1alpha1", "IPoIBNetwork", network.name, spec=spec)
    spec |= present({"mode": "bridge", "mtu": fabric.mtu})
    return make("mellanox.com/v1alpha1", "MacvlanNetwork", network.name, spec=spec)


def _whereabouts(rail: Rail) -> dict[str, Any]:
    fabric, subnet, gateway = rail.fabric, rail.subnet, rail.network.gateway
    excluded = [str(cidr) for cidr in exclusions(fabric, subnet)]
    if gateway:
        # whereabouts would give the gateway's address to a pod.
        excluded.append(f"{gateway}/{gateway.max_prefixlen}")
    ipam = {
        "type": "whereabouts",
        "range": str(subnet),
        "exclude": excluded,
        "gateway": gateway and str(gateway),
        "routes": [{"dst": str(dst), "gw": str(gateway)} for dst in fabric.routes if gateway],
    }
    return present(ipam)


def _ip_pool(cluster: Cluster, rail: Rail) -> Object:
    fabric, network, subnet = rail.fabric, rail.network, rail.subnet
    spec = {
        "subnet": str(subnet),
        "perNodeBlockSize": rail.block_size(cluster),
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
        "nodeSelector": selector_terms(rail.pools(cluster)),
    }
    namespace = cluster.operators["network"].namespace
    return make(_IPAM_API, "IPPool", network.name, namespace, spec=present(spec))
