"""What the device plugin and the MPS daemon do: NVIDIA/k8s-device-plugin cmd/config-manager."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from gpufleet.extension.planning.changes import Change
from gpufleet.extension.planning.comparison import Comparison, change
from gpufleet.extension.planning.edits import edits, in_words, variables, without_defaults
from gpufleet.extension.planning.nodes import NodeGroup, NodeView
from gpufleet.extension.planning.state import State
from gpufleet.features.gpu.impacts import mig, policy
from gpufleet.features.gpu.impacts.policy import gpu_policy, gpu_spec
from gpufleet.kube.objects import dig, dig_map, dig_maps
from gpufleet.model import pools
from gpufleet.model.cluster import WHOLE
from gpufleet.model.pools import GPU_RESOURCE, MIG_LABEL, PLUGIN_LABEL

MPS_RESTARTS = "The pods that use MPS on these nodes lose their GPU, and must start again."
PLUGIN_RESTARTS = "The device plugin restarts. Running pods keep their GPUs."
_PLUGIN = "devicePlugin"
_MODES = {"mps": "MPS", "timeSlicing": "time-slicing"}


class Sharing(Struct, frozen=True):
    """A device plugin config, whatever its spelling."""

    strategy: str = "none"
    mode: str | None = None
    replicas: dict[str, int] = {}
    renames: bool = False
    rest: dict[str, Any] = {}

    def __str__(self) -> str:
        shares = ", ".join(
            f"{n}" if name == GPU_RESOURCE else f"{n} of {name.partition('/')[2]}"
            for name, n in self.replicas.items()
        )
        suffix = " as .shared" if self.renames else ""
        return f"{self.mode} x {shares}{suffix}" if self.mode else "no sharing"


def sharing(state: State, view: NodeView) -> Sharing | str:
    """A text names a config whose content is not known."""
    plugin, name = dig_map(gpu_spec(state), _PLUGIN), policy.map_name(state, _PLUGIN)
    key = view.labels.get(PLUGIN_LABEL) or dig(plugin, "config", "default")
    config = policy.config_file(state, _PLUGIN, key) if name and key else {}
    if not isinstance(config, dict):
        return f"config {key}"
    flags = dict(dig_map(config, "flags"))
    in_file = flags.pop("migStrategy", None)
    # The environment beats the file, and the policy's `mig.strategy` becomes environment.
    strategy = variables(plugin).get("MIG_STRATEGY") or dig(gpu_spec(state), "mig", "strategy")
    mode = next((mode for mode in _MODES if dig_maps(config, "sharing", mode, "resources")), "")
    shares = dict(dig_map(config, "sharing", mode))
    replicas = {
        _resource(r.get("name")): r.get("replicas", 1) for r in dig_maps(shares, "resources")
    }
    if not all(isinstance(n, int) for n in replicas.values()):
        return f"config {key}"
    shares.pop("resources", None)
    renames = bool(shares.pop("renameByDefault", False))
    others = {k: v for k, v in config.items() if k not in ("version", "flags", "sharing")}
    defaults = {"failRequestsGreaterThanOne": mode == "mps", "flags": {"failOnInitError": True}}
    rest = without_defaults({**others, **shares, "flags": flags}, defaults) or {}
    return Sharing(str(strategy or in_file or "none"), _MODES.get(mode), replicas, renames, rest)


def _resource(name: object) -> str:
    return str(name) if "/" in str(name) else f"nvidia.com/{name}"


def mps_restarts(c: Comparison, cause: str) -> Iterator[Change]:
    """For whatever rolls the MPS daemon's DaemonSet, of which there is one for all pools."""
    for group in c.gpu_groups:
        if _uses_mps(c.before, group.before) and _uses_mps(c.after, group.after):
            summary = f"{group.title}: the MPS daemon restarts, since {cause}"
            yield change(summary, "restart", [group], MPS_RESTARTS, pace=policy.operand_pace(c))


def _uses_mps(state: State, view: NodeView) -> bool:
    config = sharing(state, view)
    return isinstance(config, Sharing) and config.mode == "MPS"


def changes(c: Comparison) -> Iterator[Change]:
    c.claim(policy.config_map(state, _PLUGIN) for state in (c.before, c.after))
    yield from (each for group in c.groups for each in _stale_labels(c, group))
    found = [each for group in c.gpu_groups for each in _group_changes(c, group)]
    yield from found
    if policy.has_other_map(c, _PLUGIN) and gpu_policy(c.before) and gpu_policy(c.after):
        yield from mps_restarts(c, "the device plugin's ConfigMap is a new one")
        how = policy.operand_pace(c)
        if found:
            summary = "the device plugin and GFD restart, since their ConfigMap is a new one"
            reason = "Pods of other pools keep their GPUs."
            yield Change(summary, "restart", (), ("every GPU node",), reason, pace=how)
        else:
            summary = "the device plugin gets a new ConfigMap, with the same sharing"
            objects = [policy.config_map(c.after, _PLUGIN)]
            yield change(summary, "restart", c.gpu_groups, PLUGIN_RESTARTS, objects, how)


def _group_changes(c: Comparison, group: NodeGroup) -> Iterator[Change]:
    old, new = sharing(c.before, group.before), sharing(c.after, group.after)
    objects = [policy.config_map(c.after, _PLUGIN)]
    if isinstance(new, str):
        if new != old or policy.has_other_map(c, _PLUGIN):
            summary = f"{group.title}: the nodes' label names the missing device plugin {new}"
            reason = "The device plugin does not start without it, and the nodes offer no GPUs."
            yield change(summary, "unknown", [group], reason, objects)
        return
    if isinstance(old, str):
        words, is_mps = [f"device plugin {old} to {new}"], new.mode == "MPS"
    else:
        # A strategy says how MIG instances are named, so it needs some on both sides to show.
        if not all(isinstance(x, str) or mig.instances(x) for x in mig.layouts(c, group)):
            old = replace(old, strategy=new.strategy)
        words, is_mps = _differences(old, new), "MPS" in (old.mode, new.mode)
    if words:
        reason = MPS_RESTARTS if is_mps else PLUGIN_RESTARTS
        how = policy.config_pace(c, group, PLUGIN_LABEL)
        if gpu_spec(c.before) == gpu_spec(c.after) and group.before.labels == group.after.labels:
            reason += " The ConfigMap keeps its name, so this waits for the pods' next restart."
            how = "manual"
        yield change(f"{group.title}: {in_words(words)}", "restart", [group], reason, objects, how)


def _stale_labels(c: Comparison, group: NodeGroup) -> Iterator[Change]:
    """The other classifiers take it that whoever labels these nodes follows the spec."""
    was = {key: group.by_hand[key] for key in (MIG_LABEL, PLUGIN_LABEL) if key in group.by_hand}
    found = list(edits(was, {key: group.after.labels.get(key) for key in was}))
    if not found or c.is_live:
        return
    summary = f"{group.title}: relabel the nodes by hand, {in_words(found)}"
    if isinstance(sharing(c.after, group.before), str):
        reason = "Their label names a config that goes: until it changes, they offer no GPUs."
        yield change(summary, "unknown", [group], reason)
    elif not (group.pool and group.pool.node_class):
        yield change(summary, "none", [group], "No rule labels them, so a sync does not.")


def advertised(
    c: Comparison, group: NodeGroup, side: int, resources: dict[str, int]
) -> dict[str, int]:
    state, view = c.sides(group)[side]
    layout, config = mig.layouts(c, group)[side], sharing(state, view)
    pool = view.pool or group.pool
    if not (pool and gpu_policy(state)) or isinstance(layout, str) or isinstance(config, str):
        return resources
    layout = layout[: pool.spec.gpus_per_node]
    devices = {WHOLE: layout.count(None), **mig.instances(layout)}
    gpus = pools.advertised_gpus(devices, config.strategy, config.replicas, rename=config.renames)
    return gpus | {key: n for key, n in resources.items() if not pools.is_gpu_resource(key)}


def _differences(old: Sharing, new: Sharing) -> list[str]:
    words = []
    if (old.mode, old.replicas, old.renames) != (new.mode, new.replicas, new.renames):
        words.append(f"{old} to {new}")
    if old.strategy != new.strategy:
        words.append(f"MIG strategy {old.strategy} to {new.strategy}")
    if old.mode == new.mode:
        words += [f"device plugin {edit}" for edit in edits(old.rest, new.rest)]
    return words
