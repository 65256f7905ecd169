"""Which instances lie on which GPU. A node tells only how many it has in all."""

from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from gpufleet.catalog.gpus import Gpu, MigLayout, MigProfile
from gpufleet.extension.importing.nodes import Machine
from gpufleet.extension.importing.values import Data, flag, number, texts
from gpufleet.features.gpu.importing.configs import GpuConfigs
from gpufleet.findings import listing
from gpufleet.kube.objects import dig_map, text
from gpufleet.model.cluster import WHOLE
from gpufleet.model.mig import arrange
from gpufleet.model.pools import MIG_LABEL
from gpufleet.spec import limits
from gpufleet.spec.ranges import fold

Layouts = list[dict[str, int]]


class NodeLayout(NamedTuple):
    # One entry for each GPU, empty for a whole one.
    gpus: Layouts
    # What had to be assumed, if anything.
    doubt: str = ""


def layout_of(machine: Machine, configs: GpuConfigs) -> NodeLayout:
    gpus = machine.gpus
    possible = _profiles(machine, configs) if machine.is_real else []
    if not possible:
        return _layout(machine, configs)
    total = sum(gpus.instances.values())
    # Sites tend to fill their GPUs.
    likeliest = max(possible, key=lambda p: (total % p.max_instances == 0, p.max_instances)).name
    layout = _layout(replace(machine, gpus=gpus.with_profile(likeliest)), configs)
    if len(possible) == 1:
        return layout
    doubt = (
        f"Its labels fit the profiles {listing(p.name for p in possible)}. {likeliest} is assumed, "
        "and the number of GPUs follows from it. Compare with `nvidia-smi -L`, or import again "
        "with the MIG manager's ConfigMap: another layout would be cut anew."
    )
    return NodeLayout(layout.gpus, doubt)


def _profiles(machine: Machine, configs: GpuConfigs) -> list[MigProfile]:
    """What instances that tell only their size can be. The node's MIG config may settle it."""
    gpu, label = machine.card[1], machine.labels.get(MIG_LABEL, "")
    possible = machine.gpus.possible_profiles(gpu)
    if entries := configs.mig.get(label):
        configured = configured_layouts(entries, gpu, 1)[0]
        return [p for p in possible if p.name in configured] or possible
    return [p for p in possible if label == f"all-{p.name}".replace("+", ".")] or possible


def _layout(machine: Machine, configs: GpuConfigs) -> NodeLayout:
    gpus, gpu = machine.gpus, machine.card[1]
    label = machine.labels.get(MIG_LABEL, "")
    entries = configs.mig.get(label, [])
    known = min(gpus.count or 0, limits.GPUS_PER_NODE + 1)
    if gpus.invalid_mig:
        doubt = "Its GPUs break the rules of MIG strategy single, so it hides how many they are."
        return NodeLayout(configured_layouts(entries, gpu, known or 1), doubt)
    if not gpus.instances:
        total = known or min(gpus.devices.get(WHOLE, 1), limits.GPUS_PER_NODE + 1)
        doubt = f"Its MIG config is {label}, but it offers no instance. Its GPUs count as whole."
        wanted = any(configured_layouts(entries, gpu, total)) or label.endswith(("gb", "balanced"))
        return NodeLayout([{}] * total, doubt if wanted else "")
    for total in [known] if known else range(1, limits.GPUS_PER_NODE + 1):
        layouts = configured_layouts(entries, gpu, total)
        if _sum(layouts) == gpus.instances:
            return NodeLayout(layouts)
    whole = min(gpus.devices.get(WHOLE, 0), limits.GPUS_PER_NODE)
    layouts = _spread(gpus.instances, max(known - whole, 0), gpu.layout) + [{}] * whole
    # NVIDIA/mig-parted's built-in configs cut every GPU alike, and fill it.
    is_built_in = label.startswith("all-") and not entries
    if (is_built_in and layouts.count(layouts[0]) == len(layouts)) or known == 1:
        return NodeLayout(layouts)
    doubt = (
        "No MIG config in the input gives its instances, so their place on each GPU is assumed. "
        "Compare with `nvidia-smi -L`: another layout would be cut anew."
    )
    return NodeLayout(layouts, doubt)


def configured_layouts(entries: list[Data], gpu: Gpu, total: int) -> Layouts:
    """What a mig-parted config makes of each of `total` GPUs."""
    layouts: Layouts = [{} for _ in range(total)]
    for entry in entries:
        ids = device_filter(entry)
        if not ids or not ids.isdisjoint(gpu.pci_device_ids):
            wanted = dig_map(entry, "mig-devices") if flag(entry, "mig-enabled") else {}
            layout = {name: number(n) for name, n in sorted(wanted.items()) if number(n)}
            for index in range(total):
                if text(entry, "devices") == "all" or str(index) in texts(entry, "devices"):
                    layouts[index] = layout
    return layouts


def device_filter(entry: Data) -> set[str]:
    """The PCI device ids in `0x20B210DE`. Empty means every card."""
    written = entry.get("device-filter")
    items = written if isinstance(written, list) else [written] if written else []
    ids = [f"0x{item:08x}" if isinstance(item, int) else text(item).lower() for item in items]
    return {each[2:6] for each in ids}


def _sum(layouts: Layouts) -> dict[str, int]:
    return dict(sum(map(Counter, layouts), Counter()))


def _spread(instances: dict[str, int], total: int, grid: MigLayout | None) -> Layouts:
    """Alike on `total` GPUs, or with 0 on as few as will do. Failing that, packed first fit."""
    for gpus in [total] if total else range(1, limits.GPUS_PER_NODE + 1):
        each = {name: n // gpus for name, n in instances.items()}
        if _sum([each] * gpus) == instances and (grid is None or arrange(grid, each)):
            return [each] * gpus
    cards: list[Counter[str]] = [Counter() for _ in range(total or 1)]
    most = limits.GPUS_PER_NODE * 7
    for name in sorted(instances, reverse=True):
        for _ in range(min(instances[name], most)):
            fitting = (c for c in cards if grid and arrange(grid, c + Counter([name])))
            next(fitting, cards[-1])[name] += 1
    # Every one of these GPUs is in MIG mode, so none may stay empty.
    for card in cards:
        donor = max(cards, key=Counter.total)
        if not card and donor.total() > 1:
            name = min(+donor)
            donor[name] -= 1
            card[name] += 1
    return [dict(sorted((+card).items())) for card in cards]


def mig_groups(layouts: Layouts) -> list[Data]:
    """The pool's `mig` key."""
    alike: dict[tuple[tuple[str, int], ...], list[str]] = {}
    for index, layout in enumerate(layouts):
        alike.setdefault(tuple(layout.items()), []).append(str(index))
    return [
        ({} if len(alike) == 1 else {"devices": ",".join(fold(indexes)).strip("[]")})
        | {"profiles": dict(layout)}
        for layout, indexes in alike.items()
        if layout
    ]
