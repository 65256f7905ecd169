"""The fields of the GPU Operator's policies, and the values that they have when nobody sets them.

From the CRDs and the chart of NVIDIA/gpu-operator.
"""

from gpufleet.extension.importing.differences import Defaults
from gpufleet.features.gpu.build.drivers import STARTUP_PROBE
from gpufleet.features.gpu.build.operands import ON_BY_DEFAULT

_IMAGE = "repository image version imagePullPolicy imagePullSecrets resources args env"
_OPERAND = f"enabled {_IMAGE}"

# The API server prunes any other field, and the chart passes no other on.
POLICY_FIELDS = {
    section: frozenset(fields.split())
    for section, fields in {
        "ccManager": f"{_OPERAND} hostNetwork defaultMode",
        "cdi": "default enabled nriPluginEnabled",
        "daemonsets": "annotations labels podSecurityContext priorityClassName rollingUpdate "
        "tolerations updateStrategy",
        "dcgm": f"{_OPERAND} hostNetwork hostPort",
        "dcgmExporter": f"{_OPERAND} annotations config enablePodLabels enablePodUID hostNetwork "
        "hostPID hpcJobMapping podLabelAllowlistRegex service serviceMonitor",
        "devicePlugin": f"{_OPERAND} config hostNetwork mps",
        "driver": f"{_OPERAND} certConfig hostNetwork kernelModuleConfig kernelModuleType "
        "licensingConfig livenessProbe manager rdma readinessProbe repoConfig secretEnv "
        "startupProbe upgradePolicy useNvidiaDriverCRD useOpenKernelModules usePrecompiled "
        "virtualTopology",
        "gdrcopy": _OPERAND.replace(" resources", ""),
        "gds": _OPERAND.replace(" resources", ""),
        "gfd": f"{_OPERAND} hostNetwork",
        "hostPaths": "driverInstallDir kubeletRootDir rootFS",
        "kataManager": f"{_OPERAND} config hostNetwork",
        "kataSandboxDevicePlugin": f"{_OPERAND} hostNetwork",
        "mig": "strategy",
        "migManager": f"{_OPERAND} config gpuClientsConfig hostNetwork",
        "nodeStatusExporter": f"{_OPERAND} hostNetwork",
        "operator": "annotations defaultRuntime initContainer labels metrics runtimeClass "
        "use_ocp_driver_toolkit",
        "psa": "enabled",
        "psp": "enabled",
        "sandboxDevicePlugin": f"{_OPERAND} hostNetwork",
        "sandboxWorkloads": "defaultWorkload enabled mode",
        "toolkit": f"{_OPERAND} hostNetwork installDir",
        "validator": f"{_IMAGE} cuda driver hostNetwork plugin toolkit vfioPCI vgpuDevices "
        "vgpuManager",
        "vfioManager": f"{_OPERAND} driverManager hostNetwork",
        "vgpuDeviceManager": f"{_OPERAND} config hostNetwork",
        "vgpuManager": f"{_OPERAND} driverManager hostNetwork kernelModuleConfig",
    }.items()
}
ON_UNLESS_SET = ("cdi", *ON_BY_DEFAULT)

DEFAULTS: Defaults = {
    ("imagePullPolicy",): "IfNotPresent",
    ("priorityClassName",): "system-node-critical",
    ("kernelModuleType",): "auto",
    ("driverType",): "gpu",
    ("runtimeClass",): "nvidia",
    ("updateStrategy",): "RollingUpdate",
    ("hostPaths", "rootFS"): "/",
    ("hostPaths", "driverInstallDir"): "/run/nvidia/driver",
    ("hostPaths", "kubeletRootDir"): "/var/lib/kubelet",
    ("toolkit", "installDir"): "/usr/local/nvidia",
    ("mps", "root"): "/run/nvidia/mps",
    ("licensingConfig", "nlsEnabled"): True,
    ("serviceMonitor", "interval"): "15s",
    ("serviceMonitor", "scrapeTimeout"): "10s",
    ("service", "internalTrafficPolicy"): "Cluster",
    **{("startupProbe", key): value for key, value in STARTUP_PROBE.items()},
}
