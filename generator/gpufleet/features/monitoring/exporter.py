"""What dcgm-exporter publishes, and how Prometheus scrapes it."""

from gpufleet.kube.objects import Object, make, present, put
from gpufleet.model.cluster import Cluster

MAP = "dcgm-metrics"
KEY = "dcgm-metrics.csv"
NODE_NAME = "__meta_kubernetes_pod_node_name"
# NVIDIA/dcgm-exporter etc/dcp-metrics-included.csv. Our list replaces this one, so it repeats it.
_DEFAULT = {
    "gauge": (
        *("DEV_SM_CLOCK", "DEV_MEM_CLOCK", "DEV_GPU_TEMP", "DEV_MEMORY_TEMP", "DEV_POWER_USAGE"),
        *("DEV_GPU_UTIL", "DEV_MEM_COPY_UTIL", "DEV_ENC_UTIL", "DEV_DEC_UTIL", "DEV_XID_ERRORS"),
        *("DEV_FB_FREE", "DEV_FB_USED", "DEV_FB_RESERVED", "DEV_VGPU_LICENSE_STATUS"),
        *("DEV_ROW_REMAP_FAILURE", "PROF_GR_ENGINE_ACTIVE", "PROF_PIPE_TENSOR_ACTIVE"),
        *("PROF_DRAM_ACTIVE", "PROF_PCIE_TX_BYTES", "PROF_PCIE_RX_BYTES"),
    ),
    "counter": (
        *("DEV_TOTAL_ENERGY_CONSUMPTION", "DEV_PCIE_REPLAY_COUNTER", "DEV_NVLINK_BANDWIDTH_TOTAL"),
        *("DEV_CORRECTABLE_REMAPPED_ROWS", "DEV_UNCORRECTABLE_REMAPPED_ROWS"),
    ),
    "label": ("DRIVER_VERSION",),
}
DEFAULT_METRICS = {f"DCGM_FI_{name}": kind for kind, names in _DEFAULT.items() for name in names}
# An edit here restarts every exporter, so it needs a new stack.
METRICS = DEFAULT_METRICS | {
    "DCGM_FI_DEV_ECC_DBE_VOL_TOTAL": "counter",
    "DCGM_FI_DEV_ROW_REMAP_PENDING": "gauge",
    "DCGM_FI_DEV_RETIRED_PENDING": "gauge",
    "DCGM_FI_DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL": "counter",
    "DCGM_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL": "counter",
    "DCGM_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL": "counter",
    "DCGM_EXP_XID_ERRORS_COUNT": "gauge",
    "DCGM_EXP_CLOCK_EVENTS_COUNT": "gauge",
    "DCGM_EXP_GPU_HEALTH_STATUS": "gauge",
}


def metrics_map(cluster: Cluster) -> Object:
    lines = "".join(f"{name}, {kind}, See DCGM's field list.\n" for name, kind in METRICS.items())
    return make("v1", "ConfigMap", MAP, cluster.operators["gpu"].namespace, data={KEY: lines})


def set_up(cluster: Cluster, policy: Object, labels: dict[str, str]) -> None:
    """NVIDIA/gpu-operator controllers/object_controls.go, ServiceMonitor."""
    monitor = {
        "enabled": True,
        # The exporter samples no more often.
        "interval": "30s",
        # So a GPU's holder is in `exported_namespace` and `exported_pod`.
        "honorLabels": False,
        "additionalLabels": dict(labels),
        # The exporter's own label for the node differs between its versions.
        "relabelings": [{"action": "replace", "sourceLabels": [NODE_NAME], "targetLabel": "node"}],
    }
    policy["spec"]["dcgmExporter"] |= {"config": {"name": MAP}, "serviceMonitor": present(monitor)}
    if labels and cluster.stack.has_newer_monitoring:
        put(
            policy,
            ("spec", "operator", "metrics", "serviceMonitor", "additionalLabels"),
            dict(labels),
        )
