"""Gathers like rails into fabrics."""

import ipaddress
import json
import os
import re
from collections import defaultdict

from gpufleet.dumps.reading import Dumped
from gpufleet.extension.importing.draft import COVERED, Counterpart, Draft, DraftPool, non_empty
from gpufleet.extension.importing.nodes import select_nodes
from gpufleet.extension.importing.site import Site, name_of
from gpufleet.extension.importing.values import Data, flag, new_name, range_list, text_map, texts
from gpufleet.features.network.importing import rails as reader
from gpufleet.features.network.importing.rails import Ports, SiteRail, SiteRails, network_namespace
from gpufleet.findings import listing
from gpufleet.kube.objects import dig_map, put, text
from gpufleet.kube.sorting import in_natural_order, natural_key
from gpufleet.model.cluster import EFA_RESOURCE
from gpufleet.model.pools import POOL_LABEL, is_gpu_resource

_RDMA_RESOURCE = re.compile(r"(?i)rdma/|.*/.*(?:rdma|roce|mlnx|mlx|hostdev|infiniband|efa|\bib)")
# Set aside for benchmarks by RFC 2544, so that no site has it.
_PLACEHOLDERS = ipaddress.IPv4Network("198.18.0.0/15")
_IPAM = "replaces what the fabric's `subnets`, `exclude` and routes give this network"


def make_fabrics(site: Site, draft: Draft) -> None:
    rails, pools = draft.recall(SiteRails), draft.pools
    alike: dict[str, list[SiteRail]] = defaultdict(list)
    for rail in sorted(rails, key=lambda rail: natural_key(rail.resource)):
        alike[_likeness(rail, pools)].append(rail)
    _make_subnets_distinct(site, rails)
    for members in alike.values():
        _add_fabric(site, draft, members, pools)
    if any(flag(dumped.obj, "spec", "disableDrain") for dumped in site.of("SriovOperatorConfig")):
        for fabric in draft.spec.get("fabrics", {}).values():
            fabric["drain"] = False
    for dumped in site.of("SriovNetworkPoolConfig"):
        _pool_config(site, draft, dumped, pools)


def _in_pool(rail: SiteRail, pool: DraftPool) -> list[Ports]:
    found = [ports for ports in rail.ports if pool.is_in(ports.selection)]
    return [ports for ports in found if ports.key == found[0].key]


def _has_one_port(rail: SiteRail, pools: list[DraftPool]) -> bool:
    return all(sum(len(p.names) for p in _in_pool(rail, pool)) <= 1 for pool in pools)


def _likeness(rail: SiteRail, pools: list[DraftPool]) -> str:
    by_pool = [[(p.key, p.vfs, p.externally_managed) for p in _in_pool(rail, p)] for p in pools]
    # A resource of several ports is a fabric of its own, with `perRail: false`.
    alone = "" if _has_one_port(rail, pools) else rail.resource
    return json.dumps([rail.settings, by_pool, alone, bool(rail.gateway), bool(rail.network)])


def _make_subnets_distinct(site: Site, rails: list[SiteRail]) -> None:
    """A spec has one subnet for each rail. A patch keeps what the site's network really has."""
    spare = _PLACEHOLDERS.subnets(new_prefix=20)
    taken: list[ipaddress.IPv4Network | ipaddress.IPv6Network] = []
    replaced = []
    for rail in rails:
        own = ipaddress.ip_network(rail.subnet) if rail.subnet else None
        if own and not any(own.version == other.version and own.overlaps(other) for other in taken):
            taken.append(own)
        elif rail.network or not rail.is_shared:
            stand_in = next(spare, _PLACEHOLDERS)
            rail.subnet, rail.exclude = str(stand_in), []
            rail.gateway = rail.gateway and str(stand_in.network_address + 1)
            replaced.append(rail.resource)
    if replaced:
        site.notes.guess(
            f"No subnet of their own was found for {listing(replaced)}. Those in {_PLACEHOLDERS} "
            "are placeholders, which the patches keep from reaching the cluster."
        )


def _add_fabric(site: Site, draft: Draft, rails: list[SiteRail], pools: list[DraftPool]) -> None:
    first, fabrics = rails[0], draft.spec.setdefault("fabrics", {})
    per_rail = _has_one_port(first, pools)
    resources = [rail.resource for rail in rails]
    start = os.path.commonprefix(resources)  # noqa: RUF071 (these are not paths)
    stem = start.rstrip("0123456789_-") if per_rail else resources[0]
    name = new_name(stem or ("ib" if first.settings["link"] == "infiniband" else "roce"), fabrics)
    usual = [f"{name}-{index}" for index in range(len(rails))] if per_rail else [name]
    # A network that the site lacks is removed by name, so it must not share one.
    theirs = {name_of(dumped) for dumped in site.of(*reader.NETWORK_KINDS)}
    networks = [
        name_of(r.network) if r.network else new_name(own, theirs)
        for r, own in zip(rails, usual, strict=True)
    ]
    fabrics[name] = first.settings | ({} if per_rail else {"perRail": False})
    lists = {
        "subnets": [rail.subnet for rail in rails if rail.subnet],
        "exclude": list(dict.fromkeys(cidr for rail in rails for cidr in rail.exclude)),
        "gateways": [rail.gateway for rail in rails if rail.gateway],
        "networkNames": networks if networks != usual else [],
        "resourceNames": resources if resources != [u.replace("-", "_") for u in usual] else [],
    }
    fabrics[name] |= {key: range_list(names) for key, names in lists.items() if names}
    for rail, network in zip(rails, networks, strict=True):
        if rail.network and rail.network.obj["kind"] not in (reader.NAD, "HostDeviceNetwork"):
            site.use(rail.network)
            draft.counterparts.append(Counterpart(rail.network, network, _IPAM, ("spec", "ipam")))
            if rail.ip_pool and all(c.theirs is not rail.ip_pool for c in draft.counterparts):
                draft.counterparts.append(Counterpart(rail.ip_pool, network))
    for pool in pools:
        if members := [ports for rail in rails for ports in _in_pool(rail, pool)]:
            entry = _pool_ports(site, draft, pool, members, is_shared=first.is_shared)
            put(pool.spec, ("fabrics", name), entry)


def _pool_ports(
    site: Site, draft: Draft, pool: DraftPool, members: list[Ports], *, is_shared: bool
) -> Data:
    first = members[0]
    names = [name for ports in members for name in ports.names]
    entry: Data = {first.key: range_list(names)}
    if is_shared:
        return entry
    policies = []
    for ports in members:
        for _ in ports.names:
            # The site's policy may cover several ports and pools, where we build one for each.
            own, earlier = name_of(ports.selection.dumped), ports.selection.ours
            earlier.append(f"{own}{COVERED}{len(earlier)}" if earlier else own)
            policies.append(earlier[-1])
            if len(earlier) == 1:
                site.use(ports.selection.dumped)
                draft.counterparts.append(Counterpart(ports.selection.dumped, own))
    usual = [f"{pool.name}-{re.sub('[^a-z0-9]', '-', name.lower())}" for name in names]
    entry |= non_empty({"vfs": first.vfs, "externallyManaged": first.externally_managed})
    return entry if policies == usual else entry | {"policyNames": range_list(policies)}


def _pool_config(site: Site, draft: Draft, dumped: Dumped, pools: list[DraftPool]) -> None:
    """A node may be in one SriovNetworkPoolConfig only, so one that is not ours stays alone."""
    spec = dig_map(dumped.obj, "spec")
    limit, selector = text(spec, "maxUnavailable"), dig_map(spec, "nodeSelector", "matchLabels")
    for pool in pools:
        fabrics = [draft.spec["fabrics"][name] for name in pool.spec.get("fabrics", ())]
        sriov = [fabric for fabric in fabrics if "mode" not in fabric]
        is_own = selector == pool.spec.get("selector", {POOL_LABEL: pool.name})
        if sriov and is_own and limit not in ("", "1"):
            for fabric in sriov:
                fabric["maxUnavailable"] = limit
            site.use(dumped)
            draft.counterparts.append(Counterpart(dumped, pool.name))


def _ports_of(site: Site, draft: Draft, resource: str) -> int:
    """How many ports each node gives a resource, or 0 if its SR-IOV policies do not tell."""
    name, ports = resource.rpartition("/")[2], defaultdict[str, set[str]](set)
    for dumped in site.of("SriovNetworkNodePolicy"):
        if text(dumped.obj, "spec", "resourceName") == name:
            nics, selector = (
                dig_map(dumped.obj, "spec", "nicSelector"),
                text_map(dumped.obj, "spec", "nodeSelector"),
            )
            for node in select_nodes(dumped, draft.machines, selector).members:
                ports[node].update(texts(nics, "pfNames") or texts(nics, "rootDevices"))
    return min(map(len, ports.values()), default=0)


def add_existing_fabrics(site: Site, draft: Draft) -> None:
    """RDMA resources that the spec cannot set up are still there for workloads to request."""
    real = [machine for machine in draft.machines if machine.is_real]
    nic_policy = reader.nic_policy_of(site)
    offered = {name for machine in real for name in machine.resources if not is_gpu_resource(name)}
    for entry in reader.shared_resources(site, nic_policy) if nic_policy and not real else ():
        offered.add(f"{text(entry, 'resourcePrefix') or 'rdma'}/{text(entry, 'resourceName')}")
    managed = {rail.resource for rail in draft.recall(SiteRails)}
    others = in_natural_order(name for name in offered if name.rpartition("/")[2] not in managed)
    found = {name: reader.networks_of(site, name.rpartition("/")[2]) for name in others}
    usable = [name for name in others if found[name] or _RDMA_RESOURCE.match(name)]
    if rest := [name for name in others if name not in usable]:
        site.notes.leave(f"Other resources that the nodes offer: {listing(rest)}.")
    if not usable:
        return
    networks = [found[name][0] for name in usable if found[name]]
    namespace = network_namespace(networks[0]) if networks else "default"
    is_named_so = any(re.search(r"(?i)(?<![a-z])ib|infiniband", name) for name in usable)
    is_infiniband = is_named_so or any(n.obj["kind"] == "SriovIBNetwork" for n in networks)
    name = new_name("rdma", draft.spec.get("fabrics", ()))
    names = [name_of(network) for network in networks if network_namespace(network) == namespace]
    port_counts = {resource: _ports_of(site, draft, resource) for resource in usable}
    link = "infiniband" if is_infiniband else "ethernet"
    if usable == [EFA_RESOURCE] and not networks:
        link = "efa"
        port_counts[EFA_RESOURCE] = min(
            filter(None, (m.resources.get(EFA_RESOURCE) for m in real)), default=0
        )
    fabric = {
        "link": link,
        "mode": "existing",
        "namespace": namespace != "default" and namespace,
        "networkNames": names and range_list(names),
        "resources": {each: ports or 1 for each, ports in port_counts.items()},
    }
    put(draft.spec, ("fabrics", name), non_empty(fabric))
    if link != "efa":
        draft.comments["fabrics", name, "link"] = "a guess"
    for resource, ports in port_counts.items():
        if not ports:
            draft.comments["fabrics", name, "resources", resource] = "a guess: one for each port"
        elif ports > 1 and found[resource]:
            site.notes.ask(
                f"Pods on fabric {name} request {ports} of {resource}, one for each port, but "
                "attach its network once. To give each an interface, repeat the network in the "
                "workload's `annotations`."
            )
    site.notes.guess(
        f"Fabric {name} is `existing`: workloads can request {listing(usable, 3)}, but gpufleet "
        "does not set that up."
    )
