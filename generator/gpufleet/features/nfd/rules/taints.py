"""The taints that NFD is to set, for a pool's `taints` and `maintenance`."""

from collections.abc import Iterator
from typing import Any

from gpufleet.extension.inspection import is_on
from gpufleet.extension.node_matching import NodeMatcher
from gpufleet.extension.object_checks import Flaw, checks_edited, checks_values
from gpufleet.extension.rules import Outcome, Problem, checks_model, checks_outcome, error, warning
from gpufleet.features.nfd.build import needs_taints, tainted_pools
from gpufleet.findings import listing
from gpufleet.kube.objects import Object, dig, dig_maps, pod_templates
from gpufleet.kube.taints import Taint
from gpufleet.model.cluster import Cluster, version_tuple
from gpufleet.model.pools import GPU_RESOURCE

_NFD = "kubernetes-sigs/node-feature-discovery"

KEY_DROPPED = error(
    "taint-not-allowed",
    reason="NFD drops a taint whose key has no prefix, or one under kubernetes.io other than "
    "feature.node.kubernetes.io. It only logs that.",
    fix="Give the key a prefix of your own, such as example.com/.",
    source=f"{_NFD} pkg/apis/nfd/validate/validate.go",
)
NOT_SET = error(
    "taint-not-set",
    reason="NFD taints only the nodes that a rule of gpufleet's finds, and only once its switch is "
    "on. OpenShift has that switch from 4.17, and lets NFD's worker bear NoExecute from 4.19.",
    fix="Have whoever makes the nodes set the taint, and list it in `tolerate`.",
    source=f"{_NFD} pkg/nfd-master/nfd-master.go; openshift/cluster-nfd-operator api/v1/",
)
NOT_TOLERATED = warning(
    "taint-may-repel-others",
    reason="The spec lists neither nodes without GPUs nor storage drivers. If every worker is "
    "tainted, the operators and DNS cannot restart. A CSI plugin that does not tolerate a taint "
    "leaves pods there without their volumes.",
    fix="See that such pods tolerate the taint or have other nodes, and then `ignore` this.",
    source="ceph/ceph-csi charts/ceph-csi-rbd/values.yaml",
)


def _is_dropped(key: str) -> bool:
    prefix = f".{key.rpartition('/')[0]}"
    is_reserved = prefix.endswith(".kubernetes.io")
    return prefix == "." or (is_reserved and not prefix.endswith(".feature.node.kubernetes.io"))


@checks_model(KEY_DROPPED)
def nfd_may_set_the_taints(cluster: Cluster) -> Iterator[Problem]:
    for pool in tainted_pools(cluster):
        for index, taint in enumerate(map(Taint.parse, pool.spec.taints)):
            if _is_dropped(taint.key):
                yield Problem((*pool.path, "taints", index), f"NFD may not set the taint {taint}")


@checks_edited(KEY_DROPPED, "NodeFeatureRule")
def nfd_may_set_patched_taints(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    written = {taint for pool in tainted_pools(outcome.cluster) for taint in pool.own_taints}
    for rule in dig_maps(obj, "spec", "rules"):
        for taint in map(Taint.read, dig_maps(rule, "taints")):
            if _is_dropped(taint.key) and taint not in written:
                yield taint.key, f"has the taint {taint}, which NFD may not set"


def _switch_flaw(cluster: Cluster) -> tuple[str, str] | None:
    if not cluster.configures("nfd"):
        return "gpufleet writes no NodeFeatureRule", "Use `operators.nfd.manage: config`."
    if not (cluster.is_openshift or cluster.installs("nfd")):
        fix = "Have them set `master.enableTaints: true` in NFD's chart, and then `ignore` this."
        return "someone else installs NFD, whose taints are off by default", fix
    if cluster.is_openshift and version_tuple(cluster.spec.version) < (4, 17):
        return "NFD sets no taints before OpenShift 4.17", "Use `oc adm taint` or `oc adm cordon`."
    return None


@checks_model(NOT_SET)
def something_sets_the_taints(cluster: Cluster) -> Iterator[Problem]:
    flaw = _switch_flaw(cluster)
    is_old = cluster.is_openshift and version_tuple(cluster.spec.version) < (4, 19)
    for pool in cluster.pools.values():
        path, by_nfd = (*pool.path, "taints"), pool.spec.taints and not pool.spec.autoscale
        if by_nfd and pool.found_by == "selector":
            yield Problem(path, f"no rule of NFD's can find pool {pool.name}, which goes by labels")
        elif flaw and (by_nfd or pool.maintenance):
            yield Problem(path if by_nfd else (*pool.path, "maintenance"), *flaw)
        elif by_nfd and is_old and any(taint.effect == "NoExecute" for taint in pool.own_taints):
            message = "before OpenShift 4.19, a NoExecute taint evicts the worker that sets it"
            yield Problem(path, message, "Use NoSchedule.")


@checks_values("nfd")
def values_keep_the_taints(cluster: Cluster, values: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if needs_taints(cluster) and dig(values, "master", "enableTaints") is not True:
        yield "master.enableTaints", "makes NFD ignore `taints` and `maintenance`"


@checks_edited(NOT_SET, "NodeFeatureDiscovery")
def patches_keep_the_taints(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    if needs_taints(outcome.cluster) and not is_on(obj, "spec", "enableTaints"):
        yield "enableTaints", "ignores `taints` and `maintenance`", "Leave `enableTaints` on."


@checks_model(NOT_TOLERATED)
def some_worker_is_left(cluster: Cluster) -> Iterator[Problem]:
    pools = list(cluster.pools.values())
    ours = [p for p in tainted_pools(cluster) if any(t.repels for t in p.own_taints)]
    if ours and cluster.complete and all(any(t.repels for t in p.taints) for p in pools):
        message = (
            "every pool is tainted, so the operators need a worker that the spec does not list"
        )
        yield Problem((*ours[0].path, "taints"), message)


@checks_outcome(NOT_TOLERATED)
def volumes_can_be_mounted(outcome: Outcome) -> Iterator[Problem]:
    pools = outcome.cluster.pools.values()
    # The usual taint of GPU nodes is left to the cluster's README, as a prerequisite.
    tainted = {p.name for p in pools for t in p.own_taints if t.repels and t.key != GPU_RESOURCE}
    matcher, users = NodeMatcher(outcome.cluster) if tainted else None, dict[str, list[str]]()
    for obj in outcome.built.objects() if matcher else ():
        for template, _ in pod_templates(obj):
            if matcher and any(
                "persistentVolumeClaim" in v for v in dig_maps(template, "spec", "volumes")
            ):
                for name in tainted.intersection(p.name for p in matcher.pools_for(template)):
                    users.setdefault(name, []).append(str(outcome.built.origin(obj).path[-1]))
    for name, found in users.items():
        message = (
            f"the storage driver of {listing(dict.fromkeys(found))} must tolerate the taints "
            f"of pool {name}"
        )
        yield Problem(("pools", name, "taints"), message)
