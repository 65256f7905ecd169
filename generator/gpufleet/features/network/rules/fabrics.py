"""A fabric's ports, rails and names, and whether its workloads can reach it."""

import re
from collections.abc import Iterator

from gpufleet.extension.inheritance import idle_fabrics, is_written_here, no_effect
from gpufleet.extension.rules import Problem, checks_model, error, warning
from gpufleet.extension.shared_rules import NO_EFFECT, UNUSED
from gpufleet.features.network.build.sriov import sriov_ports
from gpufleet.findings import KeyPath, count, listing
from gpufleet.model.cluster import Cluster, Fabric, Pool, Port
from gpufleet.model.pools import is_gpu_resource
from gpufleet.spec.ranges import expand

SRIOV_OPERATOR = "k8snetworkplumbingwg/sriov-network-operator"
SRIOV_WEBHOOK = f"{SRIOV_OPERATOR} pkg/webhook/validate.go"
VF_RESOURCE_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9_]{0,61}[A-Za-z0-9])?"

WRONG_LENGTH = error(
    "rail-count-mismatch",
    reason="These lists have one entry for each rail, and a pool has one rail for each port.",
    fix="Give each list one entry for each rail.",
    source="gpufleet's spec format",
    ignorable=False,
    consequences=("object-names",),
)
PORT_TWICE = error(
    "port-claimed-twice",
    reason="Two policies cannot both have all of a port's VFs. The webhook refuses the second, "
    "and without the webhook one wins in silence.",
    fix="Put each port on one fabric.",
    source=SRIOV_WEBHOOK,
    consequences=("object-names",),
)
NOT_AN_INTERFACE = warning(
    "port-is-an-rdma-device",
    reason="Ports are picked by their network interface. mlx5_0 is the name of an RDMA device, so "
    "no port would match.",
    fix="Use the names that `ibdev2netdev` prints on the right, such as ib0 or ens1np0.",
    source=f"{SRIOV_OPERATOR} api/v1/helper.go",
)
IPOIB_MTU = warning(
    "mtu-too-large-for-infiniband",
    reason="InfiniBand's packets hold 4,096 bytes, and IP over it takes four of them. More needs "
    "connected mode on the hosts, which gpufleet does not set up.",
    fix="Use 4092 or less, or remove `mtu`.",
    source="Linux Documentation/infiniband/ipoib.rst",
)
BAD_NAME = error(
    "fabric-name-invalid",
    reason="The SR-IOV webhook allows up to 63 letters, digits and underscores in a resource's "
    "name, and reserves the policy name `default`. Multus refuses a dot in a network's name.",
    fix="Choose another name.",
    source=f"{SRIOV_WEBHOOK}; k8snetworkplumbingwg/multus-cni pkg/k8sclient/k8sclient.go",
)
NAME_TWICE = error(
    "fabric-name-taken",
    reason="Two rails under one resource, network or policy name would be taken for one.",
    fix="Set `resourceNames`, `networkNames` or `policyNames` so that each is used once.",
    source=f"{SRIOV_OPERATOR} controllers/",
    ignorable=False,
    consequences=("object-names",),
)
SHARED_NEEDS_NAMES = error(
    "shared-fabric-ports",
    reason="The shared RDMA plugin picks ports by interface name, with one config for all nodes, "
    "and a macvlan or IPoIB network has one parent interface.",
    fix="Name each rail's interface alike in every pool, or give each pool a fabric of its own.",
    source="Mellanox/network-operator api/v1alpha1/",
)
EMPTY_EXISTING = error(
    "existing-fabric-empty",
    reason="gpufleet emits nothing for an existing fabric, so its pods get only what it lists.",
    fix="Add `resources`, such as `rdma/ib: 1`, or `networkNames`.",
    source="gpufleet's spec format",
)
DISAGREE = error(
    "fabrics-disagree",
    reason="`drain` is one switch for the cluster, and a node is in one SR-IOV pool config.",
    fix="Give these fabrics the same value.",
    source=f"{SRIOV_OPERATOR} controllers/drain_controller_helper.go",
)
NEVER_DRAINS = error(
    "sriov-never-drains",
    reason="A percentage is rounded down, and with 0 no node is ever drained, so none gets VFs.",
    fix="Set `maxUnavailable` to 1 or more.",
    source=f"{SRIOV_OPERATOR} api/v1/helper.go",
)


IN_A_CLOUD = error(
    "sriov-in-a-cloud",
    reason="A cloud's ports are virtual functions already, so the SR-IOV operator has nothing to "
    "split, and the resource never appears.",
    fix="On AKS use `mode: shared`, and on EKS `link: efa`. gpufleet does not set up GKE's own "
    "RDMA networks.",
    source="Azure/aks-rdma-infiniband configs/nicclusterpolicy",
)


def managed_fabrics(cluster: Cluster) -> list[Fabric]:
    """Those that gpufleet sets up and some pool has ports on."""
    return [f for f in cluster.fabrics.values() if f.networks and f.spec.mode != "existing"]


def _sriov_fabrics(cluster: Cluster, pool: Pool) -> list[Fabric]:
    names = dict.fromkeys(port.fabric for port in sriov_ports(cluster, pool))
    return [cluster.fabrics[name] for name in names]


@checks_model(WRONG_LENGTH)
def lists_have_an_entry_for_each_rail(cluster: Cluster) -> Iterator[Problem]:
    pools_are_known = not any(path[0] == "pools" for path in cluster.source.broken)
    for fabric in managed_fabrics(cluster):
        spec, rails = fabric.spec, len(fabric.networks)
        lists = {
            "subnets": spec.subnets,
            "gateways": spec.gateways,
            "networkNames": spec.network_names,
            "resourceNames": spec.resource_names,
        }
        lengths = {key: len(expand(value)) for key, value in lists.items() if value}
        wrong = []
        for key, length in lengths.items():
            # A parent may describe more rails than this cluster's nodes have.
            has_spares = length > rails and pools_are_known
            if length < rails or (has_spares and is_written_here(cluster, (*fabric.path, key))):
                wrong.append(key)
        if wrong:
            has = count(rails, "rail") if spec.per_rail else "one network, for `perRail: false`"
            found = listing(f"`{key}` lists {lengths[key]}" for key in wrong)
            fix = f"List {rails}, or change the ports of its pools."
            fix += " With `perRail: false`, one serves all ports." * (lengths[wrong[0]] == 1)
            message = f"fabric {fabric.name} has {has}, but {found}"
            yield Problem((*fabric.path, wrong[0]), message, fix)


@checks_model(WRONG_LENGTH)
def policy_names_match_the_ports(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.fabric_pools:
        for name in (fabric.name for fabric in _sriov_fabrics(cluster, pool)):
            names, ports = expand(pool.spec.fabrics[name].policy_names), len(pool.ports_on(name))
            if names and len(names) != ports:
                message = f"`policyNames` lists {len(names)} for {count(ports, 'port')}"
                yield Problem((*pool.path, "fabrics", name, "policyNames"), message)


@checks_model(IN_A_CLOUD)
def ports_can_be_split(cluster: Cluster) -> Iterator[Problem]:
    """A pool with a `machine` is judged by that, since a cloud's cluster can have servers too."""
    for pool in cluster.fabric_pools if cluster.distribution.cloud else ():
        for fabric in () if pool.machine else _sriov_fabrics(cluster, pool):
            message = (
                f"fabric {fabric.name} needs SR-IOV, which {cluster.spec.distribution} does "
                "not offer"
            )
            yield Problem((*fabric.path, "mode"), message, about=pool.path)


@checks_model(PORT_TWICE)
def ports_are_on_one_fabric(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.fabric_pools:
        owners: dict[str, Port] = {}
        twice: dict[tuple[KeyPath, str], list[str]] = {}
        for port in pool.ports:
            if (first := owners.setdefault(port.name, port)) is not port:
                twice.setdefault((pool.path_of(port), first.fabric), []).append(port.name)
        for (path, fabric), names in twice.items():
            yield Problem(path, f"pool {pool.name} has {listing(names)} on fabric {fabric} already")


@checks_model(NOT_AN_INTERFACE)
def ports_are_interfaces(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.fabric_pools:
        devices = [port for port in pool.ports if re.fullmatch(r"mlx[45]_[0-9]+", port.name)]
        for port in devices[:1]:
            yield Problem(pool.path_of(port), f"{port.name} looks like an RDMA device")


@checks_model(IPOIB_MTU)
def infiniband_carries_the_mtu(cluster: Cluster) -> Iterator[Problem]:
    for fabric in managed_fabrics(cluster):
        spec = fabric.spec
        if (spec.link, spec.mode) == ("infiniband", "sriov") and (spec.mtu or 0) > 4092:
            yield Problem((*fabric.path, "mtu"), f"IP over InfiniBand has no MTU of {spec.mtu}")


@checks_model(BAD_NAME)
def names_are_accepted(cluster: Cluster) -> Iterator[Problem]:
    for fabric in cluster.fabrics.values():
        names = [n.resource_name for n in fabric.networks if fabric.spec.mode != "existing"]
        is_vf = fabric.spec.mode == "sriov"
        shape = VF_RESOURCE_NAME if is_vf else r".{1,63}"
        if wrong := next((name for name in names if not re.fullmatch(shape, name)), None):
            fix = "Set `resourceNames` to up to 63 letters, digits and underscores."
            yield Problem((*fabric.path, "resourceNames"), f"{wrong} cannot name a resource", fix)
        if wrong := next((n.name for n in fabric.networks if "." in n.name), None):
            message = f"a pod cannot attach {wrong}, since its name has a dot"
            yield Problem((*fabric.path, "networkNames"), message)
    for pool in cluster.fabric_pools:
        for port in sriov_ports(cluster, pool):
            if port.policy_name == "default":
                path = (*pool.path, "fabrics", port.fabric, "policyNames")
                yield Problem(path, "the SR-IOV operator reserves the policy name default")


@checks_model(NAME_TWICE)
def rails_have_their_own_names(cluster: Cluster) -> Iterator[Problem]:
    owners: dict[tuple[str, str], tuple[str, int]] = {}
    for fabric in managed_fabrics(cluster):
        clashes = []
        for network in fabric.networks:
            rail = (fabric.name, network.index)
            names = {"resourceNames": network.resource}
            names |= {"networkNames": network.name} if fabric.is_attached else {}
            for key, name in names.items():
                if (first := owners.setdefault((key, name), rail)) != rail:
                    clashes.append((key, f"fabric {first[0]} uses the name {name} already"))
            if is_gpu_resource(network.resource) and fabric.spec.mode == "sriov":
                clashes.append(("resourceNames", f"{network.resource} is a name of the GPUs"))
        for key, message in clashes[:1]:
            yield Problem((*fabric.path, key), message)
    for fabric in cluster.fabrics.values():
        for resource in filter(is_gpu_resource, fabric.spec.resources):
            path = (*fabric.path, "resources", resource)
            yield Problem(path, f"{resource} is a name of the GPUs", "Use a workload's `gpus`.")


@checks_model(NAME_TWICE)
def ports_have_their_own_policies(cluster: Cluster) -> Iterator[Problem]:
    owners: dict[str, tuple[str, str]] = {}
    for pool in cluster.fabric_pools:
        for port in sriov_ports(cluster, pool):
            first = owners.setdefault(port.policy_name, (pool.name, port.name))
            if first != (pool.name, port.name):
                message = f"{first[1]} of pool {first[0]} has the policy {port.policy_name} already"
                yield Problem((*pool.path, "fabrics", port.fabric, "policyNames"), message)
                break


@checks_model(SHARED_NEEDS_NAMES)
def shared_ports_can_be_told_by_name(cluster: Cluster) -> Iterator[Problem]:
    parents: dict[str, Port] = {}
    rails: dict[tuple[str, str], Port] = {}
    problems: dict[KeyPath, Problem] = {}
    ports = [(pool, port) for pool in cluster.fabric_pools for port in pool.ports]
    for pool, port in ports:
        fabric = cluster.fabrics[port.fabric]
        if fabric.spec.mode != "shared":
            continue
        parent = parents.setdefault(port.network.resource, port)
        namesake = rails.setdefault((port.fabric, port.name), port)
        # Over InfiniBand, RDMA needs no address on the further ports.
        needs_parent = fabric.spec.link == "ethernet" or parent.rail == port.rail
        fix = None
        if port.is_virtual:
            if fabric.is_attached or fabric.spec.per_rail:
                key = "subnets" if fabric.is_attached else "perRail"
                message = f"the ports of a {pool.machine_id} have no known names, and go together"
                problems[*fabric.path, key] = Problem(
                    (*fabric.path, key), message, f"Remove `{key}`: RDMA needs none of that."
                )
            continue
        if port.pci_address:
            message, fix = "a shared fabric cannot pick ports by address", "Use `interfaces`."
        elif fabric.is_attached and needs_parent and parent.name != port.name:
            message = f"network {port.network.name} is on {parent.name}, so not on {port.name}"
            fix = None if fabric.spec.per_rail else "Remove `perRail: false`, or `subnets`."
        elif namesake.network is not port.network:
            message = f"{port.name} is rail {port.rail} here, and rail {namesake.rail} elsewhere"
        else:
            continue
        path = pool.path_of(port)
        problems.setdefault(path, Problem(path, message, fix))
    yield from problems.values()


@checks_model(EMPTY_EXISTING)
def existing_fabrics_give_something(cluster: Cluster) -> Iterator[Problem]:
    used = {w.fabric.name: w.fabric for w in cluster.workloads.values() if w.fabric}
    for name, fabric in used.items():
        if fabric.spec.mode == "existing" and not (fabric.networks or fabric.spec.resources):
            yield Problem(fabric.path, f"fabric {name} gives its pods no resource and no network")


@checks_model(DISAGREE)
def fabrics_agree(cluster: Cluster) -> Iterator[Problem]:
    fabrics = managed_fabrics(cluster)
    if undrained := next((fabric for fabric in fabrics if not fabric.spec.drain), None):
        for fabric in fabrics:
            if fabric.spec.drain and cluster.source.has(*fabric.path, "drain"):
                message = f"fabric {undrained.name} turns `drain` off for the whole cluster"
                yield Problem((*fabric.path, "drain"), message)
    for pool in cluster.fabric_pools:
        fabrics = _sriov_fabrics(cluster, pool)
        if len({fabric.spec.max_unavailable for fabric in fabrics}) > 1:
            found = listing(f"{f.spec.max_unavailable} on {f.name}" for f in fabrics)
            odd = [fabric for fabric in fabrics if fabric.spec.max_unavailable != "1"][-1]
            message = f"pool {pool.name} would have two values of `maxUnavailable`: {found}"
            yield Problem((*odd.path, "maxUnavailable"), message)


@checks_model(NEVER_DRAINS)
def some_node_may_be_drained(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.fabric_pools:
        for fabric in _sriov_fabrics(cluster, pool)[:1]:
            limit, size = fabric.spec.max_unavailable, pool.node_count
            nodes = int(limit) if limit.isdigit() else int(limit[:-1]) * size // 100
            if not nodes and fabric.spec.drain:
                message = f"{limit} of the {count(size, 'node')} of pool {pool.name} is none"
                yield Problem((*fabric.path, "maxUnavailable"), message, about=pool.path)


@checks_model(NO_EFFECT)
def port_keys_have_an_effect(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values():
        for name in pool.spec.fabrics.keys() & cluster.fabrics.keys():
            spec = cluster.fabrics[name].spec
            has_vfs = spec.mode == "sriov" and spec.has_ports
            keys = [] if has_vfs else ["vfs", "externallyManaged", "policyNames"]
            keys += [] if spec.has_ports else ["interfaces", "pciAddresses"]
            switch, why = (
                ("link", "on EFA") if spec.link == "efa" else ("mode", f"in mode {spec.mode}")
            )
            for key in keys:
                path = (*pool.path, "fabrics", name, key)
                yield from no_effect(cluster, path, why, ("fabrics", name, switch))


@checks_model(NO_EFFECT)
def fabric_keys_have_an_effect(cluster: Cluster) -> Iterator[Problem]:
    for fabric in cluster.fabrics.values():
        switch = (*fabric.path, "mode")
        if fabric.spec.link == "efa":
            if fabric.spec.mode != "existing":
                yield from no_effect(
                    cluster, switch, "on EFA, unless it is `existing`", (*fabric.path, "link")
                )
        elif not fabric.is_attached:
            for key in ("exclude", "mtu", "namespace", "networkNames", "gateways", "routes"):
                yield from no_effect(cluster, (*fabric.path, key), "without `subnets`", switch)
        elif fabric.spec.mode == "shared" and fabric.spec.link == "infiniband":
            why = "on shared InfiniBand, where pods get the port's own MTU"
            yield from no_effect(cluster, (*fabric.path, "mtu"), why, switch)
        elif fabric.spec.mode == "existing" and not fabric.networks:
            why = "without `networkNames`"
            yield from no_effect(cluster, (*fabric.path, "namespace"), why, switch)


@checks_model(UNUSED)
def fabrics_are_needed(cluster: Cluster) -> Iterator[Problem]:
    for fabric in idle_fabrics(cluster) if cluster.complete else ():
        fix = "Add its ports to a pool's `fabrics`, or remove it."
        yield Problem(fabric.path, f"no pool has ports on fabric {fabric.name}", fix)
