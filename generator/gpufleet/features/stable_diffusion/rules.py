"""A Stable Diffusion workload's model."""

from collections.abc import Iterator

from gpufleet.extension.rules import Problem, checks_model, warning
from gpufleet.extension.shared_rules import CLAIM_UNUSABLE, MEMORY_AT_RISK, MODEL_TOO_LARGE
from gpufleet.features.gpu.rules.sharing import how_to_get_memory, unit_memory
from gpufleet.features.stable_diffusion.build import MODEL_BYTES, MODEL_SHA256, MODEL_URL
from gpufleet.features.stable_diffusion.fields import StableDiffusionFields
from gpufleet.kube.quantities import amount, format_bytes
from gpufleet.model.cluster import Cluster
from gpufleet.spec.validation import MISSING_KEY

# leejet/stable-diffusion.cpp docs/quantization_and_gguf.md: SD 1.x at 512x512.
_MODEL_GPU_BYTES = 2_300_000_000

MODEL_UNVERIFIED = warning(
    "model-checksum-missing",
    reason="The download is checked against `sha256`, whose default is the default model's. With "
    "any other file the pod never starts.",
    fix="Add `sha256`; `sha256sum FILE` prints it.",
    source="gpufleet's spec format",
)


@checks_model(MODEL_UNVERIFIED)
def models_have_their_checksums(cluster: Cluster) -> Iterator[Problem]:
    default_file = MODEL_URL.rpartition("/")[2]
    for workload in cluster.workloads_of(StableDiffusionFields):
        model = workload.fields(StableDiffusionFields).model
        # A mirror of the default model keeps its file's name.
        if model.url and not model.sha256 and default_file not in model.url:
            message = "this does not look like the default model, so it needs `sha256`"
            yield Problem((*workload.path, "model", "url"), message)


@checks_model(MISSING_KEY)
def checksums_have_their_models(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads_of(StableDiffusionFields):
        model = workload.fields(StableDiffusionFields).model
        if not model.url and (model.sha256 or MODEL_SHA256).lower() != MODEL_SHA256:
            message = "this is not the default model's, so it needs `url`"
            yield Problem((*workload.path, "model", "sha256"), message, "Add `url`.")


@checks_model(MODEL_TOO_LARGE)
def the_default_model_fits_its_claim(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads_of(StableDiffusionFields):
        spec = workload.fields(StableDiffusionFields)
        model, size = spec.model, spec.claim.size
        is_default = model.sha256.lower() == MODEL_SHA256 if model.sha256 else not model.url
        if is_default and (amount(size) or MODEL_BYTES) < MODEL_BYTES:
            message = f"the model has {MODEL_BYTES / 1e9:.1f} GB, and the claim {size}"
            yield Problem(
                (*workload.path, "storage", "size"), message, "Set it to 5Gi or more, or remove it."
            )


@checks_model(CLAIM_UNUSABLE)
def the_claim_can_be_written(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads_of(StableDiffusionFields):
        if workload.fields(StableDiffusionFields).claim.access_mode == "ReadOnlyMany":
            message = "the model cannot be downloaded into a ReadOnlyMany claim"
            yield Problem((*workload.path, "storage", "accessMode"), message)


@checks_model(MEMORY_AT_RISK)
def the_default_model_fits_its_gpu(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads_of(StableDiffusionFields):
        spec, (unit, has) = workload.fields(StableDiffusionFields), unit_memory(workload)
        is_default = not (amount(spec.gpu_memory) or spec.model.url or spec.image)
        if is_default and has < _MODEL_GPU_BYTES:
            message = f"{unit} holds {format_bytes(has)}, and the model needs about 2.3 GB"
            fix = how_to_get_memory(workload, _MODEL_GPU_BYTES)
            yield Problem(workload.path, message, fix, about=workload.pool.path)
