"""A node's GPUs against its pool's: their number, the MIG layout, and what is offered."""

from gpufleet.dumps.gpus import NodeGpus
from gpufleet.dumps.nodes import LiveNode
from gpufleet.extension.drifting import Difference, amounts
from gpufleet.features.gpu.drift.driver import read_log, switched_off
from gpufleet.findings import count
from gpufleet.model.cluster import WHOLE, Cluster, Pool
from gpufleet.model.pools import GPU_RESOURCE, MIG_LABEL, MIG_STATE_LABEL, is_gpu_resource

_SHARING_LABEL = f"{GPU_RESOURCE}.sharing-strategy"
# The MIG manager acts only when it starts or its label changes (NVIDIA/mig-parted
# cmd/nvidia-mig-manager/main.go), and the device plugin does not watch its ConfigMap.
_RETRY_MIG = "delete the node's nvidia-mig-manager pod, which then tries again"


def name_instances(pool: Pool, gpus: NodeGpus) -> NodeGpus:
    """Instances that tell only their size pass for the pool's profile, if they can be that."""
    if not (size := gpus.unnamed_size):
        return gpus
    wanted, found = _instances(pool), gpus.instances[size]
    for profile in gpus.possible_profiles(pool.gpu):
        if profile.name in wanted and found <= profile.max_instances * pool.spec.gpus_per_node:
            return gpus.with_profile(profile.name)
    return gpus.with_profile(f"{size} (variant unknown)")


def wrong_count(pool: Pool, gpus: NodeGpus) -> Difference | None:
    found, wanted = _physical_count(pool, gpus), pool.spec.gpus_per_node
    if found is None or found == wanted:
        return None
    message = f"has {count(found, 'GPU')}, not {wanted}"
    if found > wanted:
        cause = "It is a larger machine than the pool describes."
        fix = "Correct `gpusPerNode`, or give the node a pool of its own."
        return Difference("extra-gpus", message, cause, fix)
    cause = "A card fell off the bus or was taken out, or `gpusPerNode` is too high."
    fix = "Run `nvidia-smi -L` on the node, and look for Xid errors in `dmesg`."
    return Difference("lost-gpus", message, cause, fix)


def _physical_count(pool: Pool, gpus: NodeGpus) -> int | None:
    if gpus.strategy != "single":
        # Without the label, the count is a guess from resources that sharing may have multiplied.
        return gpus.count if gpus.product else None
    # The labels count instances. Too many of them are more likely a layout than more cards.
    each = pool.layouts[0]
    if not gpus.instances or gpus.instances.keys() != each.keys():
        return None
    cards, rest = divmod(sum(gpus.instances.values()), sum(each.values()))
    return None if rest or cards > pool.spec.gpus_per_node else cards


def mig_state(cluster: Cluster, pool: Pool, node: LiveNode) -> Difference | None:
    state, config = node.labels.get(MIG_STATE_LABEL), node.labels.get(MIG_LABEL)
    if not (pool.gpu.mig_capable and config) or state == "success":
        return None
    message = f"has not applied the MIG config {config} ({MIG_STATE_LABEL}={state})"
    log = read_log(cluster, "nvidia-mig-manager")
    if state == "failed":
        cause = "A pod or process still held a GPU, or the manager's ConfigMap lacks this config"
        cause += "." if pool.spec.mig_reboot else ", or the node is a VM that needs `migReboot`."
        return Difference("mig-failed", message, cause, f"{log} Mend that, then {_RETRY_MIG}.")
    if state:
        cause = "The MIG manager is changing the layout, and offers no GPU meanwhile."
        return Difference("mig-pending", message, cause, f"Wait. If it stays so: {log}")
    # Pods that ask a MIG pool for nvidia.com/gpu select on the state.
    is_needed = pool.has_mig and any(o.resource.startswith(GPU_RESOURCE) for o in pool.offers)
    if is_needed and cluster.configures("gpu"):
        cause = "The MIG manager has not run on it."
        return Difference("mig-pending", f"lacks {MIG_STATE_LABEL}=success", cause, log)
    return None


def wrong_offer(cluster: Cluster, pool: Pool, node: LiveNode, gpus: NodeGpus) -> Difference | None:
    """For a node whose cards, labels and MIG state give no reason to offer anything else."""
    wanted = {name: n for name, n in pool.advertised.items() if is_gpu_resource(name)}
    if gpus.resources == wanted:
        return _wrong_mode(pool, node, gpus)
    message = f"offers {amounts(gpus.resources)}, not {amounts(wanted)}"
    plugin_log = read_log(cluster, "nvidia-device-plugin")
    if gpus.invalid_mig:
        cause = "Its GPUs are not all cut into one profile, as the `single` strategy demands."
        fix = f"Sync the `gpu-policy` component, then {_RETRY_MIG}."
        sign = "MIG-INVALID" if gpus.product else f"{GPU_RESOURCE}.count=0"
        return Difference("wrong-mig", f"offers no GPU, and is labelled {sign}", cause, fix)
    if not gpus.resources:
        stopped = "Its device plugin does not run, or finds no healthy GPU.", plugin_log
        cause, fix = switched_off(cluster, pool, node) or stopped
        return Difference("lost-gpus", f"offers no GPU, not {amounts(wanted)}", cause, fix)
    if {name: n for name, n in node.capacity.items() if is_gpu_resource(name)} == wanted:
        cause = "The device plugin has marked a GPU unhealthy, as it does after an Xid error."
        fix = "Look for Xid errors in `dmesg`. Reset the GPU, then restart the device plugin."
        return Difference("lost-gpus", message, cause, fix)
    if gpus.instances != (instances := _instances(pool)):
        return _wrong_layout(gpus, instances)
    replicas = {offer.key: offer.replicas for offer in pool.offers if offer.sharing}
    is_short = all(n <= wanted.get(name, 0) for name, n in gpus.resources.items())
    if is_short and gpus.replicas == replicas:
        cause = "The device plugin finds fewer GPUs than the labels tell of: one may have failed."
        return Difference("lost-gpus", message, cause, f"Run `nvidia-smi -L` on it. {plugin_log}")
    return _stale_config(message)


def _instances(pool: Pool) -> dict[str, int]:
    return {offer.key: offer.devices for offer in pool.offers if offer.key != WHOLE}


def _wrong_layout(gpus: NodeGpus, wanted: dict[str, int]) -> Difference:
    has = f"the MIG instances {amounts(gpus.instances)}" if gpus.instances else "no MIG instances"
    expected = "whole GPUs" if gpus.instances and not wanted else amounts(wanted)
    cause = "The MIG config is from another commit, or someone cut the GPUs by hand."
    fix = f"Sync the `gpu-policy` component. Then stop its GPU pods and {_RETRY_MIG}."
    return Difference("wrong-mig", f"has {has}, not {expected}", cause, fix)


def _wrong_mode(pool: Pool, node: LiveNode, gpus: NodeGpus) -> Difference | None:
    """The same amount of the same resource can be another profile, or be shared another way."""
    if gpus.is_labelled and gpus.instances.keys() != _instances(pool).keys():
        return _wrong_layout(gpus, _instances(pool))
    mode = pool.spec.sharing and pool.spec.sharing.mode
    if mode and gpus.sharing and gpus.sharing != mode and _SHARING_LABEL in node.labels:
        return _stale_config(f"shares its GPUs by {gpus.sharing}, not by {mode}")
    return None


def _stale_config(message: str) -> Difference:
    cause = "Its device plugin runs another sharing or MIG strategy than the pool's config."
    fix = (
        "Sync the `gpu-policy` component, and restart the node's device plugin. "
        "A `mig.strategy` in the ClusterPolicy overrides every pool's."
    )
    return Difference("wrong-resources", message, cause, fix)
