"""Every alert: what it looks for, and what to do about it.

The classes of Xid errors follow NVIDIA's Xid catalog, and the other faults NVIDIA/NVSentinel's
dcgmerrorsmapping.csv.
"""

from typing import Literal, NamedTuple

from gpufleet.features.monitoring.series import EXPECTED, HELD, MAINTENANCE, POOL, POOL_SIZE, Rule
from gpufleet.kube.objects import present

Action = Literal["drain", "investigate", "application"]
_SEVERITIES = {"drain": "critical", "investigate": "warning", "application": "info"}


class Alert(NamedTuple):
    name: str
    action: Action
    expression: str
    # How long it must hold.
    patience: str | None
    summary: str
    advice: str

    def rule(self) -> Rule:
        labels = {"severity": _SEVERITIES[self.action], "action": self.action}
        notes = {"summary": self.summary, "description": self.advice}
        fields = {"alert": self.name, "expr": self.expression, "for": self.patience}
        return present({**fields, "labels": labels, "annotations": notes})


def _in_service(expression: str) -> str:
    return f"({expression}) unless on (node) {MAINTENANCE}"


def _per_gpu(expression: str, *more: str) -> str:
    """Without the pod's labels, which change with each pod and would restart `for`."""
    return _in_service(f"max by ({', '.join(('node', 'gpu', 'UUID', *more))}) ({expression}) > 0")


def _xid(*codes: int) -> str:
    """The count clears after five minutes, which is too soon for a person."""
    counts = f'DCGM_EXP_XID_ERRORS_COUNT{{xid=~"{"|".join(map(str, codes))}"}}'
    return _per_gpu(f"max_over_time({counts}[30m])", "xid")


def _any(*expressions: str) -> str:
    """`or` keeps only the first of two like series, so each must drop its zeros."""
    return " or ".join(f"{each} > 0" for each in expressions)


_NODE = "{{ $labels.node }}"
_GPU = f"GPU {{{{ $labels.gpu }}}} of {_NODE}"
_XID = f"{_GPU} reported Xid {{{{ $labels.xid }}}}"
_DRAIN = "Add the node to its pool's `maintenance`, and drain it."
_DRIFT = "`gpufleet drift` names the likely cause."
_IS_THERE = "group by (node) (kube_node_info or kube_node_status_allocatable)"
_IS_DOWN = 'kube_node_status_condition{condition="Ready",status="true"} == 0'
_IS_UP = f"({_IS_THERE} unless on (node) {_IS_DOWN})"
_REPORTS = "group by (node) (DCGM_FI_DEV_GPU_TEMP)"
_UPGRADES = "gpu_operator_nodes_upgrades"

HARDWARE = (
    Alert(
        "GpuFellOffBus",
        "drain",
        _xid(79),
        None,
        f"{_XID}: it fell off the bus.",
        f"{_DRAIN} Then reboot it.",
    ),
    Alert(
        "GpuNeedsReset",
        "drain",
        _xid(46, 48, 62, 64, 95, 109, 110, 119, 120, 136, 140, 143, 156, 158),
        None,
        f"{_XID}, and may still take pods.",
        f"{_DRAIN} Then reset the GPU, or reboot the node.",
    ),
    Alert(
        "GpuNeedsInspection",
        "drain",
        _xid(54, 74),
        None,
        f"{_XID}: a fault of its power cable (54) or of NVLink (74).",
        f"{_DRAIN} Then have its cables and its board checked.",
    ),
    Alert(
        "GpuMemoryError",
        "drain",
        _per_gpu(
            _any(
                *(f"DCGM_FI_DEV_{n}" for n in ("ECC_DBE_VOL_TOTAL", "ROW_REMAP_PENDING")),
                "DCGM_FI_DEV_RETIRED_PENDING",
                # A count over the card's whole life.
                "increase(DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS[30m])",
            )
        ),
        None,
        f"{_GPU} has a memory error that only a reset clears.",
        f"{_DRAIN} Then reset the GPU, or reboot the node.",
    ),
    Alert(
        "GpuRowRemapFailed",
        "drain",
        _per_gpu("DCGM_FI_DEV_ROW_REMAP_FAILURE"),
        None,
        f"{_GPU} could not replace a bad row of its memory.",
        f"{_DRAIN} Then call the vendor.",
    ),
    Alert(
        "GpuHealthCheckFailed",
        "drain",
        _per_gpu("DCGM_EXP_GPU_HEALTH_STATUS == 20", "health_watch"),
        None,
        f"{_GPU} fails DCGM's health watch {{{{ $labels.health_watch }}}}.",
        f"{_DRAIN} Then run `dcgmi diag -r 3` on it.",
    ),
    Alert(
        "GpuProtectsItself",
        "drain",
        _per_gpu(
            'DCGM_EXP_CLOCK_EVENTS_COUNT{clock_event=~"hw_thermal|hw_power_brake"}', "clock_event"
        ),
        "2m",
        f"{_GPU} slows itself down: {{{{ $labels.clock_event }}}}.",
        f"{_DRAIN} Then check its cooling and its power supply.",
    ),
    Alert(
        "GpuNvlinkErrors",
        "investigate",
        _per_gpu(
            _any(
                *(
                    f"increase(DCGM_FI_DEV_NVLINK_{name}_ERROR_COUNT_TOTAL[10m])"
                    for name in ("RECOVERY", "REPLAY", "CRC_FLIT")
                )
            )
        ),
        "15m",
        f"{_GPU} keeps counting NVLink errors.",
        "Run a burn-in on the node. If that fails, have its board checked.",
    ),
    Alert(
        "GpuPcieReplays",
        "investigate",
        _per_gpu("increase(DCGM_FI_DEV_PCIE_REPLAY_COUNTER[10m])"),
        "30m",
        f"{_GPU} keeps repeating PCIe transfers.",
        "Have its slot and its riser checked.",
    ),
    Alert(
        "GpuApplicationFault",
        "application",
        _xid(8, 11, 13, 25, 31, 32, 68, 69, 94),
        None,
        f"{_XID}, which hits only the program that ran on it.",
        "Leave the node in service. Restart the pod that failed, and tell its owner. After Xid 94 "
        "the card was at fault, and has contained the error.",
    ),
)
NODES = (
    Alert(
        "GpuNodeMissing",
        "investigate",
        _in_service(f"group by (node, pool) ({POOL}) unless on (node) {_IS_UP}"),
        "15m",
        f"{_NODE} of pool {{{{ $labels.pool }}}} is not in the cluster, or is not Ready.",
        "Bring it back, or add it to its pool's `maintenance`.",
    ),
    Alert(
        "GpuNodeLacksDevices",
        "investigate",
        _in_service(
            f"{EXPECTED} - on (node, resource) group_left () (max by (node, resource) "
            f"(kube_node_status_allocatable) or 0 * group by (node, resource) ({EXPECTED})) > 0 "
            f"and on (node) {_IS_UP}"
        ),
        "15m",
        f"{_NODE} offers {{{{ $value }}}} fewer {{{{ $labels.resource }}}} than the spec says.",
        _DRIFT,
    ),
    Alert(
        "GpuPoolTooSmall",
        "investigate",
        f"{POOL_SIZE} - on (pool) (count by (pool) ({_in_service(POOL)}) or on (pool) 0 * "
        f"{POOL_SIZE}) > 0",
        "15m",
        "Pool {{ $labels.pool }} has {{ $value }} fewer nodes than its `nodeCount`.",
        f"Bring them back, or lower `nodeCount`. {_DRIFT}",
    ),
    Alert(
        "GpuNodeInNoPool",
        "investigate",
        _in_service(f"{_REPORTS} unless on (node) {POOL}"),
        "15m",
        f"{_NODE} has GPUs, and no pool of the spec is seen to have it.",
        "Add it to a pool. If it is in one, let kube-state-metrics export that pool's labels, as "
        "the cluster's README says.",
    ),
    Alert(
        "GpuMetricsMissing",
        "investigate",
        _in_service(f"({POOL} and on (node) {_IS_UP}) unless on (node) {_REPORTS}"),
        "15m",
        f"No GPU metrics come from {_NODE}, so no fault there would be seen.",
        "Read the log of its nvidia-dcgm-exporter pod. If all nodes are silent, check "
        "`monitoring.labels`.",
    ),
    Alert(
        "GpuDriverUpgradeFailed",
        "investigate",
        f"max({_UPGRADES}_failed) > 0",
        "5m",
        "The driver's upgrade has failed on {{ $value }} nodes, which stay cordoned.",
        "`gpufleet drift` names them. Read the log of their driver pods.",
    ),
    Alert(
        "GpuDriverUpgradeStuck",
        "investigate",
        f"max({_UPGRADES}_in_progress) > 0 unless max(changes({_UPGRADES}_done[10m])) > 0",
        "1h",
        "No node has finished the driver's upgrade for an hour.",
        "`gpufleet drift` names the nodes. Look for a pod that cannot be evicted.",
    ),
    Alert(
        "GpusHeldButIdle",
        "application",
        f"count by (tenant) (max_over_time({HELD}[1h]) < 0.02 and {HELD} and {HELD} offset 1h)",
        None,
        "{{ $labels.tenant }} has held {{ $value }} GPUs for an hour without using them.",
        "Ask its owners to stop those pods. The dashboard lists them.",
    ),
)


def rail_down(*, is_openshift: bool) -> Alert:
    """Uncabled ports are always down, and a VF that was let go is disabled (3)."""
    state = "node_infiniband_state_id"
    down = f"{state} != 4 and max_over_time({state}[1d]) == 4"
    down += " unless node_infiniband_physical_state_id == 3"
    named = f'label_replace({down}, "node", "$1", "instance", "(.*)")'
    if not is_openshift:
        # There `instance` is an address.
        pods = "group by (namespace, pod, node) (kube_pod_info)"
        named = f"({down}) * on (namespace, pod) group_left (node) {pods}"
    return Alert(
        "GpuRailDown",
        "drain",
        _in_service(f"max by (node, device, port) ({named}) and on (node) {POOL}"),
        "5m",
        f"The RDMA port {{{{ $labels.device }}}} of {_NODE} was up, and is down.",
        f"{_DRAIN} Then check the cable and the switch's port.",
    )


def server_alerts(name: str, labels: str, startup_seconds: int) -> tuple[Alert, ...]:
    """`labels` selects the series of one model's server."""
    each = "by (namespace, service)"
    return (
        Alert(
            "ModelServerDown",
            "investigate",
            f"absent(up{labels} == 1)",
            f"{startup_seconds}s",
            f"No replica of {name} answers.",
            "Read its pod's events and log.",
        ),
        Alert(
            "ModelQueueLong",
            "investigate",
            f"sum {each} (vllm:num_requests_waiting{labels}) > 0",
            "15m",
            f"{{{{ $value }}}} requests wait for {name}, and its queue has not emptied for 15 "
            "minutes.",
            "Raise its `replicas` or `autoscale.max`.",
        ),
        Alert(
            "ModelCacheFull",
            "investigate",
            f"max {each} (vllm:kv_cache_usage_perc{labels}) > 0.95",
            "15m",
            f"The cache of {name} is full, so requests are set aside and computed again.",
            "Give it more `replicas` or `gpus`, or an fp8 cache.",
        ),
    )


EVERY_ALERT = (
    *HARDWARE,
    *NODES,
    rail_down(is_openshift=False),
    *server_alerts("a served model", "", 1800),
)
