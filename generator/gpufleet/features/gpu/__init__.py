"""The GPU Operator: drivers, the toolkit, MIG and shared GPUs."""

from gpufleet.extension.descriptors import Feature, Operator

OPERATOR = Operator(
    key="gpu",
    title="GPU Operator",
    names=("gpu-operator", "gpu-operator-certified"),
    needed=lambda spec: True,
)
FEATURE = Feature(
    package=__name__,
    operators=(OPERATOR,),
    workload_types=(),
    parts=("rules", "impacts", "drift", "importing"),
)
