"""Keys that the schema accepts but that do nothing, given the rest of the spec."""

from collections.abc import Iterator

from gpufleet.extension import inheritance
from gpufleet.extension.inheritance import is_written_here, no_effect
from gpufleet.extension.rules import Problem, checks_model
from gpufleet.extension.shared_rules import NO_EFFECT, UNUSED
from gpufleet.model.cluster import Cluster
from gpufleet.model.operators import Subchart

_INSTALL_KEYS = ("version", "repo", "channel", "approval", "values")


@checks_model(NO_EFFECT)
def operator_keys(cluster: Cluster) -> Iterator[Problem]:
    for key, operator in cluster.operators.items():
        path = ("operators", key)
        parent = operator.install.parent if isinstance(operator.install, Subchart) else None
        if not operator.installed:
            manage = getattr(cluster.spec.operators, key).manage
            switch = ("operators", parent if parent and manage == "all" else key, "manage")
            for name in _INSTALL_KEYS + (() if operator.configured else ("policyName",)):
                why = "for an operator that someone else installs"
                yield from no_effect(cluster, (*path, name), why, switch)
        elif parent:
            for name in ("version", "repo"):
                why = f"on Kubernetes, where the {parent} chart brings this operator"
                yield from no_effect(cluster, (*path, name), why, ("platform",))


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
    if not cluster.complete or inheritance.idle_fabrics(cluster):
        return
    for key in inheritance.written_keys(cluster, "operators"):
        path = ("operators", key)
        sets_install = any(is_written_here(cluster, (*path, name)) for name in _INSTALL_KEYS)
        if sets_install and key not in cluster.operators:
            yield Problem(path, f"nothing here needs the {key} operator, so it is not installed")
    if cluster.spec.proxy and not _downloads(cluster) and is_written_here(cluster, ("proxy",)):
        yield Problem(("proxy",), "no driver is built and no model is downloaded through `proxy`")


def _downloads(cluster: Cluster) -> bool:
    by_features = any(is_user(cluster) for is_user in inheritance.PROXY_USERS)
    return by_features or any(each.type.downloads(each.spec) for each in cluster.workloads.values())
