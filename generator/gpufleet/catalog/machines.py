"""Servers and the clouds' instance types: their cards, sizes and ports."""

import re
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from gpufleet.catalog.distributions import Cloud

# systemd.net-naming-scheme(7): the link type, then the PCI domain, bus, slot and function.
_PATH_NAME = re.compile(r"(?:ib|en)(?:P([0-9]+))?p([0-9]+)s([0-9]+)(?:f([0-7]))?(?:np[0-9])?")


class MachinePort(Struct, frozen=True, forbid_unknown_fields=True):
    pci: str | None = None
    # Its interface, under the link type that the machine comes with.
    name: str | None = None
    role: str = "compute"

    def is_called(self, port: str) -> bool:
        return port == self.name or (self.pci is not None and address_of(port) == self.pci)


class Machine(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str | None = None
    cloud: Cloud | None = None
    gpu: str
    gpus: int
    arch: str
    # Of the whole machine, with SMT threads. None where they depend on the order.
    vcpus: int | None = None
    memory_gib: int | None = None
    # Karpenter's estimate of what a kubelet offers.
    allocatable_mib: int | None = None
    link: Literal["infiniband", "ethernet", "efa", "gke-rdma", "tcpx", "tcpxo"] | None = None
    rail_gbps: int | None = None
    is_ethernet_only: bool = False
    efa_devices: int = 0
    rails: list[MachinePort] = []
    # A hypervisor's VFs, which cannot be split again, and whose names are not known.
    has_virtual_rails: bool = False
    max_vfs: int | None = None
    other_ports: list[MachinePort] = []
    # A part of its DMI product name, in lower case and without punctuation.
    product: str | None = None
    source: list[str]
    unverified: list[str] = []
    note: str | None = None

    @property
    def usable_cpus(self) -> int | None:
        """Less 2%, and at least one, for the kubelet and the DaemonSets."""
        return self.vcpus and self.vcpus - -(-self.vcpus // 50)

    @property
    def usable_memory_gib(self) -> int | None:
        """Less a tenth for firmware, kernel and kubelet, and 2 GiB for daemons."""
        if self.memory_gib is None:
            return None
        usable = self.memory_gib * 9 // 10 - 2
        return min(usable, self.allocatable_mib // 1024 - 1) if self.allocatable_mib else usable


class MachineCatalogue(Struct, frozen=True):
    sources: dict[str, str]
    machines: dict[str, Machine]


@cache
def machine_catalogue() -> MachineCatalogue:
    data = (Path(__file__).parent / "data" / "machines.json").read_bytes()
    return msgspec.json.decode(data, type=MachineCatalogue)


def _fold(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower())


@cache
def _by_letters() -> dict[str, tuple[str, Machine]]:
    return {_fold(key): (key, each) for key, each in machine_catalogue().machines.items()}


def find_machine(name: str) -> tuple[str, Machine] | None:
    """The id and machine for an id in any letter case, with any punctuation."""
    return _by_letters().get(_fold(name))


def similar_machines(name: str) -> list[str]:
    """For a hint: those whose id holds the name, or else the other sizes of its family."""
    family = _fold(re.split("[.]|(?<=[0-9])-", name)[0])
    ids = {letters: key for letters, (key, _) in _by_letters().items()}
    holding = [key for letters, key in ids.items() if _fold(name) and _fold(name) in letters]
    return holding or [key for key in ids.values() if re.split("[.-]", key)[0] == family]


def machine_of_product(product: str, gpu_id: str) -> str | None:
    """The server with this card whose DMI product name GFD has put into a label."""
    servers = machine_catalogue().machines.items()
    named = (
        key for key, m in servers if m.gpu == gpu_id and m.product and m.product in _fold(product)
    )
    return next(named, None)


def address_of(port: str) -> str | None:
    """The PCI address that a port's address or interface name tells, if it tells one."""
    if match := _PATH_NAME.fullmatch(port):
        domain, bus, slot, function = (int(part or 0) for part in match.groups())
        return f"{domain:04x}:{bus:02x}:{slot:02x}.{function}"
    domain_text, colon, rest = port.lower().partition(":")
    return f"{int(domain_text, 16):04x}:{rest}" if colon else None
