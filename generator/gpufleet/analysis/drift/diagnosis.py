"""One node against its pool. Checks run from cause to symptom, and a cause ends its line."""

from collections.abc import Iterator, Sequence

from gpufleet.dumps.nodes import LiveNode
from gpufleet.extension.drifting import Difference, DriftChecks
from gpufleet.extension.rules import Outcome
from gpufleet.kube.objects import Object
from gpufleet.model.cluster import Cluster, Pool

# Taints that follow a node's condition, or an autoscaler's plan to remove it.
_PASSING_TAINTS = ("node.kubernetes.io/", "ToBeDeletedByClusterAutoscaler", "karpenter.sh/")


def diagnose(
    outcome: Outcome, pool: Pool, node: LiveNode, features: Sequence[DriftChecks]
) -> Iterator[Difference]:
    cluster = outcome.cluster
    faults = (each.node_fault(cluster, pool, node) for each in features if each.node_fault)
    if fault := _not_ready(node.unready) if node.unready else next(filter(None, faults), None):
        yield fault
        return
    cause, fix = "Someone is draining it, or forgot to uncordon it.", "Run `kubectl uncordon`."
    is_explained = False
    for checks in features:
        found = list(filter(None, checks.differences(outcome, pool, node)))
        yield from found
        if checks.draining and (draining := checks.draining(node)):
            cause, fix = draining, "Wait."
            is_explained |= bool(found)
    if node.cordoned and not is_explained:
        yield Difference("cordoned", "is cordoned, so it takes no new pods", cause, fix)
    yield from _taints(cluster, pool, node)


def _not_ready(condition: Object) -> Difference:
    cause = "Its kubelet no longer reports: the machine is off, hung or cut off."
    if str(condition.get("status")) == "False":
        reason = condition.get("message") or condition.get("reason") or "not ready"
        cause = f"Its kubelet says: {reason}"
    fix = "Bring the node back. Its labels and resources say nothing until then."
    return Difference("node-not-ready", "is NotReady", cause, fix)


def _taints(cluster: Cluster, pool: Pool, node: LiveNode) -> Iterator[Difference]:
    """Operands tolerate everything, so a taint matters only to the spec's workloads."""
    if not any(workload.pool is pool for workload in cluster.workloads.values()):
        return
    for taint in node.taints:
        key, value, effect = (str(taint.get(part) or "") for part in ("key", "value", "effect"))
        if effect == "PreferNoSchedule" or key.startswith(_PASSING_TAINTS):
            continue
        written = f"{key}={value}:{effect}" if value else f"{key}:{effect}"
        # Written without a value, a taint stands for every value.
        if not {written, f"{key}:{effect}", f"{key}=:{effect}"}.intersection(pool.spec.tolerate):
            cause = "The pool's `tolerate` lacks it, so its workloads stay off this node."
            fix = f'Add "{written}" to `pools.{pool.name}.tolerate`, or remove the taint.'
            yield Difference("untolerated-taint", f"has the taint {written}", cause, fix)
