"""The catalogue's machines as text, with their GPUs and ports drawn."""

from gpufleet.catalog.distributions import CLOUD_TITLES
from gpufleet.catalog.machines import Machine, machine_catalogue
from gpufleet.cli.console import columns
from gpufleet.model.machine_fabrics import GKE_NETWORKS

_LINKS = {"infiniband": "InfiniBand", "ethernet": "RoCE", "efa": "EFA", **GKE_NETWORKS}


def machine_title(machine: Machine) -> str:
    return (
        f"An instance type of {CLOUD_TITLES[machine.cloud]}"
        if machine.cloud
        else machine.name or ""
    )


def _network(machine: Machine) -> str:
    ports = machine.efa_devices or len(machine.rails)
    title = _LINKS.get(machine.link or "", "-")
    return f"{ports} x {title}" if ports else title


def machine_list() -> list[str]:
    rows = [
        [key, f"{m.gpus} x {m.gpu}", _network(m)] for key, m in machine_catalogue().machines.items()
    ]
    return columns([["Id", "GPUs", "Network"], *rows])


def _fabric(machine: Machine) -> str:
    if machine.link in GKE_NETWORKS:
        return "which gpufleet does not set up"
    mode = ", mode: shared" if machine.has_virtual_rails else ""
    return f"as a fabric with `link: {machine.link}{mode}`"


def machine_facts(machine: Machine) -> dict[str, str]:
    unknown = "depends on the order"
    cpus = f"{machine.vcpus} ({machine.arch}), of which pods can use {machine.usable_cpus}"
    memory = f"{machine.memory_gib}Gi, of which workloads can use {machine.usable_memory_gib}Gi"
    facts = {
        "GPUs": f"{machine.gpus} x {machine.gpu}",
        "CPUs": cpus if machine.vcpus else f"{unknown} ({machine.arch})",
        "Memory": memory if machine.memory_gib else unknown,
        "Network": f"{_network(machine)}, {_fabric(machine)}" if machine.link else "no RDMA",
        "Note": machine.note or "",
        "Unverified": ", ".join(machine.unverified),
        "Sources": "; ".join(machine_catalogue().sources[key] for key in machine.source),
    }
    return {label: text for label, text in facts.items() if text}


def machine_drawing(machine: Machine) -> list[str]:
    """Where the numbers agree, each rail is the port beside that GPU."""
    is_paired = len(machine.rails) == machine.gpus and "rails' order" not in machine.unverified
    gpus = [f"[GPU {index}]" for index in range(machine.gpus)]
    lines = [] if is_paired else [f"  {' '.join(gpus)}"]
    rows = [
        [
            f"{gpus[index]}--rail {index}" if is_paired else f"rail {index}",
            rail.pci or "",
            rail.name or "",
        ]
        for index, rail in enumerate(machine.rails)
    ]
    lines += columns(rows) if rows else []
    if others := [[port.role, port.pci or "", port.name or ""] for port in machine.other_ports]:
        lines += ["", "Ports that no fabric may use:", *columns(others)]
    return lines
