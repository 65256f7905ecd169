"""Pods that the device plugin would refuse, or that would hang under MPS."""

from collections.abc import Iterator
from typing import Any

from gpufleet.extension.inspection import blame, namespace_of
from gpufleet.extension.node_matching import NodeMatcher
from gpufleet.extension.rules import Outcome, Problem, checks_outcome, error, warning
from gpufleet.features.gpu.rules.sharing import MPS_ON_MIG, SHM_ON_MPS, refuses_several_shares
from gpufleet.findings import listing
from gpufleet.kube.objects import Object, containers, describe, dig, dig_maps, pod_templates
from gpufleet.kube.quantities import container_requests
from gpufleet.model.cluster import Pool
from gpufleet.model.demand import Demand
from gpufleet.model.pools import is_gpu_resource

_PLUGIN = "NVIDIA/k8s-device-plugin"

SEVERAL_SHARES = error(
    "several-shares-for-one-pod",
    reason="Two shares may lie on one GPU, and give no more compute than one. The pod is "
    "scheduled, and then the device plugin refuses it.",
    fix="Ask for one share, or use whole GPUs. `sharing.allowMultiple` lifts the limit.",
    source=f"{_PLUGIN} internal/rm/rm.go",
)
MAY_GET_SHARES = warning(
    "pod-may-land-on-shares",
    reason="Whole GPUs and shares have the same resource name, and a node with shares refuses a "
    "container that asks for several.",
    fix="Select a pool of whole GPUs, with `gpufleet.io/pool` in the pod's `nodeSelector`.",
    source=f"{_PLUGIN} internal/rm/rm.go",
)
MPS_USERS = warning(
    "mps-users-differ",
    reason="A node's MPS daemon serves one user id at a time, so another's pods hang. OpenShift "
    "gives each namespace its own.",
    fix="Run the pool's pods as one user: on OpenShift in one namespace, elsewhere with one "
    "`runAsUser` in `pod.securityContext`.",
    source=f"{_PLUGIN} cmd/mps-control-daemon/mps/daemon.go",
)


def _gpu_containers(
    outcome: Outcome, demands: list[Demand]
) -> Iterator[tuple[Object, dict[str, Any], dict[str, Any], str, list[Pool]]]:
    """The GPU containers behind these demands, with their resource and the pools that have it."""
    if not demands:
        return
    matcher, paths = NodeMatcher(outcome.cluster), {demand.path for demand in demands}
    for obj in outcome.built.objects():
        for template, _ in pod_templates(obj) if outcome.built.origin(obj).path in paths else ():
            for container in containers(template):
                for resource in filter(is_gpu_resource, container_requests(container)):
                    pools = [p for p in matcher.pools_for(template) if resource in p.advertised]
                    yield obj, template, container, resource, pools


def _greedy_containers(outcome: Outcome) -> Iterator[tuple[Object, str, bool]]:
    """Those that some pool would refuse, and whether every one of their pools would."""
    cluster = outcome.cluster
    strict = {name for name, pool in cluster.pools.items() if refuses_several_shares(cluster, pool)}
    greedy = [d for d in outcome.built.demands if strict & set(d.pools) and _asks_for_several(d)]
    for obj, _, container, resource, pools in _gpu_containers(outcome, greedy):
        shares = container_requests(container)[resource]
        refusing = [
            pool.name
            for pool in pools
            if pool.name in strict and any(o.sharing for o in pool.offers if o.resource == resource)
        ]
        if shares > 1 and refusing:
            asks = f"asks for {shares} of {resource}, which pool {listing(refusing)} shares"
            yield obj, f"{describe(obj)} {asks}", len(refusing) == len(pools)


def _asks_for_several(demand: Demand) -> bool:
    return any(n > 1 and is_gpu_resource(key) for key, n in demand.requests.items())


@checks_outcome(SEVERAL_SHARES)
def containers_take_one_share(outcome: Outcome) -> Iterator[Problem]:
    for obj, message, is_everywhere in _greedy_containers(outcome):
        path = outcome.built.origin(obj).path
        if is_everywhere and not outcome.has_consequence(path, "shares"):
            is_written = outcome.cluster.source.has(*path, "gpus")
            problem = blame(outcome, obj, "nvidia.com/", message)
            yield Problem((*path, "gpus"), message) if is_written else problem


@checks_outcome(MAY_GET_SHARES)
def greedy_containers_avoid_shares(outcome: Outcome) -> Iterator[Problem]:
    for obj, message, is_everywhere in _greedy_containers(outcome):
        if not is_everywhere:
            yield blame(outcome, obj, "nvidia.com/", message)


def _on_mps(outcome: Outcome) -> list[Demand]:
    pools = outcome.cluster.pools
    return [d for d in outcome.built.demands if any(pools[name].uses_mps for name in d.pools)]


def _user(outcome: Outcome, obj: Object, *holders: Any) -> str:
    """An image that names no user runs as root, and most CUDA images name none."""
    for holder in holders:
        if (uid := dig(holder, "securityContext", "runAsUser")) is not None:
            return f"user {uid}"
    return f"the user of {namespace_of(obj)}" if outcome.cluster.is_openshift else "user 0"


@checks_outcome(MPS_USERS)
def mps_pods_have_one_user(outcome: Outcome) -> Iterator[Problem]:
    first: dict[str, tuple[Object, str]] = {}
    for obj, template, container, _, pools in _gpu_containers(outcome, _on_mps(outcome)):
        user = _user(outcome, obj, container, template.get("spec"))
        for pool in (pool for pool in pools if pool.uses_mps):
            other, theirs = first.setdefault(pool.name, (obj, user))
            if theirs != user and not outcome.is_refused(pool.path, MPS_ON_MIG):
                message = (
                    f"on MPS pool {pool.name}, {describe(obj)} runs as {user} "
                    f"and {describe(other)} as {theirs}"
                )
                yield blame(outcome, obj, "runAsUser", message)._replace(about=pool.path)
                break


@checks_outcome(SHM_ON_MPS)
def mps_pods_mount_no_shm(outcome: Outcome) -> Iterator[Problem]:
    for obj, _, container, _, pools in _gpu_containers(outcome, _on_mps(outcome)):
        mounts = [mount.get("mountPath") for mount in dig_maps(container, "volumeMounts")]
        if "/dev/shm" in mounts and pools and all(pool.uses_mps for pool in pools):
            yield blame(outcome, obj, "/dev/shm", f"{describe(obj)} mounts /dev/shm on an MPS pool")
