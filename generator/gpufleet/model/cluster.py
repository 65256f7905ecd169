"""What components, rules and capacity all read."""

from __future__ import annotations

import builtins
from functools import cache, cached_property
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from typing import TYPE_CHECKING, Literal, TypeVar

from msgspec import Struct

from gpufleet.catalog.distributions import DISTRIBUTIONS, Distribution, NodeImage
from gpufleet.catalog.gpus import Gpu
from gpufleet.catalog.machines import Machine
from gpufleet.catalog.stacks import Stack, stacks
from gpufleet.findings import KeyPath
from gpufleet.kube.objects import RBAC
from gpufleet.kube.taints import Taint
from gpufleet.model.queues import PoolResource, Share
from gpufleet.spec import types
from gpufleet.spec.loading import Source

if TYPE_CHECKING:
    from gpufleet.extension.descriptors import Features, WorkloadType
    from gpufleet.model.operators import Install

Fields = TypeVar("Fields", bound=types.Workload)
Subnet = IPv4Network | IPv6Network
Address = IPv4Address | IPv6Address

# The key of an offer of whole GPUs; other offers are keyed by their MIG profile.
WHOLE = "gpu"
EFA_RESOURCE = "vpc.amazonaws.com/efa"


class Offer(Struct, frozen=True):
    """One kind of GPU unit that each node of a pool gives out."""

    key: str
    resource: str
    # GPUs or MIG instances on a node, and the nominal bytes of each.
    devices: int
    memory: int
    sharing: types.SharingMode | None = None
    replicas: int = 1
    # How much of the resource one unit is: 1, except for Slurm's MPS percentages.
    unit: int = 1

    @property
    def count(self) -> int:
        """How much of the resource a node advertises."""
        return self.devices * self.replicas * self.unit


class Driver(Struct, frozen=True):
    """The GPU driver's settings, with defaults and a pool's overrides applied."""

    version: str
    # False where the version and image are the stack's.
    pinned: bool
    image: str
    kernel_module: str
    preinstalled: bool
    precompiled: bool
    peermem: bool
    gdrcopy: bool
    parameters: dict[str, str]
    auto_upgrade: bool
    max_parallel: int
    drain: bool | Literal["force"]


class Canary(Struct, frozen=True):
    """The nodes of one pool that try another driver."""

    # Of its NVIDIADriver, and the value of the label that this selects.
    name: str
    nodes: list[str]
    driver: Driver
    # Its key in the spec: the cluster's or the pool's.
    path: KeyPath


class Network(Struct, frozen=True):
    """What a rail's pods attach and request. With `perRail: false`, all rails have the same."""

    index: int
    name: str
    resource_name: str
    # With its prefix, as pods request it.
    resource: str
    subnet: Subnet | None
    gateway: Address | None


class Port(Struct, frozen=True):
    """One port of a pool's nodes. It has an interface name or a PCI address."""

    fabric: str
    rail: int
    interface: str | None
    pci_address: str | None
    network: Network
    # The pods that it serves: its VFs, or the shared plugin's limit.
    slots: int
    policy_name: str
    # A cloud's VF, which is known by its link type alone.
    is_virtual: bool

    @property
    def name(self) -> str:
        return self.interface or self.pci_address or ""


class Pool(Struct, frozen=True):
    name: str
    spec: types.Pool
    gpu_id: str
    gpu: Gpu
    # Empty where nodes are found by pattern, selector or card.
    nodes: list[str]
    # Without names, the nodes to plan with: for an autoscaled pool, its maximum.
    node_count: int
    maintenance: list[str]
    machine_id: str | None
    machine: Machine | None
    # The MIG instances of each GPU, by index; empty for a whole GPU.
    layouts: list[dict[str, int]]
    offers: list[Offer]
    ports: list[Port]
    # Every extended resource of one node, GPUs first.
    advertised: dict[str, int]
    # Kubernetes only, from here on.
    config_name: str
    mig_strategy: Literal["none", "single", "mixed"]
    selector: dict[str, str]
    # What a NodeFeatureRule sets on its nodes, or else what their provisioner must.
    labels: dict[str, str]
    found_by: Literal["name", "pattern", "card", "selector"]
    # Every taint of its nodes, whoever sets it.
    taints: list[Taint]
    # None unless it is one that brings its own driver, and the spec's keys follow from that.
    image: NodeImage | None
    driver: Driver | None
    # What its own NVIDIADriver selects, if it has one.
    driver_selector: dict[str, str] | None
    canary: Canary | None

    @property
    def path(self) -> KeyPath:
        return ("pools", self.name)

    @property
    def in_service(self) -> int:
        """How many of its nodes take new work."""
        return max(self.node_count - len(self.maintenance), 0)

    @property
    def own_taints(self) -> list[Taint]:
        """Those that gpufleet sets."""
        return list(dict.fromkeys(map(Taint.parse, self.spec.taints)))

    @property
    def node_class(self) -> str | None:
        """Set where Karpenter launches its nodes."""
        return self.spec.autoscale.node_class if self.spec.autoscale else None

    def driver_of(self, node: str) -> Driver | None:
        return self.canary.driver if self.canary and node in self.canary.nodes else self.driver

    @property
    def has_mig(self) -> bool:
        return any(self.layouts)

    @property
    def uses_mps(self) -> bool:
        return any(offer.sharing == "mps" for offer in self.offers)

    def path_of(self, port: Port) -> KeyPath:
        return (
            *self.path,
            "fabrics",
            port.fabric,
            "interfaces" if port.interface else "pciAddresses",
        )

    def ports_on(self, fabric: str) -> list[Port]:
        return [port for port in self.ports if port.fabric == fabric]


class Fabric(Struct, frozen=True):
    name: str
    spec: types.Fabric
    networks: list[Network]
    excluded: list[Subnet]
    routes: list[Subnet]

    @property
    def path(self) -> KeyPath:
        return ("fabrics", self.name)

    @property
    def is_attached(self) -> bool:
        """Whether pods get interfaces. The shared plugin without subnets gives devices alone."""
        return self.spec.mode != "shared" or self.spec.subnets is not None

    @property
    def is_efa(self) -> bool:
        return self.spec.link == "efa" or EFA_RESOURCE in self.spec.resources

    @property
    def has_isolated_rails(self) -> bool:
        """RoCE rails with a subnet each, and no routes between them, cannot reach each other."""
        spec = self.spec
        has_own_rails = spec.link == "ethernet" and spec.per_rail and spec.mode != "existing"
        return has_own_rails and not (spec.routes or spec.source_routing)


class Tenant(Struct, frozen=True):
    name: str
    spec: types.Tenant
    pools: list[str]
    # A limit for every GPU resource of the cluster, or None for no quota.
    quota: dict[str, int] | None
    # For a queued tenant, an entry for every GPU resource of its pools.
    shares: dict[PoolResource, Share]

    @property
    def path(self) -> KeyPath:
        return ("tenants", self.name)

    @property
    def subjects(self) -> list[dict[str, str]]:
        """Its members, for a RoleBinding."""
        return [
            {"apiGroup": RBAC, "kind": kind, "name": name}
            for kind, names in (("User", self.spec.users), ("Group", self.spec.groups))
            for name in names
        ]


class Workload(Struct, frozen=True):
    name: str
    spec: types.Workload
    type: WorkloadType
    pool: Pool
    offer: Offer
    tenant: Tenant | None
    namespace: str
    fabric: Fabric | None
    # One for each interface that a pod gets.
    networks: list[Network]
    # The extended resources of one GPU pod.
    requests: dict[str, int]

    @property
    def path(self) -> KeyPath:
        return ("workloads", self.name)

    @property
    def pods(self) -> int:
        return self.type.pods(self.spec)

    @property
    def most_pods(self) -> int:
        """With an autoscaler, at its maximum."""
        return max(self.pods, self.spec.most_pods)

    def fields(self, of_type: builtins.type[Fields]) -> Fields:
        """Its spec, with the keys of its own type."""
        assert isinstance(self.spec, of_type)
        return self.spec

    @property
    def spans_nodes(self) -> bool:
        return self.type.is_distributed and self.pods > 1

    @property
    def uses_nvlink(self) -> bool:
        """Whether its workers reach each other over NVLink, from node to node."""
        is_in_racks = self.spans_nodes and self.pool.spec.nvlink_nodes is not None
        return is_in_racks and self.fields(types.Distributed).nvlink

    @property
    def keeps_to_a_rack(self) -> bool:
        return self.uses_nvlink and self.pods <= (self.pool.spec.nvlink_nodes or 0)

    @property
    def owns_namespace(self) -> bool:
        return self.tenant is None and self.spec.namespace is None

    @property
    def needs_privilege(self) -> bool:
        """RDMA locks memory, which takes root."""
        return bool(self.type.capabilities) or self.fabric is not None


class Operator(Struct, frozen=True):
    """An operator that the spec needs. `key` is its key under `operators`."""

    key: str
    namespace: str
    installed: bool
    configured: bool
    install: Install


class Cluster(Struct, frozen=True, dict=True):
    name: str
    spec: types.Spec
    source: Source
    pools: dict[str, Pool]
    fabrics: dict[str, Fabric]
    tenants: dict[str, Tenant]
    workloads: dict[str, Workload]
    operators: dict[str, Operator]
    driver: Driver | None
    # False where an invalid entry is left out, so that whatever seems missing may be that entry.
    complete: bool
    features: Features

    @property
    def is_openshift(self) -> bool:
        return self.spec.platform == "openshift"

    @property
    def platform_title(self) -> str:
        return "OpenShift" if self.is_openshift else self.spec.platform.capitalize()

    @property
    def is_kube(self) -> bool:
        return self.spec.platform in ("openshift", "kubernetes")

    @cached_property
    def stack(self) -> Stack:
        return stacks()[self.spec.stack or ""]

    @property
    def distribution(self) -> Distribution:
        return DISTRIBUTIONS[self.spec.distribution]

    @property
    def has_googles_plugin(self) -> bool:
        """GKE's own driver and device plugin, with no GPU Operator."""
        is_derived = self.spec.distribution == "gke" and self.stack.defaults.from_distribution
        return is_derived and not self.configures("gpu")

    @cached_property
    def fabric_pools(self) -> list[Pool]:
        """The pools with ports that gpufleet sets up."""
        return [pool for pool in self.pools.values() if pool.ports]

    @property
    def only_node(self) -> str | None:
        """The one node that the spec names, if it has no other. The cluster may have more."""
        first, *others = self.pools.values()
        return first.nodes[0] if len(first.nodes) == 1 and not others else None

    def workloads_of(self, fields: type[types.Workload]) -> list[Workload]:
        """The workloads that have these keys."""
        return [each for each in self.workloads.values() if isinstance(each.spec, fields)]

    def is_queued(self, workload: Workload) -> bool:
        """Naming a tenant's namespace is no way around its queue."""
        tenant = self.tenants.get(workload.namespace)
        return tenant is not None and tenant.spec.is_queued

    def installs(self, key: str) -> bool:
        return key in self.operators and self.operators[key].installed

    def configures(self, key: str) -> bool:
        return key in self.operators and self.operators[key].configured


@cache
def version_tuple(version: str | None) -> tuple[int, ...]:
    """`4.20.3` as (4, 20): patch releases change nothing here."""
    return tuple(int(part) for part in (version or "").split(".")[:2] if part)
