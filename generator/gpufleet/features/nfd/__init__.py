"""Node Feature Discovery, which gives each pool's nodes their labels."""

from gpufleet.extension.descriptors import Feature, Operator

OPERATOR = Operator(
    key="nfd",
    title="Node Feature Discovery",
    names=("node-feature-discovery", "nfd"),
    needed=lambda spec: True,
)
FEATURE = Feature(
    package=__name__,
    operators=(OPERATOR,),
    workload_types=(),
    parts=("rules", "impacts", "drift", "importing"),
)
