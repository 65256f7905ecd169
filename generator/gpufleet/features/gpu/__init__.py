"""The GPU Operator: drivers, the toolkit, MIG and shared GPUs."""

from gpufleet.extension import descriptors
from gpufleet.extension.building import policy_health_check
from gpufleet.extension.descriptors import NAMESPACES
from gpufleet.features.gpu.build.operands import operands
from gpufleet.features.gpu.build.policy import gpu_policy
from gpufleet.features.gpu.install import compiles_driver, install
from gpufleet.features.gpu.prerequisites import prerequisites
from gpufleet.spec.types.operators import GpuOperator

OPERATOR = descriptors.Operator(
    key="gpu",
    title="GPU Operator",
    names=("gpu-operator", "gpu-operator-certified"),
    needed=lambda spec: True,
    settings=GpuOperator,
    description="The GPU Operator.",
    install=install,
    waits_for=(NAMESPACES,),
    after=("nfd",),
    compiles_driver=compiles_driver,
)
POLICY = descriptors.FeatureComponent(
    name="gpu-policy",
    build=gpu_policy,
    path=(),
    waits_for=(NAMESPACES, OPERATOR.component, "nfd", "nic-policy"),
    # It must not wait for the SR-IOV policies: their webhook refuses them while a node is sick.
    after=("fabrics",),
    awaited_by="all",
    # The operator's pods do not notice a changed ConfigMap.
    hashed_kinds=("ConfigMap",),
    # The maps depend on the pools, and not every cluster has an NVIDIADriver.
    base=lambda objects: [obj for obj in objects if obj["kind"] == "ClusterPolicy"],
)
CLUSTER_POLICY = descriptors.CustomResource(
    group="nvidia.com",
    kind="ClusterPolicy",
    health_check=policy_health_check("waiting for the operands"),
    operands=operands,
    config_maps={
        ("spec", "devicePlugin", "config"): "pruned",
        ("spec", "migManager", "config"): "pruned",
        ("spec", "dcgmExporter", "config"): "pruned",
        # A driver that stays, or whose pods wait for their turn, still mounts its old map.
        ("spec", "driver", "kernelModuleConfig"): "retained",
    },
)
DRIVER = descriptors.CustomResource(
    group="nvidia.com",
    kind="NVIDIADriver",
    health_check=None,
    operands=operands,
    config_maps={("spec", "kernelModuleConfig"): "retained"},
)
FEATURE = descriptors.Feature(
    package=__name__,
    operators=(OPERATOR,),
    components=(POLICY,),
    custom_resources=(CLUSTER_POLICY, DRIVER),
    workload_types=(),
    prerequisites=prerequisites,
    amendments={},
    parts=("rules", "impacts", "drift", "importing"),
)
