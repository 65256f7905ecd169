"""`link: efa`: AWS's Elastic Fabric Adapter, through its device plugin."""

from gpufleet.extension import descriptors
from gpufleet.features.efa import install
from gpufleet.spec import types

OPERATOR = descriptors.Operator(
    key="efa",
    title="EFA device plugin",
    names=("aws-efa-k8s-device-plugin",),
    needed=install.is_needed,
    settings=types.PackagedOperator,
    description="AWS's device plugin for EFA. Its image lies in the region us-west-2.",
    install=install.install,
    waits_for=(descriptors.NAMESPACES,),
    after=("nfd",),
    compiles_driver=None,
)

FEATURE = descriptors.Feature(
    package=__name__,
    operators=(OPERATOR,),
    components=(),
    custom_resources=(),
    workload_types=(),
    prerequisites=install.prerequisites,
    amendments={},
    parts=("rules", "impacts", "drift"),
)
