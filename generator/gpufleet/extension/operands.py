"""The sections of NVIDIA's policies that name an image, and the tags of drivers' images."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from gpufleet.catalog.stacks import openshift_os
from gpufleet.kube.objects import Object, dig_map
from gpufleet.kube.selectors import by_labels, match
from gpufleet.model.cluster import Cluster, Pool, version_tuple


class UnknownTag(Exception):
    """What a driver's tag depends on, and how to state it."""


class DriverTag(NamedTuple):
    """How an operator completes the tag of a driver's image for each node."""

    # It may raise UnknownTag.
    suffix: Callable[[Cluster, Pool], str]
    holds_kernel: bool
    # The pools whose nodes run the driver.
    pools: list[Pool]


class Operand(NamedTuple):
    # The map that holds `repository`, `image` and `version`.
    fields: dict[str, Any]
    runs: bool
    driver: DriverTag | None


class Operands(NamedTuple):
    all: list[Operand]
    # The policy's own map of the `repository` and `version` of operands that name none.
    defaults: dict[str, Any]


def image_sections(
    fields: dict[str, Any], path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], dict[str, Any]]]:
    if isinstance(fields.get("image"), str) and fields["image"]:
        yield path, fields
    if len(path) < 2:
        for key, inner in fields.items():
            if isinstance(inner, dict):
                yield from image_sections(inner, (*path, key))


def selects(policy: Object, pool: Pool) -> bool:
    selector = dig_map(policy, "spec", "nodeSelector")
    return bool(selector and match(by_labels(selector), pool.labels | pool.selector, None))


def os_of(cluster: Cluster, pool: Pool) -> str:
    if cluster.is_openshift:
        return openshift_os(version_tuple(cluster.spec.version))
    node_os = pool.spec.node_os or cluster.spec.node_os
    if node_os is None:
        raise UnknownTag("the nodes' OS. Set `nodeOS`, such as `nodeOS: ubuntu24.04`")
    return node_os
