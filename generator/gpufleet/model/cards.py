"""The accounts that a host's files may name, and which of them may open a workstation's cards."""

import re
from collections.abc import Iterable

from msgspec import Struct

from gpufleet.model.cluster import Cluster, Pool
from gpufleet.spec.ranges import expand, indexes

ACCOUNT_FORM = "up to 64 letters, digits and _ . @ -, with none of . @ - first, and not only digits"
# Tools take a name of digits for an id, and one that starts with a hyphen for an option.
_ACCOUNT = re.compile(r"(?![0-9]+\Z)[A-Za-z0-9_][-A-Za-z0-9_.@]{0,63}")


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


def is_account(name: str) -> bool:
    return _ACCOUNT.fullmatch(name) is not None


def accounts(names: Iterable[str]) -> list[str]:
    """Sorted, once each, and without the names that the rules refuse."""
    return sorted(set(filter(is_account, names)))
