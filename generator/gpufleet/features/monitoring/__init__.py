"""`monitoring`: the exporter's metrics, alerts and a dashboard, for a Prometheus that exists."""

from gpufleet.extension import descriptors
from gpufleet.features.monitoring import build

MONITORING = descriptors.FeatureComponent(
    name="monitoring",
    build=build.objects,
    path=("monitoring",),
    waits_for=(descriptors.NAMESPACES,),
    after=("gpu-policy",),
    awaited_by="none",
    hashed_kinds=(),
    base=lambda objects: [],
)
FEATURE = descriptors.Feature(
    package=__name__,
    operators=(),
    components=(MONITORING,),
    custom_resources=(),
    workload_types=(),
    prerequisites=build.prerequisites,
    amendments={"built": build.amend},
    parts=("rules", "impacts", "explaining"),
)
