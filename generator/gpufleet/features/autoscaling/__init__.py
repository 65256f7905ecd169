"""`autoscale`: pools that grow from nothing, through Karpenter or a cloud's autoscaler."""

from gpufleet.extension import descriptors
from gpufleet.features.autoscaling.build import node_pools
from gpufleet.features.autoscaling.prerequisites import prerequisites

NODE_POOLS = descriptors.FeatureComponent(
    name="node-pools",
    build=node_pools,
    path=("pools",),
    waits_for=(descriptors.NAMESPACES,),
    # A node that is launched sooner would cost money while it waits for its device plugin.
    after=("gpu-policy",),
    awaited_by="all",
    hashed_kinds=(),
    base=lambda objects: [],
)

FEATURE = descriptors.Feature(
    package=__name__,
    operators=(),
    components=(NODE_POOLS,),
    custom_resources=(),
    workload_types=(),
    prerequisites=prerequisites,
    amendments={},
    parts=("rules", "impacts"),
)
