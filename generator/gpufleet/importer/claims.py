"""Which nodes an SR-IOV policy, an NVIDIADriver or an RDMA resource acts on."""

from __future__ import annotations

from dataclasses import dataclass, field

from gpufleet.dumps import Dumped
from gpufleet.importer.machines import Machine
from gpufleet.importer.values import selects


@dataclass(eq=False)
class Claim:
    dumped: Dumped
    # The names of the machines.
    members: frozenset[str]
    # None where it selects no node.
    selector: dict[str, str] | None = None
    # The names of our objects that it stands for.
    ours: list[str] = field(default_factory=list)


def offered_as(machine: Machine, resource_name: str) -> str | None:
    """The resource of this name on a node, with its prefix."""
    return next((name for name in machine.resources if name.endswith(f"/{resource_name}")), None)


def claim(
    dumped: Dumped, machines: list[Machine], selector: dict[str, str], resource_name: str = ""
) -> Claim:
    selected = [machine for machine in machines if selects(selector, machine.labels)]
    offering = [m for m in selected or machines if resource_name and offered_as(m, resource_name)]
    if not selected:
        return Claim(dumped, frozenset(machine.name for machine in offering))
    if offering and not selector:
        return Claim(dumped, frozenset(machine.name for machine in offering), selector)
    # A wide selector also takes in nodes without such a port. A node like those that have the
    # resource has only lost it.
    cards = {machine.card[0] for machine in offering or selected}
    return Claim(dumped, frozenset(m.name for m in selected if m.card[0] in cards), selector)
