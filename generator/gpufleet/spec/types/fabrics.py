"""RDMA networks, and the ports on them."""

from typing import Annotated, Literal

from msgspec import Meta

from gpufleet.spec import fields as f
from gpufleet.spec import limits
from gpufleet.spec.fields import Section, doc

_MELLANOX: f.Where = {"link": ["infiniband", "ethernet"]}
_SRIOV: f.Where = {"mode": ["sriov"]} | _MELLANOX
_MANAGED: f.Where = {"mode": ["sriov", "shared"]} | _MELLANOX
_ETHERNET: f.Where = {"link": ["ethernet"]}


class PoolFabric(Section, frozen=True, kw_only=True):
    interfaces: Annotated[
        f.RangeList | None,
        f.INTERFACES,
        doc("The ports by name, one for each rail. Default: the `machine`'s rails."),
    ] = None
    pci_addresses: Annotated[
        f.RangeList | None, f.PORT_ADDRESSES, doc("The ports by PCI address, instead.")
    ] = None
    vfs: Annotated[int, Meta(ge=1, le=limits.VFS), doc("Virtual functions on each port.")] = 8
    externally_managed: Annotated[
        bool, doc("Something else creates the VFs, and the operator only hands them out.")
    ] = False
    policy_names: Annotated[
        f.RangeList | None,
        f.OBJECT_NAMES,
        doc("Names of the SR-IOV policies, one for each port. Default: `<pool>-<port>`."),
    ] = None


class Fabric(Section, frozen=True, kw_only=True):
    link: Annotated[
        Literal["infiniband", "ethernet", "efa"],
        doc("`ethernet` means RoCE. AWS's `efa` needs no other key."),
    ]
    mode: Annotated[
        Literal["sriov", "shared", "existing"],
        doc("`shared` uses the shared RDMA plugin; `existing` is a fabric that others set up."),
    ] = "sriov"
    subnets: Annotated[
        f.RangeList | None,
        f.SUBNETS,
        doc(
            "One for each rail. With `shared` they add IPoIB or macvlan.",
            _MANAGED,
            required={"mode": ["sriov"]},
            unless={"link": ["efa"]},
        ),
    ] = None
    exclude: Annotated[
        f.RangeList | None, f.CIDRS, doc("Addresses that pods must not get.", _MANAGED)
    ] = None
    mtu: Annotated[Annotated[int, Meta(ge=68, le=65520)] | None, doc("The MTU.", _MANAGED)] = None
    vlan: Annotated[
        Annotated[int, Meta(ge=0, le=4094)] | None, doc("The VLAN id.", _SRIOV | _ETHERNET)
    ] = None
    namespace: Annotated[f.Name, doc("The namespace that holds its networks.", _MELLANOX)] = (
        "default"
    )
    network_names: Annotated[
        f.RangeList | None,
        f.OBJECT_NAMES,
        doc("One for each rail. Default: `<fabric>-<rail>`.", _MELLANOX),
    ] = None
    resource_names: Annotated[
        f.RangeList | None,
        f.RESOURCE_NAMES,
        doc("One for each rail. Default: `<fabric>_<rail>`.", _MANAGED),
    ] = None
    resources: Annotated[
        dict[f.ResourceName, f.Count],
        doc("What each pod on it requests, such as `rdma/ib: 1`.", {"mode": ["existing"]}),
    ] = {}
    max_pods: Annotated[
        int,
        Meta(ge=1, le=1000),
        doc("Pods that may share one port.", {"mode": ["shared"]} | _MELLANOX),
    ] = 63
    per_rail: Annotated[
        bool, doc("`false`: one resource, network and subnet, named `<fabric>`.", _MANAGED)
    ] = True
    gateways: Annotated[
        f.RangeList | None, f.ADDRESSES, doc("For routed RoCE: one for each rail.", _MANAGED)
    ] = None
    routes: Annotated[
        f.RangeList | None, f.CIDRS, doc("Networks behind the `gateways`.", _MANAGED)
    ] = None
    source_routing: Annotated[
        bool, doc("Give each rail a routing table of its own; needs `gateways`.", _SRIOV)
    ] = False
    drain: Annotated[
        bool, doc("Cluster-wide. Set `false` where there is only one worker.", _MANAGED)
    ] = True
    max_unavailable: Annotated[
        f.CountOrPercent, doc("Nodes of a pool that are reconfigured at once.", _SRIOV)
    ] = "1"

    @property
    def has_ports(self) -> bool:
        """Whether gpufleet sets up ports for it, through the Network and SR-IOV operators."""
        return self.mode != "existing" and self.link != "efa"
