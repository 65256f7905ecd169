"""`type: pytorch`: torchrun across nodes, as an Indexed Job that needs no operator."""

from gpufleet.extension.descriptors import Feature, WorkloadType
from gpufleet.features.pytorch import build
from gpufleet.features.pytorch.fields import PytorchFields, missing_keys

PYTORCH = WorkloadType(
    name="pytorch",
    fields=PytorchFields,
    pods=lambda spec: spec.workers,
    missing_keys=missing_keys,
    has_service=lambda spec: True,
    claims=lambda spec: {},
    downloads=lambda spec: (),
    prerequisites=lambda spec: (),
    build=build.indexed_job,
    operator=None,
    is_distributed=True,
    capabilities=(),
    slurm_launch=build.slurm_launch,
)
FEATURE = Feature(
    package=__name__,
    operators=(),
    components=(),
    custom_resources=(),
    workload_types=(PYTORCH,),
    prerequisites=None,
    amendments={},
    parts=("rules",),
)
