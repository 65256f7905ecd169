"""A server's autoscaler against its pool, its tenant and its metrics."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpufleet.extension import shared_rules
from gpufleet.extension.inspection import blame, is_changed, namespace_of
from gpufleet.extension.rules import Outcome, Problem, checks_model, checks_outcome, error, warning
from gpufleet.features.vllm.fields import VllmFields
from gpufleet.features.vllm.figures import Server, servers
from gpufleet.kube.objects import Object, describe, identity
from gpufleet.kube.scaling import replica_range, target_of
from gpufleet.model import capacity
from gpufleet.model.cluster import Cluster

_KEDA = "kedacore/keda apis/keda/v1alpha1/scaledobject_webhook.go"

BROKEN = error(
    "autoscale-invalid",
    reason="KEDA refuses a maximum below the minimum, and a second autoscaler for one Deployment. "
    "A server without pods or without a scrape has no metric, so nothing scales it.",
    fix="Keep `replicas` between 1 and `autoscale.max`.",
    source=_KEDA,
)
OUT_OF_REACH = warning(
    "autoscale-max-out-of-reach",
    reason=(
        "Under load, the replicas beyond the pool, the quota or the tenant's share stay Pending."
    ),
    fix="Lower `autoscale.max`, or give it more GPUs.",
    source="the Kubernetes scheduler",
)


def _scaled(outcome: Outcome) -> Iterator[tuple[Server, list[Object]]]:
    scalers: dict[object, list[Object]] = {}
    for obj in outcome.built.objects("ScaledObject", "HorizontalPodAutoscaler"):
        scalers.setdefault(target_of(obj), []).append(obj)
    for server in servers(outcome.cluster, outcome.built) if scalers else ():
        own = scalers.get(identity(server.demand.obj)[1:], [])
        if own and own[0]["kind"] == "ScaledObject":
            yield server, own


def _at(
    outcome: Outcome,
    server: Server,
    obj: Object,
    key: tuple[str, ...],
    message: str,
    fix: str | None = None,
) -> Problem:
    if is_changed(outcome, obj):
        return blame(outcome, obj, "ReplicaCount", message, fix)
    return Problem((*server.workload.path, *key), message, fix)


@checks_outcome(BROKEN)
def autoscalers_can_work(outcome: Outcome) -> Iterator[Problem]:
    for server, (scaler, *others) in _scaled(outcome):
        (least, most), name = replica_range(scaler), server.workload.name
        monitors = outcome.built.objects("ServiceMonitor", "PodMonitor")
        is_scraped = any(namespace_of(each) == namespace_of(scaler) for each in monitors)
        if others:
            message = f"{describe(others[0])} is a second autoscaler of {name}"
            yield blame(outcome, others[0], "scaleTargetRef", message, "Remove one of the two.")
        elif not server.spec.autoscale:
            continue
        elif least < 1:
            yield _at(
                outcome, server, scaler, ("replicas",), f"nothing would wake {name} from 0 replicas"
            )
        elif most < least:
            yield _at(
                outcome,
                server,
                scaler,
                ("autoscale", "max"),
                f"{name} would grow from {least} to {most} replicas",
            )
        elif not is_scraped:
            message = f"nothing scrapes the metrics by which {name} is scaled"
            yield Problem((*server.workload.path, "autoscale"), message, "Keep its ServiceMonitor.")


@checks_outcome(OUT_OF_REACH)
def maxima_fit(outcome: Outcome) -> Iterator[Problem]:
    """With everything else running, and every autoscaler at its maximum."""
    if not (scaled := list(_scaled(outcome))):
        return
    cluster, built = outcome.cluster, outcome.built
    more = [
        replace(s.demand, pods=max(replica_range(own[0])[1] - s.demand.pods, 0))
        for s, own in scaled
    ]
    whole = replace(
        cluster, pools={n: replace(p, maintenance=[]) for n, p in cluster.pools.items()}
    )
    placed = capacity.place(whole, built.demands + more, built.quotas, outcome.queues_once_repaired)
    starts = {each.demand.name: each.running for each in placed.placements[: len(built.demands)]}
    for (server, own), extra in zip(scaled, placed.placements[len(built.demands) :], strict=True):
        demand = server.demand
        if extra.running < extra.demand.pods and starts[demand.name] == demand.pods:
            limits = {capacity.QUOTA: "its quota", capacity.QUEUE: "its tenant's share"}
            limit = limits.get(extra.short_of or "", f"pool {server.pool.name}")
            most, room = demand.pods + extra.demand.pods, demand.pods + extra.running
            message = f"{demand.name} may grow to {most} replicas, and {limit} has room for {room}"
            yield _at(outcome, server, own[0], ("autoscale", "max"), message)


@checks_model(shared_rules.NAME_TOO_LONG)
def names_fit_keda(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads_of(VllmFields):
        if workload.fields(VllmFields).autoscale:
            name = f"keda-hpa-{workload.name}"
            yield from shared_rules.too_long(workload.path, f"the autoscaler {name}", len(name), 63)


@checks_model(shared_rules.NO_MONITOR_LABELS, on=("kubernetes",))
def scrapes_are_selected(cluster: Cluster) -> Iterator[Problem]:
    for workload in () if cluster.spec.monitoring else cluster.workloads_of(VllmFields):
        if workload.fields(VllmFields).autoscale:
            message = f"the ServiceMonitor of {workload.name} has no labels"
            yield Problem((*workload.path, "autoscale"), message)
