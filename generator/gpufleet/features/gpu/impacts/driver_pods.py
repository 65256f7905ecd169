"""Which driver the GPU Operator runs on a node, with which settings."""

from typing import Any, NamedTuple

from gpufleet.extension.planning.edits import settings
from gpufleet.extension.planning.nodes import NodeView
from gpufleet.extension.planning.state import State
from gpufleet.features.gpu.impacts.defaults import CLUSTER_POLICY, NVIDIA_DRIVER
from gpufleet.features.gpu.impacts.policy import gpu_map, gpu_policy, gpu_spec
from gpufleet.kube.objects import Object, dig, dig_map, present
from gpufleet.kube.selectors import SURELY, by_labels

IN_DAEMONSETS = ("tolerations", "priorityClassName", "labels", "annotations", "podSecurityContext")


class Driver(NamedTuple):
    owner: Object
    settings: dict[str, Any]
    upgrade: dict[str, Any]
    # False where the selector rests on labels that are not known.
    is_certain: bool = True

    @property
    def has_own_object(self) -> bool:
        return bool(self.owner["kind"] == "NVIDIADriver")


def uses_own_objects(state: State) -> bool:
    return bool(dig(gpu_spec(state), "driver", "useNvidiaDriverCRD"))


def is_default(obj: Object) -> bool:
    return bool(dig(obj, "spec", "default"))


def driver(state: State, view: NodeView, *, only_certain: bool = False) -> Driver | None:
    """With `only_certain`, nodes are taken to lack the labels that are not known."""
    policy = settings(gpu_spec(state), CLUSTER_POLICY)
    own = dict(dig_map(policy, "driver"))
    owner, is_certain = gpu_policy(state), True
    if owner is None or own.get("enabled") is False:
        return None
    if uses_own_objects(state):
        # The default object takes the nodes that no other selects.
        for owner in sorted(state.of("NVIDIADriver"), key=is_default):
            found = view.match(by_labels(dig(owner, "spec", "nodeSelector")))
            if found == SURELY or (found and not only_certain):
                own, is_certain = settings(dig_map(owner, "spec"), NVIDIA_DRIVER), found == SURELY
                break
        else:
            return None
    else:
        own |= {key: dig(policy, "daemonsets", key) for key in IN_DAEMONSETS}
        own |= {key: policy.get(key) for key in ("gds", "gdrcopy")}
        own["use_ocp_driver_toolkit"] = dig(policy, "operator", "use_ocp_driver_toolkit")
    for extra in ("gds", "gdrcopy", "rdma"):
        if not dig(own, extra, "enabled"):
            own.pop(extra, None)
    own["hostPaths"] = {k: v for k, v in dig_map(policy, "hostPaths").items() if "kubelet" not in k}
    own["parameters"] = dig(gpu_map(state, dig(own, "kernelModuleConfig", "name")), "data")
    upgrade = dict(dig_map(own.pop("upgradePolicy", None)))
    upgrade.setdefault("autoUpgrade", owner["kind"] == "NVIDIADriver")
    return Driver(owner, present(own), upgrade, is_certain)
