"""Gathers like rails into fabrics."""

from __future__ import annotations

import ipaddress
import json
import re
from collections import defaultdict

from gpufleet.dumps import Dumped
from gpufleet.findings import listing
from gpufleet.importer.pools import Group
from gpufleet.importer.rails import (
    NAD,
    NETWORK_KINDS,
    Ports,
    Rail,
    network_namespace,
    networks_of,
    shared_resources,
)
from gpufleet.importer.site import Counterpart, Draft, Site, name_of
from gpufleet.importer.values import Data, flag, natural, new_name, range_list, said
from gpufleet.kube.objects import dig_map, put, text
from gpufleet.model.pools import is_gpu_resource

_RDMA_RESOURCE = re.compile(
    r"rdma/|.*/.*(?:rdma|roce|mlnx|mlx|hostdev|infiniband|efa|\bib)", re.IGNORECASE
)
# Set aside for benchmarks by RFC 2544, so that no site has it.
_PLACEHOLDERS = ipaddress.IPv4Network("198.18.0.0/15")


def make_fabrics(site: Site, draft: Draft, rails: list[Rail], groups: list[Group]) -> None:
    alike: dict[str, list[Rail]] = defaultdict(list)
    for rail in sorted(rails, key=lambda rail: natural(rail.resource)):
        alike[_likeness(rail, groups)].append(rail)
    _make_subnets_distinct(site, rails)
    for members in alike.values():
        _add_fabric(site, draft, members, groups)
    for dumped in site.of("SriovOperatorConfig"):
        for fabric in draft.spec.get("fabrics", {}).values():
            fabric |= {"drain": False} if flag(dumped.obj, "spec", "disableDrain") else {}
    for dumped in site.of("SriovNetworkPoolConfig"):
        _pool_config(site, draft, dumped, groups)


def _in_pool(rail: Rail, group: Group) -> list[Ports]:
    found = [ports for ports in rail.ports if group.is_in(ports.claim)]
    return [ports for ports in found if ports.key == found[0].key]


def _has_one_port(rail: Rail, groups: list[Group]) -> bool:
    return all(sum(len(p.names) for p in _in_pool(rail, group)) <= 1 for group in groups)


def _likeness(rail: Rail, groups: list[Group]) -> str:
    by_pool = [[(p.key, p.vfs, p.externally_managed) for p in _in_pool(rail, g)] for g in groups]
    # A resource of several ports is a fabric of its own, with `perRail: false`.
    alone = "" if _has_one_port(rail, groups) else rail.resource
    return json.dumps([rail.settings, by_pool, alone, bool(rail.gateway), bool(rail.network)])


def _make_subnets_distinct(site: Site, rails: list[Rail]) -> None:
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


def _add_fabric(site: Site, draft: Draft, rails: list[Rail], groups: list[Group]) -> None:
    first, fabrics = rails[0], draft.spec.setdefault("fabrics", {})
    per_rail = _has_one_port(first, groups)
    resources = [rail.resource for rail in rails]
    stem = _common_start(resources).rstrip("0123456789_-") if per_rail else resources[0]
    name = new_name(stem or ("ib" if first.settings["link"] == "infiniband" else "roce"), fabrics)
    usual = [f"{name}-{index}" for index in range(len(rails))] if per_rail else [name]
    # A network that the site lacks is removed by name, so it must not share one.
    theirs = {name_of(dumped) for dumped in site.of(*NETWORK_KINDS)}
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
        if rail.network and rail.network.obj["kind"] not in (NAD, "HostDeviceNetwork"):
            site.use(rail.network)
            draft.counterparts.append(Counterpart(rail.network, network))
            if rail.ip_pool and all(c.theirs is not rail.ip_pool for c in draft.counterparts):
                draft.counterparts.append(Counterpart(rail.ip_pool, network))
    for group in groups:
        if members := [ports for rail in rails for ports in _in_pool(rail, group)]:
            put(
                group.spec,
                ("fabrics", name),
                _pool_ports(site, draft, group, members, is_shared=first.is_shared),
            )


def _common_start(names: list[str]) -> str:
    start = names[0]
    while not all(name.startswith(start) for name in names):
        start = start[:-1]
    return start


def _pool_ports(
    site: Site, draft: Draft, group: Group, members: list[Ports], *, is_shared: bool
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
            own, earlier = name_of(ports.claim.dumped), ports.claim.ours
            earlier.append(f"{own}-covered-{len(earlier)}" if earlier else own)
            policies.append(earlier[-1])
            if len(earlier) == 1:
                site.use(ports.claim.dumped)
                draft.counterparts.append(Counterpart(ports.claim.dumped, own))
    usual = [f"{group.name}-{re.sub('[^a-z0-9]', '-', name.lower())}" for name in names]
    return entry | said(
        {
            "vfs": first.vfs,
            "externallyManaged": first.externally_managed,
            "policyNames": policies != usual and range_list(policies),
        }
    )


def _pool_config(site: Site, draft: Draft, dumped: Dumped, groups: list[Group]) -> None:
    """A node may be in one SriovNetworkPoolConfig only, so one that is not ours stays alone."""
    spec = dig_map(dumped.obj, "spec")
    limit, selector = text(spec, "maxUnavailable"), dig_map(spec, "nodeSelector", "matchLabels")
    for group in groups:
        fabrics = [draft.spec["fabrics"][name] for name in group.spec.get("fabrics", ())]
        sriov = [fabric for fabric in fabrics if "mode" not in fabric]
        is_own = selector == group.spec.get("selector", {"gpufleet.io/pool": group.name})
        if sriov and is_own and limit not in ("", "1"):
            for fabric in sriov:
                fabric["maxUnavailable"] = limit
            site.use(dumped)
            draft.counterparts.append(Counterpart(dumped, group.name))


def add_existing_fabrics(
    site: Site, draft: Draft, rails: list[Rail], groups: list[Group], nic_policy: Dumped | None
) -> None:
    """RDMA resources that the spec cannot set up are still there for workloads to request."""
    real = [machine for group in groups for machine in group.machines if machine.is_real]
    offered = {name for machine in real for name in machine.resources if not is_gpu_resource(name)}
    for entry in shared_resources(nic_policy) if nic_policy and not real else ():
        offered.add(f"{text(entry, 'resourcePrefix') or 'rdma'}/{text(entry, 'resourceName')}")
    managed = {rail.resource for rail in rails}
    others = sorted(
        (name for name in offered if name.rpartition("/")[2] not in managed), key=natural
    )
    found = {name: networks_of(site, name.rpartition("/")[2]) for name in others}
    usable = [name for name in others if found[name] or _RDMA_RESOURCE.match(name)]
    if rest := [name for name in others if name not in usable]:
        site.notes.leave(f"Other resources that the nodes offer: {listing(rest)}.")
    if not usable:
        return
    networks = [found[name][0] for name in usable if found[name]]
    namespace = network_namespace(networks[0]) if networks else "default"
    is_infiniband = any(n.obj["kind"] == "SriovIBNetwork" for n in networks) or any(
        re.search(r"(?i)(?<![a-z])ib|infiniband", name) for name in usable
    )
    name = new_name("rdma", draft.spec.get("fabrics", ()))
    names = [name_of(network) for network in networks if network_namespace(network) == namespace]
    fabric = {
        "link": "infiniband" if is_infiniband else "ethernet",
        "mode": "existing",
        "namespace": namespace != "default" and namespace,
        "networkNames": names and range_list(names),
        "resources": dict.fromkeys(usable, 1),
    }
    put(draft.spec, ("fabrics", name), said(fabric))
    draft.comments["fabrics", name, "link"] = "a guess"
    site.notes.guess(
        f"Fabric {name} is `existing`: workloads can request {listing(usable, 3)}, but gpufleet "
        "does not set that up."
    )
