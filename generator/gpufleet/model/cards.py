"""Who may open which card of a workstation."""

from msgspec import Struct

from gpufleet.model.accounts import accounts
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.spec.ranges import expand, indexes


class Card(Struct, frozen=True):
    index: int
    # None where the index counts in PCI order.
    address: str | None
    users: list[str]


def pci_addresses(pool: Pool) -> list[str]:
    """As the kernel spells them. nvidia-smi prints upper case and a domain of eight digits."""
    parts = (address.lower().split(":", 1) for address in expand(pool.spec.pci_addresses))
    return [f"{int(domain, 16):04x}:{rest}" for domain, rest in parts]


def cards(cluster: Cluster, pool: Pool) -> list[Card]:
    total = pool.spec.gpus_per_node
    users: dict[int, list[str]] = {}
    for tenant in cluster.tenants.values():
        if pool.name in tenant.pools and tenant.spec.devices:
            for index in indexes(tenant.spec.devices, total):
                users.setdefault(index, []).extend(tenant.spec.users)
    addresses = dict(enumerate(pci_addresses(pool)))
    return [Card(i, addresses.get(i), accounts(users.get(i, ()))) for i in range(total)]
