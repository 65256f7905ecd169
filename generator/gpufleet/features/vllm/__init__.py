"""`type: vllm`: an OpenAI-compatible server for a language model, and whether that model fits."""

from gpufleet.extension.descriptors import Feature, WorkloadType
from gpufleet.features.vllm import build, fields, figures, scaling

VLLM = WorkloadType(
    name="vllm",
    fields=fields.VllmFields,
    pods=lambda spec: spec.replicas,
    missing_keys=fields.missing_keys,
    has_service=lambda spec: True,
    claims=lambda spec: {"storage": spec.storage} if spec.storage else {},
    downloads=build.downloads,
    prerequisites=build.prerequisites,
    build=build.server,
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
    workload_types=(VLLM,),
    prerequisites=scaling.prerequisites,
    amendments={"final": figures.tell_capacity},
    parts=("rules", "impacts", "explaining"),
)
