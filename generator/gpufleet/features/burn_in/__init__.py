"""`type: burn-in`: tests each node of a pool, alone and in pairs. `verify` reads the results."""

from gpufleet.extension.descriptors import Feature, WorkloadType
from gpufleet.features.burn_in import build, fields

BURN_IN = WorkloadType(
    name="burn-in",
    fields=fields.BurnInFields,
    pods=lambda spec: 1,
    missing_keys=lambda spec: (),
    has_service=lambda spec: False,
    claims=lambda spec: {},
    downloads=lambda spec: (),
    prerequisites=lambda spec: (),
    build=build.jobs,
    operator="mpi",
    is_distributed=False,
    capabilities=(),
    slurm_launch=None,
)
FEATURE = Feature(
    package=__name__,
    operators=(),
    components=(),
    custom_resources=(),
    workload_types=(BURN_IN,),
    prerequisites=None,
    amendments={"final": build.tell_capacity},
    parts=("rules", "verifying"),
)
