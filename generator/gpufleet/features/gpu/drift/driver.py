"""Whether a node's GPU driver is up, and is the one that the spec asks for."""

from gpufleet.dumps.nodes import LiveNode
from gpufleet.extension.drifting import Difference
from gpufleet.model.cluster import Cluster, Pool

# NVIDIA/k8s-operator-libs pkg/upgrade/consts.go. `upgrade-required` only waits for its turn.
UPGRADE_LABEL = "nvidia.com/gpu-driver-upgrade-state"
_SETTLED = ("", "upgrade-done", "upgrade-required")
# NVIDIA/gpu-operator controllers/state_manager.go
_SWITCHES = tuple(f"nvidia.com/gpu.deploy.{x}" for x in ("operands", "driver", "device-plugin"))


def read_log(cluster: Cluster, pod: str) -> str:
    return f"Read the log of the node's {pod} pod in {cluster.operators['gpu'].namespace}."


def draining(node: LiveNode) -> str | None:
    is_settled = node.labels.get(UPGRADE_LABEL, "") in _SETTLED
    return None if is_settled else "The GPU Operator is upgrading its driver."


def upgrade(cluster: Cluster, node: LiveNode) -> Difference | None:
    if not draining(node):
        return None
    state = node.labels[UPGRADE_LABEL]
    if state == "upgrade-failed":
        message = f"failed its driver upgrade ({UPGRADE_LABEL}={state})"
        cause = "A pod could not be evicted, or the new driver did not start."
        fix = f"Mend that, then set the label to upgrade-required. {read_log(cluster, 'driver')}"
    else:
        message = f"is upgrading its driver ({UPGRADE_LABEL}={state})"
        cause = "The operator takes a node out of service while it replaces the driver."
        fix = "Wait. If the state stays, look for GPU pods that do not end."
    return Difference("driver-upgrade", message, cause, fix)


def switched_off(cluster: Cluster, pool: Pool, node: LiveNode) -> tuple[str, str] | None:
    """The cause and fix, if a label keeps the driver or the device plugin off this node."""
    operands, driver, plugin = _SWITCHES
    is_hosts = pool.driver and pool.driver.preinstalled
    for key in (operands, plugin) if is_hosts else (operands, driver, plugin):
        value = node.labels.get(key, "")
        cause = f"The label {key}={value} keeps the operator's pods off it."
        if value == "false":
            return cause, "Set it to true."
        if value.startswith("paused"):
            pod = "nvidia-mig-manager" if "mig" in value else "driver"
            return cause, f"Wait. If it stays so: {read_log(cluster, pod)}"
    return None


def no_driver(cluster: Cluster, pool: Pool, node: LiveNode) -> Difference:
    fix = read_log(cluster, "driver")
    if switch := switched_off(cluster, pool, node):
        cause, fix = switch
    elif "nvidia.com/gpu.present" not in node.labels:
        cause = "The GPU Operator has not taken it up: it does not run, or has no ClusterPolicy."
        fix = "Sync the `gpu-operator` and `gpu-policy` components."
    elif pool.driver and pool.driver.preinstalled:
        cause = "The spec says `driver.preinstalled`, and the host's driver is not loaded."
        fix = "Run `nvidia-smi` on the node."
    elif pool.driver and pool.driver.peermem and node.waits_for_nic_driver:
        cause = "With `driver.peermem` the GPU driver waits for the NIC driver, which is not up."
        fix = "Read the log of the node's mofed pod."
    else:
        cause = "Its driver is still being built, or failed to build or load."
    return Difference("no-driver", "has an NVIDIA card, but no driver has reported it", cause, fix)


def wrong_version(cluster: Cluster, pool: Pool, node: LiveNode) -> Difference | None:
    """Only where the spec names a whole version, and its own policy installs that."""
    driver, live = pool.driver_of(node.name), node.labels.get("nvidia.com/cuda.driver-version.full")
    # Under a canary, the stack's own version matters too: no other node may have the new one.
    if not (driver and (driver.pinned or pool.canary) and live and cluster.configures("gpu")):
        return None
    version = driver.version
    if driver.preinstalled or driver.precompiled or "." not in version or live == version:
        return None
    if not driver.auto_upgrade:
        cause = "With `upgrade.auto: false`, a node keeps its driver until its pod is deleted."
        fix = "Drain the node, then delete its driver pod."
    elif node.labels.get(UPGRADE_LABEL) == "upgrade-required":
        cause = "It waits for its turn to upgrade."
        fix = "Wait, and mend any node whose upgrade failed, since that holds up the rest."
    else:
        cause = "The policy is from another commit, or the host has a driver of its own."
        fix = "Sync the `gpu-policy` component, or set `driver.preinstalled`."
    return Difference("wrong-driver", f"runs driver {live}, not {version}", cause, fix)
