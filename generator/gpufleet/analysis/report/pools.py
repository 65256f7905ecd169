"""A pool as the page shows it: its cards, how much of it is taken, and its rails."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from gpufleet.analysis.report.cards import Card, Mode, cards, is_workstation
from gpufleet.model.cluster import WHOLE, Cluster, Fabric, Network, Offer, Pool
from gpufleet.spec.ranges import fold


@dataclass(frozen=True)
class Usage:
    """How many units of one resource are taken."""

    resource: str
    used: int
    total: int
    unit: str = ""
    mode: Mode | None = None
    # The bytes of GPU memory behind all of the units.
    memory: int = 0


@dataclass(frozen=True)
class Rail:
    """One network, and the ports that lead to it. A fabric that others set up has no ports."""

    ports: list[str]
    resource: str
    usage: Usage | None
    network: str | None
    subnet: str | None
    gateway: str | None


@dataclass(frozen=True)
class Wiring:
    """A pool on one fabric."""

    fabric: str
    facts: list[str]
    rails: list[Rail]


@dataclass(frozen=True)
class PoolView:
    name: str
    gpu: str
    node_count: int
    gpus_per_node: int
    found_by: str
    # Node names as a range list, or else the pattern or the labels that find them.
    nodes: list[str]
    facts: list[str]
    cards: list[Card]
    # The pool's GPUs, by how they are cut.
    modes: Counter[Mode]
    usage: list[Usage]
    wiring: list[Wiring]

    @property
    def taken(self) -> float:
        """How many of its GPUs are taken. Units of different sizes count by their memory."""
        held = sum(usage.memory * usage.used / usage.total for usage in self.usage)
        return self.modes.total() * held / (sum(usage.memory for usage in self.usage) or 1)


def pool_view(cluster: Cluster, pool: Pool, used: Mapping[str, int]) -> PoolView:
    drawn = cards(cluster, pool)
    modes: Counter[Mode] = Counter()
    for card in drawn:
        modes[card.mode] += card.count * pool.node_count
    nodes = {
        "name": fold(pool.nodes),
        "pattern": [pool.spec.node_pattern or ""],
        "selector": [f"{key}={value}" for key, value in pool.selector.items()],
        "card": [],
    }
    return PoolView(
        name=pool.name,
        gpu=pool.gpu.name,
        node_count=pool.node_count,
        gpus_per_node=pool.spec.gpus_per_node,
        found_by=pool.found_by,
        nodes=nodes[pool.found_by],
        facts=_facts(pool),
        cards=drawn,
        modes=modes,
        usage=[_assigned(pool, drawn)] if is_workstation(cluster) else _requested(pool, used),
        wiring=[
            _wiring(pool, fabric, used)
            for fabric in cluster.fabrics.values()
            if fabric.name in pool.spec.fabrics or _attaches(cluster, pool, fabric)
        ],
    )


def _facts(pool: Pool) -> list[str]:
    spec = pool.spec
    facts = [
        pool.driver and not pool.driver.preinstalled and f"driver {pool.driver.version}",
        pool.driver and pool.has_mig and f"{pool.mig_strategy} MIG strategy",
        spec.cpus and f"{spec.cpus} CPUs",
        spec.memory and f"{spec.memory} memory",
        *(f"taint {taint}" for taint in spec.tolerate),
    ]
    return [fact for fact in facts if isinstance(fact, str)]


def _requested(pool: Pool, used: Mapping[str, int]) -> list[Usage]:
    by_resource: dict[str, list[Offer]] = {}
    for offer in pool.offers:
        by_resource.setdefault(offer.resource, []).append(offer)
    usage = []
    for resource, offers in by_resource.items():
        first = offers[0]
        is_whole = first.key == WHOLE
        units = {"mps": "MPS shares", "time-slicing": "time slices"}
        usage.append(
            Usage(
                resource=resource,
                used=used.get(resource, 0) // first.unit,
                total=sum(offer.devices * offer.replicas for offer in offers) * pool.node_count,
                unit=units.get(first.sharing or "", "GPUs" if is_whole else "instances"),
                mode=(first.sharing or "whole") if is_whole else "mig",
                memory=sum(offer.devices * offer.memory for offer in offers) * pool.node_count,
            )
        )
    return usage


def _assigned(pool: Pool, drawn: list[Card]) -> Usage:
    held = sum(card.count for card in drawn if card.users) * pool.node_count
    total = pool.spec.gpus_per_node * pool.node_count
    return Usage("", held, total, "GPUs", "whole", total * pool.offers[0].memory)


def _attaches(cluster: Cluster, pool: Pool, fabric: Fabric) -> bool:
    """A fabric that others set up need not be listed in the pool."""
    return any(w.pool is pool and w.fabric is fabric for w in cluster.workloads.values())


def _wiring(pool: Pool, fabric: Fabric, used: Mapping[str, int]) -> Wiring:
    spec = fabric.spec
    facts = [
        "InfiniBand" if spec.link == "infiniband" else "RoCE",
        {"sriov": "SR-IOV", "shared": "shared RDMA", "existing": "set up by others"}[spec.mode],
        *([f"MTU {spec.mtu}"] if spec.mtu else []),
        *([f"VLAN {spec.vlan}"] if spec.vlan else []),
    ]
    rails = [_rail(pool, fabric, network, used) for network in fabric.networks]
    return Wiring(fabric.name, facts, [r for r in rails if r.ports or spec.mode == "existing"])


def _rail(pool: Pool, fabric: Fabric, network: Network, used: Mapping[str, int]) -> Rail:
    ports = [port.name for port in pool.ports if port.network is network]
    total = pool.advertised.get(network.resource, 0) * pool.node_count
    unit = "VFs" if fabric.spec.mode == "sriov" else "slots"
    usage = Usage(network.resource, used.get(network.resource, 0), total, unit)
    return Rail(
        ports=ports,
        resource=network.resource if ports else ", ".join(fabric.spec.resources),
        usage=usage if ports else None,
        network=f"{fabric.spec.namespace}/{network.name}" if fabric.is_attached else None,
        subnet=str(network.subnet) if network.subnet else None,
        gateway=str(network.gateway) if network.gateway else None,
    )
