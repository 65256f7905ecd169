"""The images that a cluster pulls, with the tags that the operators complete for each node."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gpufleet.catalog.stacks import openshift_os
from gpufleet.extension.built import Built, ImageUse
from gpufleet.model.cluster import Cluster, Pool, version_tuple
from gpufleet.platforms.kubernetes.image_search import search


@dataclass(frozen=True)
class Images:
    # Public references, each with a tag or digest, in order.
    references: list[str]
    # Sentences about what the list lacks.
    gaps: list[str]


class _Unknown(Exception):
    """What a driver's tag depends on, and how to state it."""


def pulled_images(cluster: Cluster, built: Built, kernels: Sequence[str] = ()) -> Images:
    """`kernels` are the nodes' kernel versions, which the tags of precompiled drivers hold."""
    found = built.mirrored or search(cluster, built)
    references, gaps = set(), list(found.unknown)
    for use in found.uses:
        if use.suffix is None or "@" in use.version:
            references.add(use.name + use.version)
            continue
        for pool in use.pools:
            try:
                references.update(_driver_tags(cluster, use, cluster.pools[pool], kernels))
            except _Unknown as unknown:
                gaps.append(f"{use.name}{use.version} is left out: its tag also holds {unknown}.")
    return Images(sorted(references), list(dict.fromkeys(gaps)))


def _driver_tags(
    cluster: Cluster, use: ImageUse, pool: Pool, kernels: Sequence[str]
) -> Iterator[str]:
    is_nic = use.suffix in ("nic", "nic-precompiled")
    suffix = _nic_suffix(cluster, pool) if is_nic else _gpu_suffix(cluster, pool)
    if use.suffix in ("gpu", "nic"):
        yield f"{use.name}{use.version}-{suffix}"
    elif kernels:
        yield from (f"{use.name}{use.version}-{kernel}-{suffix}" for kernel in kernels)
    else:
        raise _Unknown(
            f"the kernel version, as in {use.version[1:]}-<kernel>-{suffix}. "
            "Give what `uname -r` prints to `gpufleet images --kernel`"
        )


def _node_os(cluster: Cluster, pool: Pool) -> str:
    if cluster.is_openshift:
        return openshift_os(version_tuple(cluster.spec.version))
    node_os = pool.spec.node_os or cluster.spec.node_os
    if node_os is None:
        raise _Unknown("the nodes' OS. Set `nodeOS`, such as `nodeOS: ubuntu24.04`")
    return node_os


def _gpu_suffix(cluster: Cluster, pool: Pool) -> str:
    """The image holds every architecture."""
    node_os = _node_os(cluster, pool)
    is_cut = node_os.startswith(tuple(cluster.stack.major_only_os))
    return node_os.partition(".")[0] if is_cut else node_os


def _nic_suffix(cluster: Cluster, pool: Pool) -> str:
    """Mellanox/network-operator pkg/state/state_ofed.go, getMofedDriverImageName."""
    node_os = _node_os(cluster, pool)
    if re.fullmatch(r"(rhel|rocky|ol|sles)[0-9]+", node_os):
        key = f"pools.{pool.name}.nodeOS" if pool.spec.node_os else "nodeOS"
        raise _Unknown(f"the minor version of the OS. Add it to `{key}`, as in {node_os}.6")
    return f"{node_os}-{pool.gpu.arch}"
