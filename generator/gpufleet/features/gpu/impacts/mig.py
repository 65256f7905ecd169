"""What the MIG manager does: NVIDIA/mig-parted pkg/mig/reconfigure/reconfigure.go.

It compares the GPUs with the config that a node's label names. So neither the map's name nor the
key matters, and a node whose layout stays the same is left alone.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from gpufleet.extension.planning.changes import Change
from gpufleet.extension.planning.comparison import Comparison, change
from gpufleet.extension.planning.edits import folded, variables
from gpufleet.extension.planning.nodes import NodeGroup, NodeView
from gpufleet.extension.planning.state import State
from gpufleet.features.gpu.impacts import policy
from gpufleet.features.gpu.impacts.policy import gpu_policy, gpu_spec
from gpufleet.kube.objects import dig, dig_map, dig_maps
from gpufleet.model.pools import MIG_DISABLED, MIG_LABEL

# The instances of each GPU, or None for a GPU without MIG.
Layout = list[dict[str, int] | None]
_MANAGER = "migManager"
_BUILT_IN_MAP = "default-mig-parted-config"
# For nodes of no pool, whose GPUs nobody has counted.
_USUAL_GPUS = 8
_EMPTY_FIRST = (
    "Empty these nodes first: the MIG manager evicts nothing, and fails on a GPU in use. "
    "Other nodes keep their layout."
)
_REBOOTS = "MIG is turned on or off, and the MIG manager may reboot for that (migReboot)."


def changes(c: Comparison) -> Iterator[Change]:
    c.claim(policy.config_map(state, _MANAGER) for state in (c.before, c.after))
    capable = [g for g in c.gpu_groups if g.pool is None or g.pool.gpu.mig_capable]
    for group in capable:
        yield from _group_changes(c, group)
    if capable and gpu_policy(c.before) and policy.has_other_map(c, _MANAGER):
        summary = "the MIG manager restarts, since its ConfigMap is another one"
        reason = "It leaves a layout that is in place alone, and the pods that use it."
        nodes = ("every node whose GPUs support MIG",)
        yield Change(summary, "restart", (), nodes, reason, pace=policy.operand_pace(c))


def layouts(c: Comparison, group: NodeGroup) -> tuple[Layout | str, Layout | str]:
    """Before and after. A text names a config whose content is not known."""
    pools = [view.pool for view in group.views if view.pool]
    whole: Layout = [None] * max((p.spec.gpus_per_node for p in pools), default=_USUAL_GPUS)
    old = _wanted(c.before, group.before, group, whole)
    # Another tool may have cut the GPUs, whatever the node's label asks for.
    if old is None or (old == whole and group.instances):
        old = "the present instances" if group.instances else whole
    new = _wanted(c.after, group.after, group, whole if isinstance(old, str) else old)
    if isinstance(old, str) and isinstance(new, list) and group.instances == instances(new):
        old = new
    return old, old if new is None else new


def instances(layout: Layout) -> dict[str, int]:
    return dict(sum((Counter(gpu) for gpu in layout if gpu), Counter[str]()))


def _key(state: State, view: NodeView) -> str | None:
    """The config that the node is told to have."""
    manager = dig_map(gpu_spec(state), _MANAGER)
    if manager.get("enabled") is False:
        return None
    default = dig_map(manager, "config").get("default", MIG_DISABLED) if gpu_policy(state) else None
    return view.labels.get(MIG_LABEL) or default or None


def _wanted(state: State, view: NodeView, group: NodeGroup, present: Layout) -> Layout | str | None:
    """None where nothing is asked for, and the GPUs stay as they are."""
    key, name = _key(state, view), policy.map_name(state, _MANAGER)
    if key is None or (gpu_policy(state) is None and key == MIG_DISABLED):
        return None
    entries = dig_maps(policy.config_file(state, _MANAGER, "config.yaml"), "mig-configs", key)
    if not entries and (name in (None, _BUILT_IN_MAP) or policy.gpu_map(state, name) is None):
        entries = _built_in(key, group)
    counts = [n for entry in entries for n in dig_map(entry, "mig-devices").values()]
    if not entries or not all(isinstance(n, int) for n in counts):
        return f"config {key}"
    layout = list(present)
    for entry in filter(lambda entry: _is_for_card(entry, group), entries):
        devices = entry.get("devices")
        wanted = {name: n for name, n in sorted(dig_map(entry, "mig-devices").items()) if n}
        for index in range(len(layout)):
            if devices == "all" or (isinstance(devices, list) and index in devices):
                layout[index] = wanted if entry.get("mig-enabled") else None
    return layout


def _built_in(key: str, group: NodeGroup) -> list[dict[str, Any]]:
    if key == MIG_DISABLED:
        return [{"devices": "all"}]
    grid = group.pool.gpu.layout if group.pool else None
    profile = grid and grid.profile(key.removeprefix("all-").replace(".me", "+me"))
    if not profile:
        return []
    devices = {profile.name: profile.max_instances}
    return [{"devices": "all", "mig-enabled": True, "mig-devices": devices}]


def _is_for_card(entry: dict[str, Any], group: NodeGroup) -> bool:
    wanted = str(entry.get("device-filter") or "").lower()
    if not wanted or group.pool is None:
        return True
    return any(f"0x{device}10de" in wanted for device in group.pool.gpu.pci_device_ids)


def _group_changes(c: Comparison, group: NodeGroup) -> Iterator[Change]:
    old, new = layouts(c, group)
    objects = [policy.config_map(c.after, _MANAGER)]
    if isinstance(new, str):
        if new != old or policy.has_other_map(c, _MANAGER):
            summary = f"{group.title}: the nodes' label names MIG {new}, whose content is not known"
            reason = "The MIG manager fails on a name that its ConfigMap lacks."
            yield change(summary, "unknown", [group], reason, objects)
    elif old != new:
        is_switched = isinstance(old, str) or [g is None for g in old] != [g is None for g in new]
        reboots = variables(dig(gpu_spec(c.after), _MANAGER)).get("WITH_REBOOT") == "true"
        summary = f"{group.title}: MIG {_in_words(old, new)}"
        how = policy.config_pace(c, group, MIG_LABEL)
        if is_switched and reboots:
            yield change(summary, "reboot", [group], f"{_REBOOTS} {_EMPTY_FIRST}", objects, how)
        else:
            yield change(summary, "drain", [group], _EMPTY_FIRST, objects, how)
    elif instances(new) and _key(c.before, group.before) and not _key(c.after, group.after):
        where = folded(group.names) or group.words
        c.stays_behind.append(f"The MIG instances on {where}: label them {MIG_DISABLED} to undo.")


def _in_words(old: Layout | str, new: Layout) -> str:
    steps: dict[tuple[str, str], list[str]] = {}
    for index, gpu in enumerate(new):
        step = (old if isinstance(old, str) else _gpu(old[index]), _gpu(gpu))
        if step[0] != step[1]:
            steps.setdefault(step, []).append(str(index))
    return "; ".join(
        f"{was} to {now} on "
        + ("every GPU" if len(gpus) == len(new) else f"GPU {folded(gpus).strip('[]')}")
        for (was, now), gpus in steps.items()
    )


def _gpu(profiles: dict[str, int] | None) -> str:
    if profiles is None:
        return "off"
    return " + ".join(f"{n} x {name}" for name, n in profiles.items()) or "no instances"
