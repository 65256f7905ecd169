"""What a field means when it is not set: the CRDs' defaults, and the operator's own.

A field that is not listed defaults to false, zero or empty.
"""

from gpufleet.features.gpu.build.drivers import STARTUP_PROBE

_POD = {"imagePullPolicy": "IfNotPresent"}
_ON = {"enabled": True, **_POD}
_EVICTION = {"timeoutSeconds": 300}
_UPGRADE = {
    "maxParallelUpgrades": 1,
    "maxUnavailable": "25%",
    "podDeletion": _EVICTION,
    "drain": _EVICTION,
}
# NVIDIA/gpu-operator api/nvidia/v1/clusterpolicy_types.go and assets/state-driver/
_DRIVER = {
    **_ON,
    "kernelModuleType": "auto",
    "manager": _POD,
    "licensingConfig": {"nlsEnabled": True},
    "startupProbe": {**STARTUP_PROBE, "successThreshold": 1},
    "upgradePolicy": _UPGRADE,
}
_CRITICAL = {"priorityClassName": "system-node-critical"}

CLUSTER_POLICY = {
    "operator": {"runtimeClass": "nvidia", "use_ocp_driver_toolkit": True},
    "daemonsets": {
        **_CRITICAL,
        "updateStrategy": "RollingUpdate",
        "rollingUpdate": {"maxUnavailable": "1"},
        "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}],
    },
    "hostPaths": {
        "rootFS": "/",
        "driverInstallDir": "/run/nvidia/driver",
        "kubeletRootDir": "/var/lib/kubelet",
    },
    "cdi": {"enabled": True},
    "driver": _DRIVER,
    "toolkit": {**_ON, "installDir": "/usr/local/nvidia"},
    "devicePlugin": {**_ON, "mps": {"root": "/run/nvidia/mps"}},
    "gfd": _ON,
    "migManager": {**_ON, "config": {"default": "all-disabled"}},
    "dcgm": _ON,
    "dcgmExporter": {
        **_ON,
        "serviceMonitor": {"interval": "15s", "scrapeTimeout": "10s"},
        "service": {"type": "ClusterIP", "internalTrafficPolicy": "Cluster"},
    },
    "sandboxWorkloads": {"defaultWorkload": "container", "mode": "kubevirt"},
    **dict.fromkeys(("validator", "nodeStatusExporter", "gds", "gdrcopy"), _POD),
}
NVIDIA_DRIVER = {
    **_DRIVER,
    **_CRITICAL,
    "driverType": "gpu",
    "upgradePolicy": {**_UPGRADE, "autoUpgrade": True},
    "gds": _POD,
    "gdrcopy": _POD,
}
