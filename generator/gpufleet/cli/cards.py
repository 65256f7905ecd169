"""The catalogue's cards as text, with their MIG profiles and layouts drawn."""

from collections.abc import Iterable

from gpufleet.catalog.gpus import Gpu, MigLayout, catalogue
from gpufleet.cli.console import columns
from gpufleet.model.mig import Instance, arrange, full_layouts, plain_profiles

_GRID_WIDTH = 72


def card_list() -> list[str]:
    rows = [
        [gpu_id, gpu.name, f"{gpu.memory_gb} GB", _most_instances(gpu), str(gpu.mps_limit)]
        for gpu_id, gpu in catalogue().models.items()
    ]
    return columns([["Id", "Name", "Memory", "MIG", "MPS"], *rows], right=(2, 3, 4))


def _most_instances(gpu: Gpu) -> str:
    if gpu.layout:
        return str(max(profile.max_instances for profile in gpu.layout.profiles))
    return "?" if gpu.mig_capable else "-"


def card_facts(gpu: Gpu) -> dict[str, str]:
    drivers = [
        gpu.oldest_driver and f"{gpu.oldest_driver} or newer",
        gpu.newest_driver and f"branch {gpu.newest_driver} or older",
        gpu.kernel_module and f"the {gpu.kernel_module} kernel module only",
    ]
    unverified = [*gpu.unverified_fields, *(gpu.layout.unverified_fields if gpu.layout else ())]
    no_layout = "yes, but its profiles are not in the catalogue" if gpu.mig_capable else "no"
    facts = {
        "Memory": f"{gpu.memory_gb} GB",
        "Capability": gpu.compute_capability,
        "PCI ids": ", ".join(f"10de:{device}" for device in gpu.pci_device_ids),
        "Product": gpu.product,
        "Nodes": gpu.arch,
        "Driver": ", ".join(filter(None, drivers)),
        "MPS": f"up to {gpu.mps_limit} replicas",
        "MIG": f"up to {_most_instances(gpu)} instances" if gpu.layout else no_layout,
        "Note": gpu.note or "",
        "Unverified": ", ".join(unverified),
    }
    return {label: text for label, text in facts.items() if text}


def draw(layout: MigLayout, instances: Iterable[Instance]) -> str:
    """The memory grid from left to right, with dots for what stays unused."""
    unit = _GRID_WIDTH // layout.memory_slices
    line = ""
    for instance in instances:
        box = f"[{instance.profile:^{instance.size * unit - 2}}]"
        line = line.ljust(instance.start * unit, ".") + box
    return line.ljust(layout.memory_slices * unit, ".")


def mig_drawings(layout: MigLayout) -> list[str]:
    plain = plain_profiles(layout)
    places = [
        draw(layout, [Instance(p.name, *map(int, place.split(":"))) for place in p.placements])
        for p in layout.profiles
        if p.name in plain
    ]
    variants = [f"{p.name} ({p.max_instances})" for p in layout.profiles if p.name not in plain]
    layouts = [draw(layout, arrange(layout, counts) or ()) for counts in full_layouts(layout)]
    return [
        "Where each profile can lie on the memory grid:",
        *(f"  {line}" for line in places),
        "",
        "Variants, with the most on one GPU. Only one instance in all can have +me:",
        *(f"  {', '.join(variants[at : at + 3])}" for at in range(0, len(variants), 3)),
        "",
        f"The {len(layouts)} full layouts. Any part of one fits too:",
        *(f"  {line}" for line in layouts),
    ]
