"""Images of pods against the cards, processors and drivers that they would run on."""

import re
from collections.abc import Callable, Iterator
from functools import cache

from gpufleet.catalog.images import image_facts
from gpufleet.extension.inspection import at_key, blame
from gpufleet.extension.node_matching import NodeMatcher
from gpufleet.extension.rules import Outcome, Problem, checks_outcome, error, warning
from gpufleet.features.gpu.rules.final_drivers import final_drivers, is_before
from gpufleet.kube.objects import describe, text
from gpufleet.kube.quantities import container_requests
from gpufleet.model.cluster import Pool, version_tuple
from gpufleet.model.pools import is_gpu_resource

# As in nvidia/cuda:13.0.1-base, pytorch:2.9.0-cuda13.0 and vllm-openai:v0.12.0-cu130.
_CUDA = re.compile(r"(?:/cuda:|[-_:.]cuda-?)(1[0-9])\.[0-9]|[-_:+]cu(1[0-9])[0-9]\b")
# The first driver of each major version, and its oldest compute capability.
_CUDA_NEEDS = {"12": ("525", (5, 0)), "13": ("580", (7, 5))}

WRONG_ARCHITECTURE = error(
    "image-not-for-arm",
    reason="The default Stable Diffusion image is for amd64 alone, and Grace nodes are arm64.",
    fix="Name an arm64 build in `image`, or use another pool.",
    source="leejet/stable-diffusion.cpp docker/Dockerfile.cuda",
)
NO_KERNELS = error(
    "image-not-for-card",
    reason="An image has kernels only from some compute capability on. The built-in NCCL test "
    "has none for a T4 or a V100.",
    fix="Use another pool, or name your own build in `image` and its program in `command`.",
    source="coreweave/nccl-tests Dockerfile",
)
CUDA_TOO_NEW = warning(
    "cuda-too-new",
    reason="CUDA 13 needs driver 580 and a card from Turing on, and CUDA 12 needs driver 525. "
    "An image's tag usually tells its version.",
    fix="Use a tag for an older CUDA, or a newer `driver.version`.",
    source="NVIDIA's CUDA Toolkit release notes, minor version compatibility",
)


def _unsuited(
    outcome: Outcome,
    applies: Callable[[str], object],
    why_not: Callable[[str, Pool], str | None],
) -> Iterator[Problem]:
    """The GPU containers whose image suits none of the pools that they can land on."""
    matcher = None

    @cache
    def suits_all(image: str) -> bool:
        """Most do, which spares a look at where their pods can land."""
        pools = outcome.cluster.pools.values() if applies(image) else ()
        return not any(why_not(image, pool) for pool in pools)

    for obj, template, fields, _, _ in outcome.containers:
        image = text(fields, "image")
        if suits_all(image):
            continue
        if asked := set(filter(is_gpu_resource, container_requests(fields))):
            matcher = matcher or NodeMatcher(outcome.cluster)
            pools = [pool for pool in matcher.pools_for(template) if asked <= set(pool.advertised)]
            reasons = [why_not(image, pool) for pool in pools]
            if reasons and all(reasons):
                problem = blame(outcome, obj, image, f"{describe(obj)} cannot run: {reasons[0]}")
                yield at_key(outcome, problem, "image")


@checks_outcome(WRONG_ARCHITECTURE)
def default_images_run_on_the_nodes(outcome: Outcome) -> Iterator[Problem]:
    def why_not(image: str, pool: Pool) -> str | None:
        facts, arch = image_facts(image), pool.gpu.arch
        if not facts or arch in facts.architectures:
            return None
        return f"{facts.title} is for {facts.architectures[0]}, and a {pool.gpu_id} node is {arch}"

    return _unsuited(outcome, image_facts, why_not)


@checks_outcome(NO_KERNELS)
def default_images_run_on_the_cards(outcome: Outcome) -> Iterator[Problem]:
    def why_not(image: str, pool: Pool) -> str | None:
        facts = image_facts(image)
        if not facts:
            return None
        oldest, newest = facts.oldest_capability, facts.newest_capability
        is_too_new = newest and version_tuple(newest) < pool.gpu.capability
        if version_tuple(oldest) <= pool.gpu.capability and not is_too_new:
            return None
        needs = (
            f"{facts.title} needs compute capability {oldest}{f' to {newest}' if newest else ''}"
        )
        return f"{needs}, and the {pool.gpu_id} has {pool.gpu.compute_capability}"

    return _unsuited(outcome, image_facts, why_not)


@checks_outcome(CUDA_TOO_NEW)
def drivers_run_the_images(outcome: Outcome) -> Iterator[Problem]:
    versions: dict[str, str] = {}
    for _, _, pool, driver in final_drivers(outcome):
        if pool.name not in versions or is_before(driver.version, versions[pool.name]):
            versions[pool.name] = driver.version

    def why_not(image: str, pool: Pool) -> str | None:
        major = next(filter(None, _CUDA.findall(image)[0]))
        first, capability = _CUDA_NEEDS.get(major, ("0", (0, 0)))
        if pool.gpu.capability < capability:
            return f"CUDA {major} does not support the {pool.gpu_id}"
        if is_before(version := versions.get(pool.name, ""), first):
            return f"CUDA {major} needs driver {first}, and pool {pool.name} has {version}"
        return None

    return _unsuited(outcome, _CUDA.search, why_not)
