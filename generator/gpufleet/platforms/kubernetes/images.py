"""The images that a cluster pulls, with the tags that the operators complete for each node."""

from collections.abc import Sequence
from typing import NamedTuple

from gpufleet.extension.built import Built
from gpufleet.extension.operands import UnknownTag
from gpufleet.model.cluster import Cluster
from gpufleet.platforms.kubernetes.image_search import search


class Images(NamedTuple):
    # Public references, each with a tag or digest, in order.
    references: list[str]
    # Sentences about what the list lacks.
    gaps: list[str]


def pulled_images(cluster: Cluster, built: Built, kernels: Sequence[str] = ()) -> Images:
    """`kernels` are the nodes' kernel versions, which the tags of precompiled drivers hold."""
    found = built.mirrored or search(cluster, built)
    references, gaps = set(), list(found.unknown)
    for use in found.uses:
        image = use.name + use.version
        if use.driver is None or "@" in use.version:
            references.add(image)
            continue
        for pool in use.driver.pools:
            try:
                suffix = use.driver.suffix(cluster, pool)
                if use.driver.holds_kernel and not kernels:
                    raise UnknownTag(
                        f"the kernel version, as in {use.version[1:]}-<kernel>-{suffix}. "
                        "Give what `uname -r` prints to `gpufleet images --kernel`"
                    )
            except UnknownTag as unknown:
                gaps.append(f"{image} is left out: its tag also holds {unknown}.")
            else:
                stems = [f"{image}-{k}" for k in kernels] if use.driver.holds_kernel else [image]
                references.update(f"{stem}-{suffix}" for stem in stems)
    return Images(sorted(references), list(dict.fromkeys(gaps)))
