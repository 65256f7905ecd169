"""Pods that the API server or the kubelet would refuse, or that would lose their GPU."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from gpufleet.extension.inspection import blame, edited, edited_pods, is_on, namespace_of
from gpufleet.extension.node_matching import NodeMatcher, selects_labels
from gpufleet.extension.rules import Outcome, Problem, checks_outcome, declare
from gpufleet.features.gpu.rules.sharing import MPS_ON_MIG, RANKS_SHARE_A_GPU, SHM_ON_MPS
from gpufleet.findings import listing, nearest
from gpufleet.kube.objects import (
    Object,
    containers,
    describe,
    dig,
    dig_map,
    dig_maps,
    pod_templates,
)
from gpufleet.kube.quantities import quantity
from gpufleet.kube.requests import container_requests, pod_requests
from gpufleet.model.capacity import Demand, node_resources
from gpufleet.model.cluster import Pool
from gpufleet.model.pools import is_gpu_resource
from gpufleet.platforms.kubernetes.rules.admission import refusal
from gpufleet.platforms.rules.scheduling import NOT_ADVERTISED
from gpufleet.platforms.rules.unused_keys import allows_several_shares

_PLUGIN = "NVIDIA/k8s-device-plugin"
# The MPI operator adds these to a job's pods.
_MPI_VOLUMES = ("ssh-auth", "mpi-job-config")

INVALID_POD = declare(
    "pod-invalid",
    "error",
    reason="The API server or the kubelet refuses such a pod, although its fields are all known.",
    fix="Correct the pod; `gpufleet show` prints it.",
    source="the API server's validation",
)
GPU_LOST = declare(
    "workload-without-gpu",
    "error",
    reason="A merge patch replaces a list whole, so one that names `containers` drops the GPU "
    "request, the command and the mounts.",
    fix="Use the workload's `pod`, which matches containers by name, or a patch with `ops`.",
    source="RFC 7386",
)
SEVERAL_SHARES = declare(
    "several-shares-for-one-pod",
    "error",
    reason="Two shares may lie on one GPU, and give no more compute than one. The pod is "
    "scheduled, and then the device plugin refuses it.",
    fix="Ask for one share, or use whole GPUs. `sharing.allowMultiple` lifts the limit.",
    source=f"{_PLUGIN} internal/rm/rm.go",
)
MAY_GET_SHARES = declare(
    "pod-may-land-on-shares",
    "warning",
    reason="Whole GPUs and shares have the same resource name, and a node with shares refuses a "
    "container that asks for several.",
    fix="Select a pool of whole GPUs, with `gpufleet.io/pool` in the pod's `nodeSelector`.",
    source=f"{_PLUGIN} internal/rm/rm.go",
)
MPS_USERS = declare(
    "mps-users-differ",
    "warning",
    reason="A node's MPS daemon serves one user id at a time, so another's pods hang. OpenShift "
    "gives each namespace its own.",
    fix="Run the pool's pods as one user: on OpenShift in one namespace, elsewhere with one "
    "`runAsUser` in `pod.securityContext`.",
    source=f"{_PLUGIN} cmd/mps-control-daemon/mps/daemon.go",
)
PRIVILEGED = declare(
    "privileged-gpu-pod",
    "warning",
    reason="A privileged container sees every GPU and port of its node, whatever it requests.",
    fix="Remove `privileged`, and add the capabilities that it needs.",
    source="NVIDIA/nvidia-container-toolkit internal/config/image/",
)


def _repeated(entries: list[dict[str, Any]], key: str) -> list[str]:
    return [name for name, n in Counter(str(e.get(key)) for e in entries).items() if n > 1]


def _volume_flaws(obj: Object, template: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    volumes = dig_maps(template, "spec", "volumes")
    volumes += [{"name": name} for name in _MPI_VOLUMES if obj["kind"] == "MPIJob"]
    for name in _repeated(volumes, "name"):
        yield name, f"has two volumes called {name}", "Rename the volume."
    claims = [dig_map(claim, "metadata") for claim in dig_maps(obj, "spec", "volumeClaimTemplates")]
    names = {str(volume.get("name")) for volume in volumes + claims}
    for container in containers(template):
        mounts = dig_maps(container, "volumeMounts")
        for path in _repeated(mounts, "mountPath"):
            yield path, f"mounts two volumes at {path}", "Mount one of them elsewhere."
        for name in (str(mount["name"]) for mount in mounts if "name" in mount):
            if name not in names:
                yield name, f"mounts {name}, which is not among its volumes", "Add the volume."


def _container_flaws(template: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    for name in _repeated(containers(template), "name"):
        yield name, f"has two containers called {name}", "Rename one."
    for container in containers(template):
        name, resources = str(container.get("name")), dig_map(container, "resources")
        if not container.get("image"):
            fix = "Add `image`. To change the container that gpufleet makes, call it `main`."
            yield name, f"has no image for the container {name}", fix
        context = dig_map(template, "spec", "securityContext") | dig_map(
            container, "securityContext"
        )
        if context.get("runAsNonRoot") is True and context.get("runAsUser") == 0:
            fix = (
                "Remove `runAsNonRoot`: MPI and RDMA containers run as root, whatever the pod says."
            )
            yield "runAsNonRoot", f"runs the container {name} as root, but forbids that", fix
        requests, limits = dig_map(resources, "requests"), dig_map(resources, "limits")
        for key in {**requests, **limits}:
            limit, request = quantity(limits.get(key)), quantity(requests.get(key, limits.get(key)))
            if "/" in key and request is not None and (request != limit or request % 1):
                fix = "Give a whole number in `limits` alone. For part of a GPU, use `sharing`."
                yield key, f"needs one whole number as both request and limit of {key}", fix
            elif request is not None and limit is not None and request > limit:
                yield key, f"requests more {key} than its limit", "Raise the limit."


def _controller_flaws(obj: Object, template: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    if obj["apiVersion"] == "apps/v1":
        if not selects_labels(
            dig_map(obj, "spec", "selector"), dig_map(template, "metadata", "labels")
        ):
            yield "labels", "does not select its own pods", "Make `selector` match their labels."
        allowed: tuple[str | None, ...] = (None, "Always")
    elif obj["apiVersion"] == "batch/v1":
        allowed = ("Never", "OnFailure")
    else:
        return
    if dig(template, "spec", "restartPolicy") not in allowed:
        fix = f"Use {' or '.join(filter(None, allowed))}."
        yield "restartPolicy", "has a restartPolicy that its kind does not allow", fix


@checks_outcome(INVALID_POD)
def pods_are_valid(outcome: Outcome) -> Iterator[Problem]:
    for obj, template in edited_pods(outcome):
        # A kind that gpufleet does not know may have a controller that completes its pods.
        if "." in obj["apiVersion"] and obj["kind"] != "MPIJob":
            continue
        flaws = (*_volume_flaws(obj, template), *_container_flaws(template))
        for word, flaw, fix in (*flaws, *_controller_flaws(obj, template)):
            yield blame(outcome, obj, word, f"{describe(obj)} {flaw}", fix)


@checks_outcome(GPU_LOST)
def workloads_keep_their_gpus(outcome: Outcome) -> Iterator[Problem]:
    with_gpus = {demand.path for demand in outcome.built.demands}
    for obj in edited(outcome, "Deployment", "Job", "MPIJob"):
        path = outcome.built.origin(obj).path
        # A pod without an image has its own finding.
        pods = [containers(template) for template, _ in pod_templates(obj)]
        is_whole = pods and all(container.get("image") for pod in pods for container in pod)
        if path[:1] == ("workloads",) and path not in with_gpus and is_whole:
            yield blame(outcome, obj, "containers", f"{describe(obj)} no longer requests a GPU")


@checks_outcome(INVALID_POD)
def volumes_leave_ours_alone(outcome: Outcome) -> Iterator[Problem]:
    paths = {load.path for load in outcome.cluster.workloads.values() if load.spec.volumes}
    touched = {id(obj) for obj in outcome.edited}
    for obj in outcome.built.objects("Deployment", "Job", "MPIJob") if paths else ():
        path = outcome.built.origin(obj).path
        for template, _ in pod_templates(obj) if path in paths and id(obj) not in touched else ():
            for word, flaw, fix in _volume_flaws(obj, template):
                yield Problem((*path, "volumes", word), f"{describe(obj)} {flaw}", fix)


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
    strict = {
        name
        for name, pool in cluster.pools.items()
        if pool.spec.sharing and not allows_several_shares(cluster, name)
    }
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
        if is_everywhere and not outcome.is_refused(path, RANKS_SHARE_A_GPU):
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


@checks_outcome(PRIVILEGED)
def gpu_containers_are_confined(outcome: Outcome) -> Iterator[Problem]:
    for obj, template in edited_pods(outcome):
        for container in containers(template):
            has_gpu = any(map(is_gpu_resource, container_requests(container)))
            is_privileged = has_gpu and is_on(container, "securityContext", "privileged")
            if is_privileged and not refusal(outcome, obj, template):
                message = f"{describe(obj)} is privileged, so it sees every GPU of its node"
                yield blame(outcome, obj, "privileged", message)


@checks_outcome(NOT_ADVERTISED)
def resources_are_spelt_right(outcome: Outcome) -> Iterator[Problem]:
    """Any other unknown resource may come from a device plugin that gpufleet does not set up."""
    cluster = outcome.cluster
    known = {key for pool in cluster.pools.values() for key in node_resources(cluster, pool)}
    for obj, template in edited_pods(outcome):
        for resource in pod_requests(template):
            prefix, _, name = resource.rpartition("/")
            if resource in known or is_gpu_resource(resource):
                continue
            siblings = sorted(
                key.rpartition("/")[2] for key in known if key.startswith(f"{prefix}/")
            )
            if close := nearest(name, siblings):
                message = f"{describe(obj)} asks for {resource}, which no pool advertises"
                yield blame(outcome, obj, resource, message, f'Did you mean "{prefix}/{close}"?')


def _requested(value: Any, key: str = "") -> Iterator[str]:
    """The names under every `limits` and `requests` in an object."""
    if isinstance(value, dict):
        yield from value if key in ("limits", "requests") else ()
        for name, inner in value.items():
            yield from _requested(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from _requested(inner)


@checks_outcome(NOT_ADVERTISED)
def other_kinds_ask_for_what_there_is(outcome: Outcome) -> Iterator[Problem]:
    """For kinds, such as an InferenceService, whose pods gpufleet cannot count."""
    offered = {key for pool in outcome.cluster.pools.values() for key in pool.advertised}
    for obj in outcome.edited:
        if not any(pod_templates(obj)):
            for resource in sorted(set(filter(is_gpu_resource, _requested(obj))) - offered):
                message = f"{describe(obj)} asks for {resource}, which no pool advertises"
                fix = f"Use one of: {listing(sorted(filter(is_gpu_resource, offered)))}."
                yield blame(outcome, obj, resource, message, fix)
