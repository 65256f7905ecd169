"""The smallest whole feature: an operator from a chart, its settings, and a type of workload.

test_toy.py copies this folder to `gpufleet/features/toy/`, which is why it imports itself so.
"""

from gpufleet.features.toy import build, install
from gpufleet.features.toy.fields import ToyFields

from gpufleet.extension.descriptors import (
    NAMESPACES,
    Feature,
    FeatureComponent,
    Operator,
    WorkloadType,
)
from gpufleet.spec import types

OPERATOR = Operator(
    key="toy",
    title="Toy operator",
    names=(install.CHART.name,),
    needed=lambda spec: any(isinstance(each, ToyFields) for each in spec.workloads.values()),
    settings=types.PackagedOperator,
    description="The toy operator.",
    install=install.install,
    waits_for=(NAMESPACES,),
    after=("gpu-policy",),
    compiles_driver=None,
)
CONFIG = FeatureComponent(
    name="toy-config",
    build=build.config,
    path=("operators", OPERATOR.key),
    waits_for=(OPERATOR.component,),
    after=(),
    awaited_by="none",
    hashed_kinds=(),
    base=lambda objects: [],
)
TOY = WorkloadType(
    name="toy",
    fields=ToyFields,
    pods=lambda spec: spec.players,
    missing_keys=lambda spec: (),
    has_service=lambda spec: False,
    claims=lambda spec: {},
    downloads=lambda spec: (),
    prerequisites=lambda spec: (),
    build=build.players,
    operator=OPERATOR.key,
    is_distributed=False,
    capabilities=(),
    slurm_launch=None,
)
FEATURE = Feature(
    package=__name__,
    operators=(OPERATOR,),
    components=(CONFIG,),
    custom_resources=(),
    workload_types=(TOY,),
    prerequisites=None,
    amendments={},
    parts=("impacts",),
)
