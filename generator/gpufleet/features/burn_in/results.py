"""The result of each test, from its Job, its pod and its log."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from gpufleet.extension.pods import NAME_LABEL
from gpufleet.extension.verifying import Status
from gpufleet.features.burn_in import marks
from gpufleet.features.burn_in.build import NODES_ANNOTATION, WORKER_LINE, runs_nccl
from gpufleet.features.burn_in.fields import BurnInFields
from gpufleet.features.burn_in.logs import Log, read_log
from gpufleet.kube.objects import Object, dig_maps, text
from gpufleet.model.cluster import Workload
from gpufleet.tools.kubectl import Kubectl


class Result(NamedTuple):
    nodes: tuple[str, ...]
    status: Status
    # A word for programs, such as `slow`, and the same in full.
    cause: str = ""
    detail: str = ""
    bandwidth: float | None = None
    # Those of its nodes that the log itself blames.
    culprits: frozenset[str] = frozenset()


def results(workload: Workload, tests: list[Object], kubectl: Kubectl) -> list[Result]:
    """`tests` are the objects in Git. Those of an earlier run have other names."""
    scope = f"--namespace={workload.namespace}"
    jobs = {job["metadata"]["name"]: job for job in kubectl.items("jobs", scope)}
    pods = kubectl.items("pods", scope, f"--selector={NAME_LABEL}={workload.name}")
    pods.sort(key=lambda pod: text(pod, "metadata", "creationTimestamp"))
    by_owner: dict[str, list[Object]] = {}
    for pod in pods:
        for owner in dig_maps(pod, "metadata", "ownerReferences"):
            by_owner.setdefault(text(owner, "name"), []).append(pod)

    def result(test: Object) -> Result:
        name = test["metadata"]["name"]
        job = f"{name}-launcher" if test["kind"] == "MPIJob" else name
        nodes = tuple(text(test, "metadata", "annotations", NODES_ANNOTATION).split(","))
        if job not in jobs:
            return Result(nodes, "not-tested", "not-synced", f"the cluster has no Job {job}")
        own = by_owner.get(job, [])
        if not any(text(pod, "status", "phase") in ("Succeeded", "Failed") for pod in own[-1:]):
            return _without_an_end(nodes, jobs[job], own + by_owner.get(name, []))
        return _judged(workload, nodes, own[-1], kubectl.log(own[-1]))

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(result, tests))


def _without_an_end(nodes: tuple[str, ...], job: Object, pods: list[Object]) -> Result:
    for condition in dig_maps(job, "status", "conditions"):
        if condition.get("status") == "True" and condition.get("type") in ("Complete", "Failed"):
            why = text(condition, "reason") or text(condition, "type")
            return Result(nodes, "in-doubt", "no-log", f"it ended ({why}), and its pod is gone")
    for pod in pods:
        states = [each.get("state") for each in dig_maps(pod, "status", "containerStatuses")]
        reasons = [
            text(each, "message")
            for each in dig_maps(pod, "status", "conditions")
            if each.get("type") == "PodScheduled"
        ]
        if why := next(
            filter(None, [*reasons, *(text(s, "waiting", "reason") for s in states)]), ""
        ):
            return Result(nodes, "not-tested", "waiting", f"its pod waits: {why[:300]}")
    return Result(nodes, "not-tested", "running", "it has not finished")


def _judged(workload: Workload, nodes: tuple[str, ...], pod: Object, output: str | None) -> Result:
    has_failed, gpus = text(pod, "status", "phase") == "Failed", workload.offer.count
    if output is None:
        return Result(nodes, "in-doubt", "no-log", "its log cannot be read")
    if not runs_nccl(workload):
        if "Failed to" in output or "verification failed" in output:
            return Result(nodes, "failed", "error", "the CUDA sample failed on one of its GPUs")
        if has_failed or output.count("Test PASSED") != gpus:
            return Result(nodes, "in-doubt", "log-incomplete", "not every GPU reported a result")
        return Result(nodes, "passed")
    if has_failed and len(nodes) > 1 and output.startswith("ssh: ") and WORKER_LINE not in output:
        return Result(nodes, "not-tested", "waiting", "the two workers never ran together")
    log = read_log(output, gpus * len(nodes))
    mark = marks.node_mark(workload) if len(nodes) == 1 else marks.pair_mark(workload)
    result = Result(nodes, "failed", bandwidth=log.bandwidth)
    if fault := _fault(workload, log, mark, is_pair=len(nodes) > 1):
        cause, detail, culprits = fault
        return result._replace(
            cause=cause, detail=detail, culprits=frozenset(culprits) & set(nodes)
        )
    if log.bandwidth is not None and len(nodes) > 1 and not (mark or log.names_transport):
        detail = "it has no mark, and its log does not say that it used RDMA"
        return Result(nodes, "in-doubt", "log-incomplete", detail)
    if log.bandwidth is None or has_failed:
        detail = (
            "its pod failed, and its log does not say why"
            if has_failed
            else "its log is cut off or garbled"
        )
        return Result(nodes, "in-doubt", "log-incomplete", detail)
    return result._replace(status="passed")


def _fault(
    workload: Workload, log: Log, mark: int | None, *, is_pair: bool
) -> tuple[str, str, set[str]] | None:
    if log.wrong_values:
        return "wrong-values", f"{log.wrong_values} values came out wrong", set()
    if is_pair and log.over_tcp:
        return "tcp", "NCCL found no RDMA device, and had only TCP", log.over_tcp
    if log.failure:
        return "error", log.failure, set()
    if log.bandwidth is None:
        return None
    if is_pair and log.through_host and workload.fields(BurnInFields).gpu_direct:
        return "no-gpudirect", "RDMA went through host memory, without GPUDirect", log.through_host
    if mark and log.bandwidth < mark:
        return "slow", f"{log.bandwidth:.0f} GB/s is below the mark of {mark}", set()
    return None
