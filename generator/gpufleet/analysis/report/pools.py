"""A pool as the page shows it: its cards, how much of it is taken, and its rails."""

from collections import Counter
from collections.abc import Mapping
from fractions import Fraction

from msgspec import Struct

from gpufleet.analysis.capacity import size_note
from gpufleet.analysis.report.cards import Card, Mode, cards, is_workstation
from gpufleet.findings import listing
from gpufleet.model.cluster import EFA_RESOURCE, WHOLE, Cluster, Fabric, Network, Offer, Pool
from gpufleet.spec.ranges import fold

_MODES = {"sriov": "SR-IOV", "shared": "shared RDMA", "existing": "set up by others"}


class Usage(Struct, frozen=True):
    """How many units of one resource are taken."""

    resource: str
    used: int
    total: int
    unit: str = ""
    mode: Mode | None = None
    # The bytes of GPU memory behind all of the units.
    memory: int = 0
    # The part of `used` that pods hold which do not run.
    waiting: int = 0


class Rail:
    """One network, and the ports that lead to it. A fabric that others set up has no ports."""

    def __init__(
        self, pool: Pool, fabric: Fabric, network: Network, used: Mapping[str, int]
    ) -> None:
        spec, resource = fabric.spec, network.resource
        total = pool.advertised.get(resource, 0) * pool.in_service
        unit = "VFs" if spec.mode == "sriov" else "slots"
        self.ports = [port.name for port in pool.ports if port.network is network]
        self.resource = resource if self.ports else ", ".join(spec.resources)
        self.usage = Usage(resource, used.get(resource, 0), total, unit) if self.ports else None
        self.network = f"{spec.namespace}/{network.name}" if fabric.is_attached else None
        self.subnet = str(network.subnet) if network.subnet else None
        self.gateway = str(network.gateway) if network.gateway else None


class Wiring:
    """A pool on one fabric."""

    def __init__(self, pool: Pool, fabric: Fabric, used: Mapping[str, int]) -> None:
        spec, devices = fabric.spec, pool.advertised.get(EFA_RESOURCE)
        self.fabric = fabric.name
        self.facts = [
            "EFA" if fabric.is_efa else "InfiniBand" if spec.link == "infiniband" else "RoCE",
            f"{devices} devices on each node" if fabric.is_efa and devices else _MODES[spec.mode],
            *([f"MTU {spec.mtu}"] if spec.mtu else []),
            *([f"VLAN {spec.vlan}"] if spec.vlan else []),
        ]
        rails = [Rail(pool, fabric, network, used) for network in fabric.networks]
        self.rails = [rail for rail in rails if rail.ports or spec.mode == "existing"]


class PoolView:
    def __init__(self, cluster: Cluster, pool: Pool, used: Mapping[str, int]) -> None:
        self.name = pool.name
        self.gpu, self.gpu_id = pool.gpu.name, pool.gpu_id
        self.node_count = pool.node_count
        self.gpus_per_node = pool.spec.gpus_per_node
        self.found_by = pool.found_by
        self.nodes = {
            "name": fold(pool.nodes),
            "pattern": [pool.spec.node_pattern or ""],
            "selector": [f"{key}={value}" for key, value in pool.selector.items()],
            "card": [],
        }[pool.found_by]
        self.facts, self.note = _facts(pool), size_note(pool)
        self.cards = cards(cluster, pool)
        # The pool's GPUs, by how they are cut.
        self.modes: Counter[Mode] = Counter()
        for card in self.cards:
            self.modes[card.mode] += card.count * pool.in_service
        self.usage = _requested(pool, used)
        self.open_to_users = _assigned(pool, self.cards) if is_workstation(cluster) else None
        self.wiring = [
            Wiring(pool, fabric, used)
            for fabric in cluster.fabrics.values()
            if fabric.name in pool.spec.fabrics or _attaches(cluster, pool, fabric)
        ]

    @property
    def taken(self) -> Fraction:
        """How many of its GPUs are taken. Units of different sizes count by their memory."""
        held = sum(
            Fraction(usage.memory * usage.used, usage.total) for usage in self.usage if usage.total
        )
        return Fraction(self.modes.total() * held, sum(usage.memory for usage in self.usage) or 1)


def _facts(pool: Pool) -> list[str]:
    spec = pool.spec
    facts = [
        pool.machine_id,
        spec.nvlink_nodes and f"NVLink across {spec.nvlink_nodes} nodes",
        pool.driver and not pool.driver.preinstalled and f"driver {pool.driver.version}",
        pool.canary
        and f"canary {pool.canary.driver.version} on {listing(fold(pool.canary.nodes))}",
        pool.driver and pool.has_mig and f"{pool.mig_strategy} MIG strategy",
        spec.cpus and f"{spec.cpus} CPUs",
        spec.memory and f"{spec.memory} memory",
        *(f"taint {taint}" for taint in pool.taints),
    ]
    return [fact for fact in facts if isinstance(fact, str)]


def _requested(pool: Pool, used: Mapping[str, int]) -> list[Usage]:
    by_resource: dict[str, list[Offer]] = {}
    for offer in pool.offers:
        by_resource.setdefault(offer.resource, []).append(offer)
    return [_usage(pool, offers, used) for offers in by_resource.values()]


def _usage(pool: Pool, offers: list[Offer], used: Mapping[str, int]) -> Usage:
    first = offers[0]
    is_whole = first.key == WHOLE
    units = {"mps": "MPS shares", "time-slicing": "time slices"}
    return Usage(
        resource=first.resource,
        used=used.get(first.resource, 0) // first.unit,
        total=sum(offer.devices * offer.replicas for offer in offers) * pool.in_service,
        unit=units.get(first.sharing or "", "GPUs" if is_whole else "instances"),
        mode=(first.sharing or "whole") if is_whole else "mig",
        memory=sum(offer.devices * offer.memory for offer in offers) * pool.in_service,
    )


def _assigned(pool: Pool, drawn: list[Card]) -> Usage:
    held = sum(card.count for card in drawn if card.users) * pool.node_count
    total = pool.spec.gpus_per_node * pool.node_count
    return Usage("", held, total, "GPUs", "whole")


def _attaches(cluster: Cluster, pool: Pool, fabric: Fabric) -> bool:
    """A fabric that others set up need not be listed in the pool."""
    return any(w.pool is pool and w.fabric is fabric for w in cluster.workloads.values())
