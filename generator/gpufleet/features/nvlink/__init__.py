"""`nvlinkNodes`: NVLink between nodes, through the ComputeDomains of NVIDIA's DRA driver."""

from gpufleet.extension import descriptors
from gpufleet.features.nvlink import build, install

OPERATOR = descriptors.Operator(
    key="dra",
    title="DRA driver",
    names=("dra-driver-nvidia-gpu", "nvidia-dra-driver-gpu"),
    needed=lambda spec: any(pool.nvlink_nodes for pool in spec.pools.values()),
    settings=install.DraOperator,
    description="NVIDIA's DRA driver, for ComputeDomains only. It is a chart on OpenShift too.",
    install=install.install,
    # That brings the CRDs.
    waits_for=(descriptors.NAMESPACES, "gpu-operator"),
    after=("gpu-policy",),
    compiles_driver=None,
)
FEATURE = descriptors.Feature(
    package=__name__,
    operators=(OPERATOR,),
    components=(),
    custom_resources=(),
    workload_types=(),
    prerequisites=install.prerequisites,
    amendments={
        "built": build.add_domains,
        "patched": build.turn_off_without_a_channel,
        "final": build.tell_capacity,
    },
    parts=("rules", "impacts", "drift"),
)
