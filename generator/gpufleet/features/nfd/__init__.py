"""Node Feature Discovery, which gives each pool's nodes their labels."""

from gpufleet.extension.descriptors import NAMESPACES, Feature, FeatureComponent, Operator
from gpufleet.features.nfd.build import nfd
from gpufleet.features.nfd.install import install, prerequisites
from gpufleet.spec import types

OPERATOR = Operator(
    key="nfd",
    title="Node Feature Discovery",
    names=("node-feature-discovery", "nfd"),
    needed=lambda spec: True,
    settings=types.PackagedOperator,
    description="Node Feature Discovery.",
    install=install,
    waits_for=(NAMESPACES,),
    after=(),
    compiles_driver=None,
)
LABELS = FeatureComponent(
    name="nfd",
    build=nfd,
    path=("pools",),
    waits_for=(OPERATOR.component,),
    after=(),
    awaited_by="none",
    hashed_kinds=(),
    # The rule depends on the pools.
    base=lambda objects: [obj for obj in objects if obj["kind"] != "NodeFeatureRule"],
)
FEATURE = Feature(
    package=__name__,
    operators=(OPERATOR,),
    components=(LABELS,),
    custom_resources=(),
    workload_types=(),
    prerequisites=prerequisites,
    amendments={},
    parts=("rules", "impacts", "drift", "importing"),
)
