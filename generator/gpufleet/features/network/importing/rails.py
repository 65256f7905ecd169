"""Each RDMA resource of a site: its ports in each pool, and the network that pods attach."""

import ipaddress
import re
from collections import defaultdict

from msgspec import Struct

from gpufleet.dumps.reading import Dumped
from gpufleet.extension.importing.draft import Draft, non_empty
from gpufleet.extension.importing.nodes import Machine, NodeSelection, select_nodes
from gpufleet.extension.importing.site import Site, name_of, namespace_of
from gpufleet.extension.importing.values import Data, flag, number, text_map, texts
from gpufleet.kube.objects import describe, dig_map, dig_maps, text

NAD = "NetworkAttachmentDefinition"
NETWORK_KINDS = ("SriovIBNetwork", "SriovNetwork", "HostDeviceNetwork", NAD)
_NO_NODE = "it selects no GPU node of the input."


class Ports(Struct):
    """The ports that one policy, or one entry of the shared plugin, gives a resource."""

    selection: NodeSelection
    # `interfaces` or `pciAddresses`.
    key: str
    names: list[str]
    vfs: int = 0
    externally_managed: bool = False


class SiteRail(Struct):
    resource: str
    # Keys of the fabric that it belongs to.
    settings: Data
    ports: list[Ports] = []
    network: Dumped | None = None
    ip_pool: Dumped | None = None
    subnet: str = ""
    gateway: str = ""
    exclude: list[str] = []

    @property
    def is_shared(self) -> bool:
        return self.settings.get("mode") == "shared"


class SiteRails(list[SiteRail]):
    """Those that the spec can set up."""


def nic_policy_of(site: Site) -> Dumped | None:
    return next(iter(site.of("NicClusterPolicy")), None)


def read_rails(site: Site, draft: Draft) -> None:
    rails = SiteRails(_sriov_rails(site, draft.machines))
    if nic_policy := nic_policy_of(site):
        rails += _shared_rails(site, nic_policy, draft.machines)
    for rail in rails:
        draft.selections += [ports.selection for ports in rail.ports]
        if rail.network:
            _read_network(site, rail, rail.network)
    draft.remember(rails)


def networks_of(site: Site, resource_name: str) -> list[Dumped]:
    """The operator's network objects first, as it makes the definitions from them."""
    return [dumped for dumped in site.of(*NETWORK_KINDS) if _resource_of(dumped) == resource_name]


def _resource_of(network: Dumped) -> str:
    annotated = text(network.obj, "metadata", "annotations", "k8s.v1.cni.cncf.io/resourceName")
    return (text(network.obj, "spec", "resourceName") or annotated).rpartition("/")[2]


def network_namespace(network: Dumped) -> str:
    return text(network.obj, "spec", "networkNamespace") or namespace_of(network) or "default"


def _sriov_rails(site: Site, machines: list[Machine]) -> list[SiteRail]:
    by_resource: dict[str, list[Dumped]] = defaultdict(list)
    for dumped in site.of("SriovNetworkNodePolicy"):
        # The operator makes this one itself, and it configures nothing.
        if name_of(dumped) == "default" and not number(dumped.obj, "spec", "numVfs"):
            site.use(dumped)
        else:
            by_resource[text(dumped.obj, "spec", "resourceName")].append(dumped)
    rails = []
    for resource, policies in by_resource.items():
        specs = [dig_map(dumped.obj, "spec") for dumped in policies]
        if reason := next(filter(None, map(_unsupported, specs)), None):
            for dumped in policies:
                site.leave(dumped, f"resource {resource} {reason}.")
            continue
        ports = [found for dumped in policies if (found := _ports(site, dumped, machines))]
        # One that selects no node stands for those that offer its resource, unless another does.
        selecting = [each for each in ports if each.selection.selector is not None]
        for each in ports if selecting else ():
            if each.selection.selector is None:
                site.leave(each.selection.dumped, _NO_NODE)
        if not (ports := selecting or ports):
            continue
        network = next(iter(networks_of(site, resource)), None)
        has_ib_network = network is not None and network.obj["kind"] == "SriovIBNetwork"
        is_infiniband = has_ib_network or text(specs[0], "linkType").lower() == "ib"
        link = "infiniband" if is_infiniband else "ethernet"
        settings = non_empty({"link": link, "mtu": number(specs[0], "mtu")})
        rails.append(SiteRail(resource, settings, ports, network))
    return rails


def _unsupported(spec: Data) -> str | None:
    selector = dig_map(spec, "nicSelector")
    names = texts(selector, "pfNames") or texts(selector, "rootDevices")
    if text(selector, "vendor").lower() not in ("", "15b3"):
        return "is not on an NVIDIA card"
    is_rdma = flag(spec, "isRdma") or text(spec, "linkType").lower() == "ib"
    is_netdevice = text(spec, "deviceType") in ("", "netdevice")
    if not (is_rdma and is_netdevice and number(spec, "numVfs")):
        return "is not made of RDMA functions"
    if not names:
        return "does not name its ports"
    if not re.fullmatch(r"\w{1,63}", text(spec, "resourceName"), re.ASCII):
        return "has a name that the operator's webhook refuses"
    return "takes only part of a port's VFs" if any("#" in name for name in names) else None


def _ports(site: Site, dumped: Dumped, machines: list[Machine]) -> Ports | None:
    spec = dig_map(dumped.obj, "spec")
    selector = text_map(spec, "nodeSelector")
    found = select_nodes(dumped, machines, selector, text(spec, "resourceName"))
    if not found.members:
        site.leave(dumped, _NO_NODE)
        return None
    interfaces = texts(spec, "nicSelector", "pfNames")
    return Ports(
        found,
        "interfaces" if interfaces else "pciAddresses",
        list(dict.fromkeys(interfaces or texts(spec, "nicSelector", "rootDevices"))),
        number(spec, "numVfs"),
        flag(spec, "externallyManaged"),
    )


def shared_resources(site: Site, nic_policy: Dumped) -> list[Data]:
    source = dig_map(nic_policy.obj, "spec", "rdmaSharedDevicePlugin").get("config")
    return dig_maps(
        site.embedded(source, nic_policy.place, "the shared plugin's config"), "configList"
    )


def _shared_rails(site: Site, nic_policy: Dumped, machines: list[Machine]) -> list[SiteRail]:
    rails = []
    for entry in shared_resources(site, nic_policy):
        resource = text(entry, "resourceName")
        names = list(dict.fromkeys(texts(entry, "selectors", "ifNames") or texts(entry, "devices")))
        if not names or text(entry, "resourcePrefix") not in ("", "rdma"):
            continue
        networks = site.of("IPoIBNetwork", "MacvlanNetwork")
        network = next((n for n in networks if text(n.obj, "spec", "master") in names), None)
        if network:
            is_infiniband = network.obj["kind"] == "IPoIBNetwork"
        else:
            is_infiniband = names[0].startswith("ib")
            site.notes.guess(f"The link type of rdma/{resource}, from the name of {names[0]}.")
        link, limit = "infiniband" if is_infiniband else "ethernet", number(entry, "rdmaHcaMax")
        settings = non_empty({"link": link, "mode": "shared", "maxPods": limit != 63 and limit})
        ports = Ports(select_nodes(nic_policy, machines, {}, resource), "interfaces", names)
        rails.append(SiteRail(resource, settings, [ports], network))
    return rails


def _read_network(site: Site, rail: SiteRail, network: Dumped) -> None:
    spec = dig_map(network.obj, "spec")
    if network.obj["kind"] == NAD:
        spec = site.embedded(
            spec.get("config"), network.place, f"the config of {describe(network.obj)}"
        )
    ipam = site.embedded(spec.get("ipam"), network.place, f"the ipam of {describe(network.obj)}")
    subnet, excluded = text(ipam, "range") or text(ipam, "subnet"), texts(ipam, "exclude")
    if text(ipam, "type") == "nv-ipam":
        rail.ip_pool = site.named("IPPool", text(ipam, "poolName"))
        ipam = dig_map(rail.ip_pool.obj, "spec") if rail.ip_pool else {}
        subnet = text(ipam, "subnet")
        excluded = [cidr for span in dig_maps(ipam, "exclusions") for cidr in _cidrs(span)]
    # whereabouts also takes `first-last/length`.
    rail.subnet = _cidr(subnet.rpartition("-")[2]) if "/" in subnet else ""
    gateway = _cidr(text(ipam, "gateway"))
    rail.gateway = gateway.partition("/")[0] if rail.subnet else ""
    rail.exclude = [cidr for entry in excluded if (cidr := _cidr(entry)) and cidr != gateway]
    routes = [cidr for route in dig_maps(ipam, "routes") if (cidr := _cidr(text(route, "dst")))]
    namespace, is_ethernet = network_namespace(network), rail.settings["link"] == "ethernet"
    settings = {
        "mtu": rail.is_shared and number(spec, "mtu"),
        "vlan": is_ethernet and not rail.is_shared and number(spec, "vlan"),
        "namespace": namespace != "default" and namespace,
        "routes": rail.gateway and routes,
        "sourceRouting": bool(rail.gateway) and '"sbr"' in text(spec, "metaPlugins"),
    }
    rail.settings |= non_empty(settings)


def _cidr(written: str) -> str:
    try:
        return str(ipaddress.ip_network(written, strict=False))
    except ValueError:
        return ""


def _cidrs(span: Data) -> list[str]:
    try:
        first, last = (ipaddress.ip_address(text(span, key)) for key in ("startIP", "endIP"))
        return [str(cidr) for cidr in ipaddress.summarize_address_range(first, last)]
    except (ValueError, TypeError):
        return []
