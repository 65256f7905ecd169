"""What the GPU Operator and its operands make of the rendered objects on one node."""

from collections import Counter
from dataclasses import dataclass

import yaml

from tests.lab.device_plugin.machine import Machine

PLUGIN_LABEL = "nvidia.com/device-plugin.config"
MIG_LABEL = "nvidia.com/mig.config"


@dataclass
class Setup:
    machine: Machine
    config: str
    environment: dict[str, str]


def set_up(objects, labels, machine):
    """`machine` is the hardware as it was before the node got these labels."""
    policy = objects.one("ClusterPolicy")["spec"]
    # NVIDIA/k8s-device-plugin cmd/config-manager/main.go
    named = policy["devicePlugin"]["config"]
    key = labels.get(PLUGIN_LABEL, named["default"])
    config = objects.one("ConfigMap", named["name"])["data"][key]
    # NVIDIA/gpu-operator controllers/object_controls.go, applyMIGConfiguration
    strategy = policy.get("mig", {}).get("strategy")
    environment = {"MIG_STRATEGY": strategy} if strategy else {}
    gpus = _cut(objects, policy["migManager"]["config"], labels, machine.gpus)
    return Setup(Machine(machine.card, machine.driver, gpus), config, environment)


def _cut(objects, named, labels, gpus):
    """Stands in for mig-parted."""
    key = labels.get(MIG_LABEL, named["default"])
    if not key:
        return gpus
    if "name" in named:
        text = objects.one("ConfigMap", named["name"])["data"]["config.yaml"]
        configs = yaml.load(text, yaml.CSafeLoader)["mig-configs"]
    else:
        configs = {"all-disabled": [{"devices": "all", "mig-enabled": False}]}
    gpus = list(gpus)
    for entry in configs[key]:
        counts = entry["mig-devices"] if entry["mig-enabled"] else {}
        for index in range(len(gpus)) if entry["devices"] == "all" else entry["devices"]:
            gpus[index] = list(Counter(counts).elements())
    return gpus
