"""`type: stable-diffusion`: a server that makes images."""

from gpufleet.extension.descriptors import Feature, WorkloadType
from gpufleet.features.stable_diffusion.build import stable_diffusion
from gpufleet.features.stable_diffusion.fields import StableDiffusionFields

STABLE_DIFFUSION = WorkloadType(
    name="stable-diffusion",
    fields=StableDiffusionFields,
    pods=lambda spec: spec.replicas,
    missing_keys=lambda spec: (),
    build=stable_diffusion,
    operator=None,
    is_distributed=False,
    capabilities=(),
    runs_on_slurm=False,
)
FEATURE = Feature(
    package=__name__, operators=(), workload_types=(STABLE_DIFFUSION,), parts=("rules",)
)
