"""The ClusterPolicy that counts, the ConfigMaps that it names, and the pace of its DaemonSets."""

from functools import lru_cache
from typing import Any

from gpufleet.extension.planning.changes import Pace, by_limit
from gpufleet.extension.planning.comparison import Comparison
from gpufleet.extension.planning.edits import embedded
from gpufleet.extension.planning.nodes import NodeGroup
from gpufleet.extension.planning.state import State
from gpufleet.kube.objects import Object, dig, dig_map

# Each group of nodes reads the same few files. Callers do not change the result.
_parsed = lru_cache(maxsize=32)(embedded)


def gpu_policy(state: State) -> Object | None:
    policies = state.of("ClusterPolicy")
    return min(policies, key=lambda p: dig(p, "status", "state") == "ignored", default=None)


def gpu_spec(state: State) -> dict[str, Any]:
    return dig_map(gpu_policy(state), "spec")


def gpu_map(state: State, name: object) -> Object | None:
    return state.named("ConfigMap", name, dig(gpu_policy(state), "status", "namespace"))


def map_name(state: State, operand: str) -> Any:
    return dig(gpu_spec(state), operand, "config", "name") or None


def config_map(state: State, operand: str) -> Object | None:
    return gpu_map(state, map_name(state, operand))


def has_other_map(c: Comparison, operand: str) -> bool:
    return bool(map_name(c.before, operand) != map_name(c.after, operand))


def config_file(state: State, operand: str, key: object) -> Any:
    """One parsed file of the operand's map."""
    text = dig(config_map(state, operand), "data", str(key))
    return _parsed(text) if isinstance(text, str) else text


def operand_pace(c: Comparison) -> Pace:
    """For an edit of the GPU Operator's DaemonSets, other than the driver's."""
    daemonsets = dig_map(gpu_spec(c.after), "daemonsets")
    if daemonsets.get("updateStrategy") == "OnDelete":
        return "manual"
    return by_limit(dig(daemonsets, "rollingUpdate", "maxUnavailable") or 1, c.gpu_nodes)


def config_pace(c: Comparison, group: NodeGroup, label: str) -> Pace:
    """A new ConfigMap rolls a DaemonSet, but each node's pod follows a new label on its own."""
    is_relabelled = group.before.labels.get(label) != group.after.labels.get(label)
    return "at-once" if is_relabelled else operand_pace(c)
