"""`type: stable-diffusion`: a server that makes images."""

from gpufleet.extension.descriptors import Feature, WorkloadType
from gpufleet.features.stable_diffusion.build import downloads, stable_diffusion
from gpufleet.features.stable_diffusion.fields import StableDiffusionFields

_NO_LOGIN = "something that keeps strangers out, as the server has no login"

STABLE_DIFFUSION = WorkloadType(
    name="stable-diffusion",
    fields=StableDiffusionFields,
    pods=lambda spec: spec.replicas,
    missing_keys=lambda spec: (),
    has_service=lambda spec: True,
    claims=lambda spec: {"storage": spec.claim},
    downloads=downloads,
    prerequisites=lambda spec: [_NO_LOGIN] if spec.expose else [],
    build=stable_diffusion,
    operator=None,
    is_distributed=False,
    capabilities=(),
    slurm_launch=None,
)
FEATURE = Feature(
    package=__name__,
    operators=(),
    components=(),
    custom_resources=(),
    workload_types=(STABLE_DIFFUSION,),
    prerequisites=None,
    amendments={},
    parts=("rules",),
)
