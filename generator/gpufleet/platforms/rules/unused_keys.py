"""Keys that the schema accepts but that do nothing, given the rest of the spec."""

from __future__ import annotations

from collections.abc import Iterator

from gpufleet.extension.inheritance import (
    INSTALL_KEYS,
    PROXY_USERS,
    idle_fabrics,
    is_written_here,
    no_effect,
    unused_install_keys,
    written_keys,
)
from gpufleet.extension.rules import Problem, checks_model
from gpufleet.extension.shared_rules import NO_EFFECT, UNUSED
from gpufleet.model.cluster import Cluster


@checks_model(NO_EFFECT)
def operator_keys(cluster: Cluster) -> Iterator[Problem]:
    for key in cluster.operators:
        if getattr(cluster.spec.operators, key).manage != "all":
            yield from unused_install_keys(cluster, key, decided_by=key)


@checks_model(NO_EFFECT)
def other_keys(cluster: Cluster) -> Iterator[Problem]:
    gitops, proxy = cluster.spec.gitops, cluster.spec.proxy
    if gitops and gitops.source:
        # `repo` still has a use there: the README says what the source must point at.
        yield from no_effect(cluster, ("gitops", "revision"), "beside `source`, which has its own")
    if proxy and not (proxy.http or proxy.https):
        yield from no_effect(cluster, ("proxy", "noProxy"), "without `http` or `https`")


@checks_model(UNUSED)
def parts_are_needed(cluster: Cluster) -> Iterator[Problem]:
    if not cluster.complete or idle_fabrics(cluster):
        return
    for key in written_keys(cluster, "operators"):
        path = ("operators", key)
        sets_install = any(is_written_here(cluster, (*path, name)) for name in INSTALL_KEYS)
        if sets_install and key not in cluster.operators:
            yield Problem(path, f"nothing here needs the {key} operator, so it is not installed")
    if cluster.spec.proxy and not _downloads(cluster) and is_written_here(cluster, ("proxy",)):
        yield Problem(("proxy",), "no driver is built and no model is downloaded through `proxy`")


def _downloads(cluster: Cluster) -> bool:
    return any(is_user(cluster) for is_user in PROXY_USERS) or any(
        load.type.downloads(load.spec) for load in cluster.workloads.values()
    )
