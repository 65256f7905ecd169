"""A fabric's addresses: subnets, exclusions, gateways and routes."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from ipaddress import ip_network

from gpufleet.extension.inspection import edited
from gpufleet.extension.rules import Outcome, Problem, checks_model, checks_outcome, error, warning
from gpufleet.extension.shared_rules import UNUSED
from gpufleet.features.network.rules.fabrics import managed_fabrics
from gpufleet.findings import count, listing
from gpufleet.kube.kinds import kinds
from gpufleet.kube.objects import dig
from gpufleet.model.addresses import Rail, exclusions, rails
from gpufleet.model.cluster import Cluster, Subnet
from gpufleet.spec.ranges import expand

_WHEREABOUTS = "k8snetworkplumbingwg/whereabouts"
_IPAM = "Mellanox/nvidia-k8s-ipam"
_OPENSHIFT_NETWORKS = (ip_network("10.128.0.0/14"), ip_network("172.30.0.0/16"))
_CNI = "containernetworking/plugins pkg/ipam/ipam_linux.go"

OVERLAP = error(
    "subnets-overlap",
    reason="A pod with two interfaces in one subnet answers through the wrong one, and two "
    "address pools can give out the same address.",
    fix="Give each rail a subnet of its own, such as 192.168.[0-7].0/24.",
    source=f"{_WHEREABOUTS} README.md",
)
IN_POD_NETWORK = warning(
    "subnet-in-cluster-network",
    reason="Unless it was installed with others, OpenShift gives pods addresses from 10.128.0.0/14 "
    "and Services from 172.30.0.0/16. A pod on this rail would send that traffic into the fabric.",
    fix="Choose another subnet, or `ignore` this if the cluster has other networks.",
    source="OpenShift's default cluster and service networks",
)
TOO_SMALL = error(
    "subnet-too-small",
    reason="Each interface of a pod takes an address, and on Kubernetes each node takes a whole "
    "block. The shortage shows only when a pod starts.",
    fix="Use a larger subnet, exclude less of it, or lower `vfs`.",
    source=f"{_WHEREABOUTS} pkg/iphelpers/; {_IPAM} pkg/ipam-controller/allocator/",
)
RUNS_OUT = warning(
    "addresses-run-out",
    reason="The pods that fit on the nodes need more addresses than the subnet has, so some hold "
    "their GPUs and never start.",
    fix="Use a larger subnet, or run fewer pods on the fabric.",
    source=f"{_WHEREABOUTS} pkg/allocate/",
)
EXCLUDE_OUTSIDE = error(
    "exclude-outside-subnets",
    reason="An exclusion that touches no subnet protects nothing.",
    fix="Correct the entry, or remove it.",
    source=f"{_IPAM} api/v1alpha1/ippool_validate.go",
)
BAD_GATEWAY = error(
    "gateway-outside-subnet",
    reason="A rail's gateway is a host of its subnet. nv-ipam stores an invalid pool, and serves "
    "nobody from it.",
    fix="List one gateway for each subnet, in the same order.",
    source=f"{_IPAM} api/v1alpha1/ippool_validate.go",
)
BAD_ROUTES = error(
    "routes-invalid",
    reason="Routes need a gateway of their address family, and a default route competes with the "
    "pod's own unless each rail has its own table.",
    fix="Add `gateways`, and route only the networks of the fabric.",
    source=_CNI,
)
NO_ROUTES = warning(
    "gateways-without-routes",
    reason="A gateway alone adds no route, so the rails stay unrouted.",
    fix="Add `routes`, or `sourceRouting: true`.",
    source=_CNI,
)


def _rails(cluster: Cluster) -> list[Rail]:
    return rails(managed_fabrics(cluster))


def _first_of_each_fabric(
    cluster: Cluster, key: str, flaw: Callable[[Rail], str | None]
) -> Iterator[Problem]:
    for fabric in managed_fabrics(cluster):
        if message := next(filter(None, map(flaw, rails([fabric]))), None):
            yield Problem((*fabric.path, key), message)


@checks_model(OVERLAP)
def subnets_are_apart(cluster: Cluster) -> Iterator[Problem]:
    problems: dict[str, Problem] = {}
    widest: Rail | None = None
    for rail in sorted(_rails(cluster), key=lambda rail: (rail.subnet.version, rail.subnet)):
        # CIDRs are nested or apart, so the last one that was not inside another is enough.
        if widest is None or rail.subnet.network_address not in widest.subnet:
            widest = rail
        else:
            whose = "" if widest.fabric is rail.fabric else f" of fabric {widest.fabric.name}"
            message = f"{rail.subnet} overlaps {widest.subnet}{whose}"
            problems.setdefault(rail.fabric.name, Problem((*rail.fabric.path, "subnets"), message))
    yield from problems.values()


@checks_model(IN_POD_NETWORK, on=("openshift",))
def subnets_avoid_the_clusters_own(cluster: Cluster) -> Iterator[Problem]:
    clashes = {
        rail.fabric.path: f"{rail.subnet} overlaps {own}, a default network of OpenShift's"
        for rail in _rails(cluster)
        for own in _OPENSHIFT_NETWORKS
        if rail.subnet.network_address in own or own.network_address in rail.subnet
    }
    return (Problem((*path, "subnets"), message) for path, message in clashes.items())


@checks_outcome(UNUSED, on=("openshift",))
def patches_leave_the_subnets_in_force(outcome: Outcome) -> Iterator[Problem]:
    networks = edited(outcome, *kinds("network"))
    for rail in _rails(outcome.cluster) if networks else ():
        name, subnet = rail.network.name, rail.subnet
        for obj in (obj for obj in networks if obj["metadata"]["name"] == name):
            ranges = re.findall(r'"range"\s*:\s*"([^"-]+)"', str(dig(obj, "spec", "ipam")))
            if ranges and not any(_is_subnet(cidr, subnet) for cidr in ranges):
                message = f"a patch gives {name} the range {ranges[0]}, not {subnet}"
                yield Problem((*rail.fabric.path, "subnets"), message, "Make the patch agree.")


def _is_subnet(cidr: str, subnet: Subnet) -> bool:
    try:
        return ip_network(cidr, strict=False) == subnet
    except ValueError:
        return False


def _shortage(cluster: Cluster, rail: Rail) -> str | None:
    subnet, usable = rail.subnet, rail.usable_addresses()
    if not usable:
        return f"{subnet} has no address left for pods"
    for workload in cluster.workloads.values():
        pods = workload.pods if workload.type.is_distributed else 1
        needed = pods * sum(attached is rail.network for attached in workload.networks)
        if needed > usable:
            return f"{subnet} has {usable} for pods, and {workload.name} needs {needed} addresses"
    if cluster.is_openshift or not cluster.configures("network"):
        return None
    size = rail.block_size(cluster)
    blocks = rail.block_count(size)
    nodes = sum(pool.node_count for pool in rail.pools(cluster))
    if blocks < nodes:
        holds = f"{count(blocks, 'block')} of {size} addresses"
        return f"{subnet} holds {holds}, for {count(nodes, 'node')}"
    poorest, needed = rail.poorest_block(size), rail.addresses_per_node(cluster)
    if poorest < needed:
        return f"`exclude` leaves a node's block of {subnet} with {poorest} of {needed} addresses"
    return None


@checks_model(TOO_SMALL)
def subnets_are_large_enough(cluster: Cluster) -> Iterator[Problem]:
    return _first_of_each_fabric(cluster, "subnets", lambda rail: _shortage(cluster, rail))


@checks_outcome(RUNS_OUT, on=("openshift",))
def running_pods_get_addresses(outcome: Outcome) -> Iterator[Problem]:
    """With nv-ipam, each node's block already covers all of its pods."""
    cluster = outcome.cluster
    wanted: Counter[str] = Counter()
    for placement in outcome.capacity.placements if cluster.fabrics else ():
        section, name = placement.demand.path[:1], placement.demand.name
        if section == ("workloads",) and name in cluster.workloads:
            for network in cluster.workloads[name].networks:
                wanted[network.name] += placement.running

    def shortage(rail: Rail) -> str | None:
        usable, needed = rail.usable_addresses(), wanted[rail.network.name]
        if needed <= usable or outcome.is_refused(rail.fabric.path, TOO_SMALL):
            return None
        return f"{rail.subnet} has {usable} for pods, and those that run need {needed} addresses"

    return _first_of_each_fabric(cluster, "subnets", shortage)


@checks_model(EXCLUDE_OUTSIDE)
def exclusions_touch_a_subnet(cluster: Cluster) -> Iterator[Problem]:
    for fabric in managed_fabrics(cluster):
        if fabric.excluded and fabric.is_attached:
            subnets = [ip_network(cidr, strict=False) for cidr in expand(fabric.spec.subnets)]
            used = {cidr for subnet in subnets for cidr in exclusions(fabric, subnet)}
            if outside := [cidr for cidr in fabric.excluded if cidr not in used]:
                message = f"no subnet of fabric {fabric.name} holds {listing(outside, 3)}"
                yield Problem((*fabric.path, "exclude"), message)


@checks_model(BAD_GATEWAY)
def gateways_are_hosts_of_their_subnets(cluster: Cluster) -> Iterator[Problem]:
    def flaw(rail: Rail) -> str | None:
        index, gateway = rail.network.index, rail.network.gateway
        if gateway is None or rail.is_host(gateway):
            return None
        return f"the gateway of rail {index}, {gateway}, is not a host of {rail.subnet}"

    return _first_of_each_fabric(cluster, "gateways", flaw)


@checks_model(BAD_ROUTES)
def routes_can_be_added(cluster: Cluster) -> Iterator[Problem]:
    for fabric in (fabric for fabric in managed_fabrics(cluster) if fabric.is_attached):
        spec, path = fabric.spec, (*fabric.path, "routes")
        families = {network.subnet.version for network in fabric.networks if network.subnet}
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
