"""A fabric's networks and resources, and each pool's ports on it."""

import re
from ipaddress import ip_address

from gpufleet.catalog.machines import Machine
from gpufleet.model.cluster import Fabric, Network, Port
from gpufleet.spec import types
from gpufleet.spec.formats import parse_cidr
from gpufleet.spec.ranges import expand


def port_names(ports: types.PoolFabric) -> list[str]:
    return expand(ports.interfaces) or [a.lower() for a in expand(ports.pci_addresses)]


def resolve_fabric(name: str, spec: types.Spec, vf_prefix: str) -> Fabric:
    """Lists that are too short fall back to defaults here; a rule reports them."""
    fabric = spec.fabrics[name]
    names, resources = expand(fabric.network_names), expand(fabric.resource_names)
    subnets, gateways = expand(fabric.subnets), expand(fabric.gateways)
    members = [pool.fabrics[name] for pool in spec.pools.values() if name in pool.fabrics]
    rails = max((len(port_names(ports)) for ports in members), default=0)
    if not fabric.has_ports:
        rails = len(names)
    prefix = "rdma" if fabric.mode == "shared" else vf_prefix
    networks = []
    for index in range(rails if fabric.per_rail else min(rails, 1)):
        default = f"{name}-{index}" if fabric.per_rail else name
        resource_name = resources[index] if index < len(resources) else default.replace("-", "_")
        network = Network(
            index=index,
            name=names[index] if index < len(names) else default,
            resource_name=resource_name,
            resource=f"{prefix}/{resource_name}",
            subnet=parse_cidr(subnets[index]) if index < len(subnets) else None,
            gateway=ip_address(gateways[index]) if index < len(gateways) else None,
        )
        networks.append(network)
    excluded = [parse_cidr(cidr) for cidr in expand(fabric.exclude)]
    routes = [parse_cidr(cidr) for cidr in expand(fabric.routes)]
    return Fabric(name=name, spec=fabric, networks=networks, excluded=excluded, routes=routes)


def resolve_ports(
    pool: str, ports: types.PoolFabric, fabric: Fabric, machine: Machine | None
) -> list[Port]:
    if not fabric.spec.has_ports:
        return []
    policy_names = expand(ports.policy_names)
    return [
        Port(
            fabric=fabric.name,
            rail=rail,
            interface=name if ports.interfaces else None,
            pci_address=None if ports.interfaces else name,
            network=fabric.networks[rail if fabric.spec.per_rail else 0],
            slots=fabric.spec.max_pods if fabric.spec.mode == "shared" else ports.vfs,
            # By pool and port, not by rail: reordering rails then leaves the VFs as they are.
            policy_name=(
                policy_names[rail]
                if rail < len(policy_names)
                else f"{pool}-{re.sub('[^a-z0-9]', '-', name.lower())}".rstrip("-")
            ),
            is_virtual=bool(machine and machine.has_virtual_rails and not ports.interfaces),
        )
        for rail, name in enumerate(port_names(ports))
    ]
