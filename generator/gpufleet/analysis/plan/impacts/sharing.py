"""What the device plugin and the MPS daemon do: NVIDIA/k8s-device-plugin cmd/config-manager."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from gpufleet.analysis.plan import pace
from gpufleet.analysis.plan.comparison import Comparison, change
from gpufleet.analysis.plan.fields import edits, in_words, variables, without_defaults
from gpufleet.analysis.plan.impacts import mig
from gpufleet.analysis.plan.model import Change
from gpufleet.analysis.plan.nodes import Group, View
from gpufleet.analysis.plan.state import State
from gpufleet.kube.objects import dig, dig_map, dig_maps
from gpufleet.model.pools import GPU_RESOURCE, PLUGIN_LABEL

MPS_RESTARTS = "The pods that use MPS on these nodes lose their GPU, and must start again."
PLUGIN_RESTARTS = "The device plugin restarts. Running pods keep their GPUs."
_MODES = {"mps": "MPS", "timeSlicing": "time-slicing"}


@dataclass(frozen=True)
class Sharing:
    """A device plugin config, whatever its spelling."""

    strategy: str = "none"
    mode: str | None = None
    replicas: dict[str, int] = field(default_factory=dict)
    renames: bool = False
    rest: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        shares = ", ".join(
            f"{n}" if name == GPU_RESOURCE else f"{n} of {name.partition('/')[2]}"
            for name, n in self.replicas.items()
        )
        suffix = " as .shared" if self.renames else ""
        return f"{self.mode} x {shares}{suffix}" if self.mode else "no sharing"


def map_name(state: State) -> Any:
    return dig(state.gpu_spec, "devicePlugin", "config", "name") or None


def sharing(state: State, view: View) -> Sharing | str:
    """A text names a config whose content is not known."""
    plugin, name = dig_map(state.gpu_spec, "devicePlugin"), map_name(state)
    key = view.labels.get(PLUGIN_LABEL) or dig(plugin, "config", "default")
    config = state.config(name, key) if name and key else {}
    if not isinstance(config, dict):
        return f"config {key}"
    flags = dict(dig_map(config, "flags"))
    in_file = flags.pop("migStrategy", None)
    # The environment beats the file, and the policy's `mig.strategy` becomes environment.
    strategy = variables(plugin).get("MIG_STRATEGY") or dig(state.gpu_spec, "mig", "strategy")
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
            yield change(summary, "restart", [group], MPS_RESTARTS, pace=pace.of_operands(c))


def _uses_mps(state: State, view: View) -> bool:
    config = sharing(state, view)
    return isinstance(config, Sharing) and config.mode == "MPS"


def changes(c: Comparison) -> Iterator[Change]:
    names = [map_name(state) for state in (c.before, c.after)]
    c.claim([c.before.gpu_map(names[0]), c.after.gpu_map(names[1])])
    found = [each for group in c.gpu_groups for each in _group_changes(c, group)]
    yield from found
    if names[0] != names[1] and c.before.gpu_policy and c.after.gpu_policy:
        yield from mps_restarts(c, "the device plugin's ConfigMap is a new one")
        how = pace.of_operands(c)
        if found:
            summary = "the device plugin and GFD restart, since their ConfigMap is a new one"
            reason = "Pods of other pools keep their GPUs."
            yield Change(summary, "restart", (), ("every GPU node",), reason, pace=how)
        else:
            summary = "the device plugin gets a new ConfigMap, with the same sharing"
            objects = [c.after.gpu_map(names[1])]
            yield change(summary, "restart", c.gpu_groups, PLUGIN_RESTARTS, objects, how)


def _group_changes(c: Comparison, group: Group) -> Iterator[Change]:
    old, new = sharing(c.before, group.before), sharing(c.after, group.after)
    objects = [c.after.gpu_map(map_name(c.after))]
    if isinstance(new, str):
        if new != old or map_name(c.before) != map_name(c.after):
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
        how = pace.of_config(c, group, PLUGIN_LABEL)
        if c.before.gpu_spec == c.after.gpu_spec and group.before.labels == group.after.labels:
            reason += " The ConfigMap keeps its name, so this waits for the pods' next restart."
            how = "manual"
        yield change(f"{group.title}: {in_words(words)}", "restart", [group], reason, objects, how)


def _differences(old: Sharing, new: Sharing) -> list[str]:
    words = []
    if (old.mode, old.replicas, old.renames) != (new.mode, new.replicas, new.renames):
        words.append(f"{old} to {new}")
    if old.strategy != new.strategy:
        words.append(f"MIG strategy {old.strategy} to {new.strategy}")
    if old.mode == new.mode:
        words += [f"device plugin {edit}" for edit in edits(old.rest, new.rest)]
    return words
