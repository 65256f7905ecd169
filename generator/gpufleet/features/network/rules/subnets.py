"""A fabric's addresses: subnets, exclusions, gateways and routes."""

import re
from collections import Counter
from collections.abc import Iterator
from ipaddress import ip_network

from gpufleet.extension.inspection import edited
from gpufleet.extension.rules import Outcome, Problem, checks_model, checks_outcome, declare
from gpufleet.extension.shared_rules import UNUSED
from gpufleet.features.network.rules.fabrics import managed_fabrics
from gpufleet.findings import count, listing
from gpufleet.kube.kinds import kinds
from gpufleet.kube.objects import dig
from gpufleet.model import addresses
from gpufleet.model.cluster import Cluster, Fabric, Network, Subnet
from gpufleet.spec.ranges import expand

_WHEREABOUTS = "k8snetworkplumbingwg/whereabouts"
_IPAM = "Mellanox/nvidia-k8s-ipam"
_OPENSHIFT_NETWORKS = (ip_network("10.128.0.0/14"), ip_network("172.30.0.0/16"))
_CNI = "containernetworking/plugins"

OVERLAP = declare(
    "subnets-overlap",
    "error",
    reason="A pod with two interfaces in one subnet answers through the wrong one, and two "
    "address pools can give out the same address.",
    fix="Give each rail a subnet of its own, such as 192.168.[0-7].0/24.",
    source=f"{_WHEREABOUTS} README.md",
)
IN_POD_NETWORK = declare(
    "subnet-in-cluster-network",
    "warning",
    reason="Unless it was installed with others, OpenShift gives pods addresses from 10.128.0.0/14 "
    "and Services from 172.30.0.0/16. A pod on this rail would send that traffic into the fabric.",
    fix="Choose another subnet, or `ignore` this if the cluster has other networks.",
    source="OpenShift's default cluster and service networks",
)
TOO_SMALL = declare(
    "subnet-too-small",
    "error",
    reason="Each interface of a pod takes an address, and on Kubernetes each node takes a whole "
    "block. The shortage shows only when a pod starts.",
    fix="Use a larger subnet, exclude less of it, or lower `vfs`.",
    source=f"{_WHEREABOUTS} pkg/iphelpers/; {_IPAM} pkg/ipam-controller/allocator/",
)
RUNS_OUT = declare(
    "addresses-run-out",
    "warning",
    reason="The pods that fit on the nodes need more addresses than the subnet has, so some hold "
    "their GPUs and never start.",
    fix="Use a larger subnet, or run fewer pods on the fabric.",
    source=f"{_WHEREABOUTS} pkg/allocate/",
)
EXCLUDE_OUTSIDE = declare(
    "exclude-outside-subnets",
    "error",
    reason="An exclusion that touches no subnet protects nothing.",
    fix="Correct the entry, or remove it.",
    source=f"{_IPAM} api/v1alpha1/ippool_validate.go",
)
BAD_GATEWAY = declare(
    "gateway-outside-subnet",
    "error",
    reason="A rail's gateway is a host of its subnet. nv-ipam stores an invalid pool, and serves "
    "nobody from it.",
    fix="List one gateway for each subnet, in the same order.",
    source=f"{_IPAM} api/v1alpha1/ippool_validate.go",
)
BAD_ROUTES = declare(
    "routes-invalid",
    "error",
    reason="Routes need a gateway of their address family, and a default route competes with the "
    "pod's own unless each rail has its own table.",
    fix="Add `gateways`, and route only the networks of the fabric.",
    source=f"{_CNI} pkg/ipam/ipam_linux.go",
)
NO_ROUTES = declare(
    "gateways-without-routes",
    "warning",
    reason="A gateway alone adds no route, so the rails stay unrouted.",
    fix="Add `routes`, or `sourceRouting: true`.",
    source=f"{_CNI} pkg/ipam/ipam_linux.go",
)


def _rails(cluster: Cluster) -> list[tuple[Fabric, Network, Subnet]]:
    fabrics = managed_fabrics(cluster)
    return [(f, net, net.subnet) for f in fabrics for net in f.networks if net.subnet is not None]


@checks_model(OVERLAP)
def subnets_are_apart(cluster: Cluster) -> Iterator[Problem]:
    rails = _rails(cluster)
    rails.sort(key=lambda rail: (rail[2].version, int(rail[2][0]), rail[2].prefixlen))
    reported: set[str] = set()
    widest: tuple[Fabric, Subnet] | None = None
    for fabric, _, subnet in rails:
        # CIDRs are nested or apart, so the last one that was not inside another is enough.
        if widest is None or subnet[0] not in widest[1]:
            widest = fabric, subnet
        elif fabric.name not in reported:
            reported.add(fabric.name)
            whose = "" if widest[0] is fabric else f" of fabric {widest[0].name}"
            yield Problem((*fabric.path, "subnets"), f"{subnet} overlaps {widest[1]}{whose}")


@checks_model(IN_POD_NETWORK, on=("openshift",))
def subnets_avoid_the_clusters_own(cluster: Cluster) -> Iterator[Problem]:
    clashes = {
        fabric.path: f"{subnet} overlaps {own}, a default network of OpenShift's"
        for fabric, _, subnet in _rails(cluster)
        for own in _OPENSHIFT_NETWORKS
        if subnet[0] in own or own[0] in subnet
    }
    return (Problem((*path, "subnets"), message) for path, message in clashes.items())


@checks_outcome(UNUSED, on=("openshift",))
def patches_leave_the_subnets_in_force(outcome: Outcome) -> Iterator[Problem]:
    networks = edited(outcome, *kinds("network"))
    for fabric, network, subnet in _rails(outcome.cluster) if networks else ():
        for obj in (obj for obj in networks if obj["metadata"]["name"] == network.name):
            ranges = re.findall(r'"range"\s*:\s*"([^"-]+)"', str(dig(obj, "spec", "ipam")))
            if ranges and not any(_is_subnet(cidr, subnet) for cidr in ranges):
                message = f"a patch gives {network.name} the range {ranges[0]}, not {subnet}"
                yield Problem((*fabric.path, "subnets"), message, "Make the patch agree.")


def _is_subnet(cidr: str, subnet: Subnet) -> bool:
    try:
        return ip_network(cidr, strict=False) == subnet
    except ValueError:
        return False


def _shortage(cluster: Cluster, fabric: Fabric, network: Network, subnet: Subnet) -> str | None:
    usable = addresses.usable_addresses(fabric, network, subnet)
    if not usable:
        return f"{subnet} has no address left for pods"
    for workload in cluster.workloads.values():
        pods = workload.pods if workload.type.is_distributed else 1
        needed = pods * sum(attached is network for attached in workload.networks)
        if needed > usable:
            return f"{subnet} has {usable} for pods, and {workload.name} needs {needed} addresses"
    if cluster.is_openshift or not cluster.configures("network"):
        return None
    size = addresses.block_size(cluster, fabric, network, subnet)
    blocks = addresses.block_count(fabric, network, subnet, size)
    nodes = sum(pool.node_count for pool in addresses.pools_on(cluster, network))
    if blocks < nodes:
        holds = f"{count(blocks, 'block')} of {size} addresses"
        return f"{subnet} holds {holds}, for {count(nodes, 'node')}"
    poorest = addresses.poorest_block(fabric, network, subnet, size)
    if poorest < (needed := addresses.addresses_per_node(cluster, fabric, network)):
        return f"`exclude` leaves a node's block of {subnet} with {poorest} of {needed} addresses"
    return None


@checks_model(TOO_SMALL)
def subnets_are_large_enough(cluster: Cluster) -> Iterator[Problem]:
    reported: set[str] = set()
    for fabric, network, subnet in _rails(cluster):
        if fabric.name not in reported and (message := _shortage(cluster, fabric, network, subnet)):
            reported.add(fabric.name)
            yield Problem((*fabric.path, "subnets"), message)


@checks_outcome(RUNS_OUT, on=("openshift",))
def running_pods_get_addresses(outcome: Outcome) -> Iterator[Problem]:
    """With nv-ipam, each node's block already covers all of its pods."""
    cluster = outcome.cluster
    wanted: Counter[str] = Counter()
    for placement in outcome.capacity.placements:
        section, name = placement.demand.path[:1], placement.demand.name
        if section == ("workloads",) and name in cluster.workloads:
            for network in cluster.workloads[name].networks:
                wanted[network.name] += placement.running
    reported: set[str] = set()
    for fabric, network, subnet in _rails(cluster):
        usable, needed = addresses.usable_addresses(fabric, network, subnet), wanted[network.name]
        is_new = needed > usable and fabric.name not in reported
        if is_new and not outcome.is_refused(fabric.path, TOO_SMALL):
            reported.add(fabric.name)
            message = f"{subnet} has {usable} for pods, and those that run need {needed} addresses"
            yield Problem((*fabric.path, "subnets"), message)


@checks_model(EXCLUDE_OUTSIDE)
def exclusions_touch_a_subnet(cluster: Cluster) -> Iterator[Problem]:
    for fabric in managed_fabrics(cluster):
        if fabric.excluded and fabric.is_attached:
            subnets = [ip_network(cidr, strict=False) for cidr in expand(fabric.spec.subnets)]
            used = {cidr for subnet in subnets for cidr in addresses.exclusions(fabric, subnet)}
            if outside := [cidr for cidr in fabric.excluded if cidr not in used]:
                message = f"no subnet of fabric {fabric.name} holds {listing(outside, 3)}"
                yield Problem((*fabric.path, "exclude"), message)


@checks_model(BAD_GATEWAY)
def gateways_are_hosts_of_their_subnets(cluster: Cluster) -> Iterator[Problem]:
    reported: set[str] = set()
    for fabric, network, subnet in _rails(cluster):
        gateway, (first, last) = network.gateway, addresses.host_span(subnet)
        is_host = gateway is None or (gateway in subnet and first <= int(gateway) <= last)
        if not is_host and fabric.name not in reported:
            reported.add(fabric.name)
            message = f"the gateway of rail {network.index}, {gateway}, is not a host of {subnet}"
            yield Problem((*fabric.path, "gateways"), message)


@checks_model(BAD_ROUTES)
def routes_can_be_added(cluster: Cluster) -> Iterator[Problem]:
    for fabric in managed_fabrics(cluster):
        spec, path = fabric.spec, (*fabric.path, "routes")
        families = {network.subnet.version for network in fabric.networks if network.subnet}
        if not fabric.is_attached:
            continue
        if not spec.gateways and (fabric.routes or spec.source_routing):
            key = "routes" if fabric.routes else "sourceRouting"
            fix = "Add `gateways`, one for each rail."
            yield Problem((*fabric.path, key), f"`{key}` needs `gateways`", fix)
        elif foreign := [route for route in fabric.routes if {route.version} != families]:
            yield Problem(path, f"{foreign[0]} is not of the address family of every subnet")
        elif not spec.source_routing and any(not route.prefixlen for route in fabric.routes):
            fix = "Route only the fabric's networks, or use `sourceRouting: true` instead."
            yield Problem(path, "a default route here would compete with that of eth0", fix)


@checks_model(NO_ROUTES)
def gateways_are_used(cluster: Cluster) -> Iterator[Problem]:
    for fabric in managed_fabrics(cluster):
        spec = fabric.spec
        if fabric.is_attached and spec.gateways and not (spec.routes or spec.source_routing):
            message = f"no route of fabric {fabric.name} goes through its gateways"
            yield Problem((*fabric.path, "gateways"), message)
