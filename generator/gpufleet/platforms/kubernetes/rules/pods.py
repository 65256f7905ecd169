"""Pods that the API server or the kubelet would refuse, or that would lose their GPU."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from gpufleet.extension.inspection import blame, edited, edited_pods, is_on
from gpufleet.extension.object_checks import ADDED_VOLUMES, Flaw, checks_edited
from gpufleet.extension.rules import Outcome, Problem, checks_outcome, error, warning
from gpufleet.findings import listing, nearest
from gpufleet.kube.kinds import kinds
from gpufleet.kube.objects import Object, containers, describe, dig_map, dig_maps, pod_templates
from gpufleet.kube.quantities import (
    MIB,
    NANO,
    amount,
    container_requests,
    pod_requests,
    respell_bytes,
)
from gpufleet.kube.selectors import by_label_selector, selects
from gpufleet.model.capacity import node_resources
from gpufleet.model.pools import is_gpu_resource
from gpufleet.platforms.kubernetes.rules.admission import refusal
from gpufleet.platforms.kubernetes.rules.objects import is_known_workload
from gpufleet.platforms.rules.scheduling import NOT_ADVERTISED

INVALID_POD = error(
    "pod-invalid",
    reason="The API server or the kubelet refuses such a pod, although its fields are all known.",
    fix="Correct the pod; `gpufleet show` prints it.",
    source="the API server's validation",
)
GPU_LOST = error(
    "workload-without-gpu",
    reason="A merge patch replaces a list whole, so one that names `containers` drops the GPU "
    "request, the command and the mounts.",
    fix="Use the workload's `pod`, which matches containers by name, or a patch with `ops`.",
    source="RFC 7386",
)
PRIVILEGED = warning(
    "privileged-gpu-pod",
    reason="A privileged container sees every GPU and port of its node, whatever it requests.",
    fix="Remove `privileged`, and add the capabilities that it needs.",
    source="NVIDIA/nvidia-container-toolkit internal/config/image/",
)


def _repeated(entries: list[dict[str, Any]], key: str) -> list[str]:
    return [name for name, n in Counter(str(e.get(key)) for e in entries).items() if n > 1]


def _volume_flaws(obj: Object, template: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    volumes = dig_maps(template, "spec", "volumes")
    volumes += [{"name": name} for name in ADDED_VOLUMES.get(obj["kind"], ())]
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
    of_pod = dig_map(template, "spec", "securityContext")
    for container in containers(template):
        name, resources = str(container.get("name")), dig_map(container, "resources")
        if not container.get("image"):
            fix = "Add `image`. To change the container that gpufleet makes, call it `main`."
            yield name, f"has no image for the container {name}", fix
        context = of_pod | dig_map(container, "securityContext")
        if context.get("runAsNonRoot") is True and context.get("runAsUser") == 0:
            why = "MPI and RDMA containers run as root, whatever the pod says"
            fix = f"Remove `runAsNonRoot`: {why}."
            yield "runAsNonRoot", f"runs the container {name} as root, but forbids that", fix
        requests, limits = dig_map(resources, "requests"), dig_map(resources, "limits")
        if 0 < (amount(str(limits.get("memory"))) or 0) < MIB:
            written = str(limits["memory"])
            fix = f"Write {respell_bytes(written) or '512Mi'}: without Mi or Gi it counts bytes."
            yield "memory", f"limits the container {name} to less than 1Mi with {written}", fix
        for key in {**requests, **limits}:
            limit = amount(str(limits.get(key)), NANO)
            request = amount(str(requests[key]), NANO) if key in requests else limit
            if "/" in key and request is not None and (request != limit or request % NANO):
                fix = "Give a whole number in `limits` alone. For part of a GPU, use `sharing`."
                yield key, f"needs one whole number as both request and limit of {key}", fix
            elif request is not None and limit is not None and request > limit:
                yield key, f"requests more {key} than its limit", "Raise the limit."


def _controller_flaws(obj: Object, template: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    if obj["apiVersion"] == "apps/v1":
        selector = by_label_selector(dig_map(obj, "spec", "selector"))
        if not selects(selector, dig_map(template, "metadata", "labels")):
            yield "labels", "does not select its own pods", "Make `selector` match their labels."
        allowed: tuple[str | None, ...] = (None, "Always")
    elif obj["apiVersion"] == "batch/v1":
        allowed = ("Never", "OnFailure")
    else:
        return
    if dig_map(template, "spec").get("restartPolicy") not in allowed:
        fix = f"Use {' or '.join(filter(None, allowed))}."
        yield "restartPolicy", "has a restartPolicy that its kind does not allow", fix


@checks_edited(INVALID_POD)
def pods_are_valid(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    # A kind that gpufleet does not know may have a controller that completes its pods.
    is_known = "." not in obj["apiVersion"] or is_known_workload(obj)
    for template, _ in pod_templates(obj) if is_known else ():
        yield from _volume_flaws(obj, template)
        yield from _container_flaws(template)
        yield from _controller_flaws(obj, template)


@checks_outcome(GPU_LOST)
def workloads_keep_their_gpus(outcome: Outcome) -> Iterator[Problem]:
    with_gpus = {demand.path for demand in outcome.built.demands}
    for obj in edited(outcome, *kinds("workload")):
        path = outcome.built.origin(obj).path
        # A pod without an image has its own finding.
        pods = [containers(template) for template, _ in pod_templates(obj)]
        is_whole = pods and all(container.get("image") for pod in pods for container in pod)
        if path[:1] == ("workloads",) and path not in with_gpus and is_whole:
            yield blame(outcome, obj, "containers", f"{describe(obj)} no longer requests a GPU")


@checks_outcome(INVALID_POD)
def volumes_leave_ours_alone(outcome: Outcome) -> Iterator[Problem]:
    paths = {each.path for each in outcome.cluster.workloads.values() if each.spec.volumes}
    touched = {id(obj) for obj in outcome.edited}
    for obj in outcome.built.objects(*kinds("workload")) if paths else ():
        path = outcome.built.origin(obj).path
        for template, _ in pod_templates(obj) if path in paths and id(obj) not in touched else ():
            for word, flaw, fix in _volume_flaws(obj, template):
                yield Problem((*path, "volumes", word), f"{describe(obj)} {flaw}", fix)


@checks_edited(PRIVILEGED)
def gpu_containers_are_confined(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    for template, _ in pod_templates(obj):
        for container in containers(template):
            has_gpu = any(map(is_gpu_resource, container_requests(container)))
            is_privileged = has_gpu and is_on(container, "securityContext", "privileged")
            if is_privileged and not refusal(outcome, obj, template):
                yield "privileged", "is privileged, so it sees every GPU of its node"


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
            siblings = [key.rpartition("/")[2] for key in known if key.startswith(f"{prefix}/")]
            if close := nearest(name, sorted(siblings)):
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


@checks_edited(NOT_ADVERTISED)
def other_kinds_ask_for_what_there_is(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    """For kinds, such as an InferenceService, whose pods gpufleet cannot count."""
    if not any(pod_templates(obj)) and (asked := set(filter(is_gpu_resource, _requested(obj)))):
        offered = {key for pool in outcome.cluster.pools.values() for key in pool.advertised}
        fix = f"Use one of: {listing(sorted(filter(is_gpu_resource, offered)))}."
        for resource in sorted(asked - offered):
            yield resource, f"asks for {resource}, which no pool advertises", fix
