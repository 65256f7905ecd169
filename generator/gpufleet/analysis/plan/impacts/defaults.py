"""What a field means when it is not set: the CRDs' defaults, and the operators' own.

A field that is not listed defaults to false, zero or empty.
"""

from __future__ import annotations

from typing import Any

from gpufleet.analysis.plan.fields import variables, without_defaults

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
GPU_DRIVER = {
    **_ON,
    "kernelModuleType": "auto",
    "manager": _POD,
    "licensingConfig": {"nlsEnabled": True},
    "startupProbe": {
        "initialDelaySeconds": 60,
        "periodSeconds": 10,
        "timeoutSeconds": 60,
        "failureThreshold": 120,
        "successThreshold": 1,
    },
    "upgradePolicy": _UPGRADE,
}
_CRITICAL = {"priorityClassName": "system-node-critical"}
_MONITOR = {"interval": "15s", "scrapeTimeout": "10s"}

DEFAULTS: dict[str, dict[str, Any]] = {
    "ClusterPolicy": {
        "operator": {"runtimeClass": "nvidia", "use_ocp_driver_toolkit": True},
        "daemonsets": {
            **_CRITICAL,
            "updateStrategy": "RollingUpdate",
            "rollingUpdate": {"maxUnavailable": "1"},
            "tolerations": [
                {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}
            ],
        },
        "hostPaths": {
            "rootFS": "/",
            "driverInstallDir": "/run/nvidia/driver",
            "kubeletRootDir": "/var/lib/kubelet",
        },
        "cdi": {"enabled": True},
        "driver": GPU_DRIVER,
        "toolkit": {**_ON, "installDir": "/usr/local/nvidia"},
        "devicePlugin": {**_ON, "mps": {"root": "/run/nvidia/mps"}},
        "gfd": _ON,
        "migManager": {**_ON, "config": {"default": "all-disabled"}},
        "dcgm": _ON,
        "dcgmExporter": {
            **_ON,
            "serviceMonitor": _MONITOR,
            "service": {"type": "ClusterIP", "internalTrafficPolicy": "Cluster"},
        },
        "sandboxWorkloads": {"defaultWorkload": "container", "mode": "kubevirt"},
        **dict.fromkeys(("validator", "nodeStatusExporter", "gds", "gdrcopy"), _POD),
    },
    "NVIDIADriver": {
        **GPU_DRIVER,
        **_CRITICAL,
        "driverType": "gpu",
        "upgradePolicy": {**_UPGRADE, "autoUpgrade": True},
        "gds": _POD,
        "gdrcopy": _POD,
    },
    "NicClusterPolicy": {
        "ofedDriver": {
            "terminationGracePeriodSeconds": 300,
            "upgradePolicy": {"maxParallelUpgrades": 1, "drain": {"enable": True, **_EVICTION}},
        },
    },
    # k8snetworkplumbingwg/sriov-network-operator pkg/webhook/mutate.go
    "SriovNetworkNodePolicy": {"priority": 99, "deviceType": "netdevice", "eSwitchMode": "legacy"},
    "SriovOperatorConfig": {"configurationMode": "daemon", "logLevel": 2},
    "SriovNetwork": {"logLevel": "info"},
}


def settings(kind: str, spec: dict[str, Any]) -> dict[str, Any]:
    """What a spec says beyond the defaults, with variables by name and images in one spelling."""
    return _respelled(without_defaults(spec, DEFAULTS.get(kind)) or {})


def _respelled(section: dict[str, Any]) -> dict[str, Any]:
    result = {k: _respelled(v) if isinstance(v, dict) else v for k, v in section.items()}
    if isinstance(section.get("env"), list):
        result["env"] = variables(section)
    if isinstance(image := result.get("image"), str):
        name, mark, version = image.rpartition("@" if "@" in image else ":")
        if "repository" in result:
            result["image"] = f"{result.pop('repository')}/{image}"
        elif mark and "/" not in version and "version" not in result:
            result |= {"image": name, "version": version}
    return result
