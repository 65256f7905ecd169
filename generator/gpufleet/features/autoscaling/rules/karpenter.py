"""Karpenter's objects, as they are after patches, and the pools that they are built from."""

from collections.abc import Iterator
from itertools import combinations

from gpufleet.extension.inspection import blame, is_changed
from gpufleet.extension.object_checks import Flaw, checks_edited
from gpufleet.extension.rules import Outcome, Problem, checks_model, checks_outcome, error, warning
from gpufleet.features.autoscaling.build import NODE_POOL_LABEL, unforeseen
from gpufleet.features.autoscaling.rules.pods import overlay_pools
from gpufleet.kube.kinds import kinds
from gpufleet.kube.objects import Object, describe, dig, dig_map, dig_maps, identity, text
from gpufleet.kube.quantities import amounts
from gpufleet.kube.selectors import HOSTNAME, INSTANCE_TYPE, ZONE
from gpufleet.model.cluster import EFA_RESOURCE, Cluster

_KARPENTER = "kubernetes-sigs/karpenter"
_AUTO_MODE = ("eks.amazonaws.com/instance-", "eks.amazonaws.com/compute-type=auto")
_RESTRICTED = ("cpu", "memory", "ephemeral-storage", "pods", EFA_RESOURCE)

BROKEN_POOL = error(
    "node-pool-broken",
    reason="Karpenter needs an instance type, and refuses its own labels in a template. A pool "
    "without a limit grows without end, and a node that keeps a start-up taint is never replaced.",
    fix="Take this out of the patch.",
    source=f"{_KARPENTER} pkg/apis/v1/nodepool.go",
)
BROKEN_OVERLAY = error(
    "node-overlay-broken",
    reason="An overlay without a NodePool applies to all. One with a restricted resource, or that "
    "clashes with another of its weight, is dropped. One count cannot hold for several sizes.",
    fix="Give each NodePool one instance type and one overlay, which holds only its GPU resources.",
    source=f"{_KARPENTER} pkg/controllers/nodeoverlay; pkg/apis/v1alpha1/nodeoverlay_validation.go",
)
MOVING_IMAGE = error(
    "node-image-not-pinned",
    reason="With @latest, each release of the AMI replaces every node, with no commit and no plan.",
    fix="Name a release, such as al2023@v20260724.",
    source="aws/karpenter-provider-aws pkg/apis/v1/ec2nodeclass.go",
)
EVICTS_JOBS = warning(
    "autoscaler-evicts-jobs",
    reason="A NodePool that consolidates busy nodes, or lets them expire, stops jobs midway. Both "
    "are Karpenter's defaults.",
    fix="Use `consolidationPolicy: WhenEmpty` and `expireAfter: Never`.",
    source=f"{_KARPENTER} pkg/apis/v1/nodepool.go",
)
AUTO_MODE = error(
    "eks-auto-mode",
    reason="gpufleet does not support EKS Auto Mode. Its nodes hide their own driver and device "
    "plugin, and have neither MIG nor shares.",
    fix="Leave those nodes out of the spec, and use managed node groups or Karpenter for the "
    "pools.",
    source="awsdocs/amazon-eks-user-guide automode/auto-accelerated.adoc",
    consequences=("capacity",),
)


def _is_karpenters(obj: Object) -> bool:
    return identity(obj)[0] == "karpenter.sh"


@checks_model(BROKEN_POOL)
def pools_can_be_launched(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values():
        if not (scale := pool.spec.autoscale) or not scale.node_class:
            continue
        if not (pool.machine and pool.machine.cloud == "aws"):
            message = f"`nodeClass` needs a `machine` of AWS in pool {pool.name}"
            fix = "Add one such as `machine: g6.xlarge`, or remove `nodeClass`."
            yield Problem((*pool.path, "autoscale", "nodeClass"), message, fix)
        fixed = {NODE_POOL_LABEL: pool.name, INSTANCE_TYPE: pool.machine_id, ZONE: scale.zone}
        for section in ("selector", "labels"):
            for key, value in getattr(pool.spec, section).items():
                if key == HOSTNAME or (fixed.get(key) or value) != value:
                    message = f"Karpenter gives the nodes of pool {pool.name} another {key}"
                    yield Problem((*pool.path, section, key), message, "Remove the label.")


@checks_edited(BROKEN_POOL, "NodePool")
def node_pools_are_bounded(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    if not _is_karpenters(obj):
        return
    if not (dig(obj, "spec", "limits") or dig(obj, "spec", "replicas")):
        yield "limits", "has no limit", "Give it `limits.cpu`: its nodes times their vCPUs."
    # A site's own NodePool may have an agent that removes them, as Cilium does.
    if (
        dig(obj, "spec", "template", "spec", "startupTaints")
        and not outcome.built.origin(obj).place
    ):
        fix = "Remove them. If an agent of yours does, `ignore` this."
        yield "startupTaints", "has start-up taints, which no operator of gpufleet's removes", fix
    for key in dig_map(obj, "spec", "template", "metadata", "labels"):
        if key in (HOSTNAME, NODE_POOL_LABEL) and not outcome.cluster.source.has(
            "pools", obj["metadata"]["name"], "labels", key
        ):
            yield key, f"sets the label {key}, which is Karpenter's"


@checks_edited(BROKEN_OVERLAY, "NodeOverlay")
def overlays_are_applied(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    capacity = dig_map(obj, "spec", "capacity")
    if capacity and not overlay_pools(obj):
        yield "requirements", f"does not require {NODE_POOL_LABEL}, and so changes every NodePool"
    for key in (key for key in capacity if key in _RESTRICTED):
        yield key, f"sets {key}, which voids it"


@checks_outcome(BROKEN_OVERLAY)
def overlays_tell_one_truth(outcome: Outcome) -> Iterator[Problem]:
    overlays = list(outcome.built.objects("NodeOverlay"))
    changed = [obj for obj in overlays if is_changed(outcome, obj)]
    for one, other in combinations(overlays, 2) if changed else ():
        keys = dig_map(one, "spec", "capacity").keys() & dig_map(other, "spec", "capacity")
        is_alike = (dig(one, "spec", "weight") or 0) == (dig(other, "spec", "weight") or 0)
        if keys and is_alike and any(name in overlay_pools(other) for name in overlay_pools(one)):
            message = f"{describe(other)} sets {min(keys)} with the weight of {describe(one)}"
            yield blame(outcome, other if other in changed else one, min(keys), message)
    for obj in outcome.edited:
        pool = outcome.cluster.pools.get(obj["metadata"]["name"])
        if not (pool and pool.node_class and unforeseen(pool) and _is_karpenters(obj)):
            continue
        if obj["kind"] == "NodeOverlay" and not outcome.built.origin(obj).place:
            given = amounts(dig_map(obj, "spec", "capacity"))
            for key, number in unforeseen(pool).items():
                if given.get(key) != number:
                    message = f"{describe(obj)} does not give {number} of {key}, as the nodes do"
                    yield blame(outcome, obj, key, message)
        elif obj["kind"] == "NodePool":
            tests = dig_maps(obj, "spec", "template", "spec", "requirements")
            types = [t.get("values") for t in tests if t.get("key") == INSTANCE_TYPE]
            if [pool.machine_id] not in types:
                message = (
                    f"{describe(obj)} allows other types than the {pool.machine_id} of its overlay"
                )
                yield blame(outcome, obj, "requirements", message)


@checks_edited(MOVING_IMAGE, "EC2NodeClass")
def images_are_pinned(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    for term in dig_maps(obj, "spec", "amiSelectorTerms"):
        if (alias := text(term, "alias")).endswith("@latest"):
            yield alias, f"follows {alias}"


@checks_edited(EVICTS_JOBS, "NodePool")
def jobs_run_to_their_end(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    name = obj["metadata"]["name"]
    paths = {outcome.built.origin(job).path for job in outcome.built.objects(*kinds("job"))}
    if not any(demand.path in paths and name in demand.pools for demand in outcome.built.demands):
        return
    disruption = dig_map(obj, "spec", "disruption")
    if (
        disruption.get("consolidationPolicy") != "WhenEmpty"
        and disruption.get("consolidateAfter") != "Never"
    ):
        yield "consolidationPolicy", "consolidates nodes on which jobs run"
    if dig(obj, "spec", "template", "spec", "expireAfter") != "Never":
        yield "expireAfter", "lets nodes expire on which jobs run"


@checks_model(AUTO_MODE)
def pools_are_not_in_auto_mode(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values():
        for key, value in pool.spec.selector.items():
            if f"{key}={value}".startswith(_AUTO_MODE):
                yield Problem(
                    (*pool.path, "selector", key),
                    f"pool {pool.name} selects nodes of EKS Auto Mode",
                )
                break


@checks_edited(AUTO_MODE, "NodePool")
def node_pools_are_not_in_auto_mode(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    group = text(obj, "spec", "template", "spec", "nodeClassRef", "group")
    if group == "eks.amazonaws.com" and not outcome.built.origin(obj).place:
        yield group, "refers to a node class of EKS Auto Mode"
