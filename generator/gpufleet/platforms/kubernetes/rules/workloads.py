"""A workload's claims, host name and labels."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from gpufleet.extension.inspection import blame, is_changed, namespace_of, texts
from gpufleet.extension.node_matching import NodeMatcher
from gpufleet.extension.pods import NAME_LABEL, is_gang
from gpufleet.extension.rules import Outcome, Problem, checks_model, checks_outcome, error, warning
from gpufleet.extension.shared_rules import CLAIM_UNUSABLE
from gpufleet.findings import count
from gpufleet.kube.objects import (
    Object,
    describe,
    dig,
    dig_map,
    dig_maps,
    identity,
    pod_templates,
    text,
)
from gpufleet.kube.quantities import pod_requests
from gpufleet.kube.scaling import most_replicas
from gpufleet.kube.selectors import REQUIRED
from gpufleet.model.cluster import Cluster
from gpufleet.model.pools import is_gpu_resource

CLAIM_AT_RISK = warning(
    "claim-on-several-nodes",
    reason="The scheduler spreads replicas, and a ReadWriteOnce volume attaches to one node. The "
    "others hold their GPUs and never start.",
    fix="Use `accessMode: ReadWriteMany`, or one replica.",
    source=CLAIM_UNUSABLE.source,
)
HOST_TWICE = error(
    "host-exposed-twice",
    reason="A router sends a host name to one Service, and passes over the other.",
    fix="Give each workload its own `expose.host`.",
    source="OpenShift's router and Ingress controllers",
)
LABEL_TAKEN = error(
    "workload-label-reserved",
    reason="Selectors find a workload's pods by this label, so gpufleet's value wins.",
    fix="Remove the label, or rename the workload.",
    source="gpufleet's spec format",
)


class _SharedClaim(NamedTuple):
    claim: Object
    user: Object
    pods: int
    modes: list[str]
    # Whether its pods may lie on different nodes, and whether they must.
    may_spread: bool
    must_spread: bool


def _shared_claims(outcome: Outcome) -> Iterator[_SharedClaim]:
    """The claims of the tree that several pods of one object mount."""
    claims = {identity(obj)[2:]: obj for obj in outcome.built.objects("PersistentVolumeClaim")}
    if not claims:
        return
    matcher = NodeMatcher(outcome.cluster)
    grown = most_replicas(outcome.built.objects("ScaledObject"))
    for obj in outcome.built.objects():
        for template, replicas in pod_templates(obj):
            pods = grown.get(identity(obj)[1:], replicas)
            for volume in dig_maps(template, "spec", "volumes"):
                name = text(volume, "persistentVolumeClaim", "claimName")
                claim = claims.get((namespace_of(obj), name))
                if claim and pods and pods > 1:
                    modes = texts(dig(claim, "spec", "accessModes"))
                    spread = _spread(
                        matcher, template, pods, is_gang(outcome.cluster, outcome.built, obj)
                    )
                    yield _SharedClaim(claim, obj, pods, modes, *spread)


def _spread(matcher: NodeMatcher, template: Object, pods: int, gang: bool) -> tuple[bool, bool]:
    pools, pinned = matcher.pools_for(template), matcher.pinned(template)
    gpus = {key: n for key, n in pod_requests(template).items() if is_gpu_resource(key)}
    fit = [
        all(pods * n <= pool.advertised.get(key, 0) for key, n in gpus.items()) for pool in pools
    ]
    is_kept_together = dig(template, "spec", "affinity", "podAffinity", REQUIRED)
    nodes = sum(pool.node_count for pool in pools) if pinned is None else len(pinned)
    must = gang and bool(pools) and not any(fit)
    return nodes > 1 and not is_kept_together, must


def _at_claim(outcome: Outcome, shared: _SharedClaim, message: str) -> Problem:
    if is_changed(outcome, shared.claim):
        return blame(outcome, shared.claim, "accessModes", message)
    path = outcome.built.origin(shared.claim).path
    workload = outcome.cluster.workloads[str(path[1])]
    key = shared.claim["metadata"]["name"].removeprefix(f"{workload.name}-")
    if is_changed(outcome, shared.user) and workload.most_pods != shared.pods:
        return blame(outcome, shared.user, "replicas", message)
    own = ("volumes", key) if key in workload.spec.volumes else workload.type.claims(workload.spec)
    return Problem((*path, *own, "accessMode"), message)


@checks_outcome(CLAIM_UNUSABLE)
def claims_serve_their_pods(outcome: Outcome) -> Iterator[Problem]:
    for shared in _shared_claims(outcome):
        if shared.modes == ["ReadWriteOncePod"]:
            who = count(shared.pods, "pod")
        elif shared.modes == ["ReadWriteOnce"] and shared.must_spread:
            who = "workers on several nodes"
        else:
            continue
        yield _at_claim(outcome, shared, f"{who} would share a {shared.modes[0]} claim")


@checks_outcome(CLAIM_AT_RISK)
def replicas_can_share_their_claims(outcome: Outcome) -> Iterator[Problem]:
    for shared in _shared_claims(outcome):
        if shared.modes == ["ReadWriteOnce"] and shared.may_spread and not shared.must_spread:
            pods = f"{count(shared.pods, 'pod')} of {describe(shared.user)}"
            message = f"{pods} may lie on several nodes, and share a ReadWriteOnce claim"
            yield _at_claim(outcome, shared, message)


def _routes(obj: Object) -> Iterator[tuple[str, str]]:
    """Each host with its path, and the class of Ingress that serves it."""
    spec, notes = dig_map(obj, "spec"), dig_map(obj, "metadata", "annotations")
    if obj["kind"] == "Route" and spec.get("host"):
        yield text(spec, "host") + text(spec, "path").rstrip("/"), ""
    for rule in dig_maps(spec, "rules") if obj["kind"] == "HTTPRoute" else ():
        gateways = str([[p.get("namespace"), p.get("name")] for p in dig_maps(spec, "parentRefs")])
        for host, test in product(texts(spec.get("hostnames")), dig_maps(rule, "matches")):
            if test.keys() == {"path"} and text(test, "path", "type") == "PathPrefix":
                yield host + text(test, "path", "value").rstrip("/"), gateways
    served_by = text(spec, "ingressClassName") or text(notes, "kubernetes.io/ingress.class")
    # Controllers use annotations to let two Ingresses share a path, as for a canary.
    is_shared = any("canary" in key or "conditions." in key for key in notes)
    for rule in dig_maps(spec, "rules") if obj["kind"] == "Ingress" and not is_shared else ():
        for path in dig_maps(rule, "http", "paths") if rule.get("host") else ():
            if path.get("pathType") == "Prefix":
                yield text(rule, "host") + text(path, "path").rstrip("/"), served_by


@checks_outcome(HOST_TWICE)
def hosts_lead_to_one_workload(outcome: Outcome) -> Iterator[Problem]:
    owners: dict[tuple[str, str], Object] = {}
    for obj in outcome.built.objects("Ingress", "Route", "HTTPRoute"):
        for route in _routes(obj):
            if (owner := owners.setdefault(route, obj)) is not obj:
                message = f"{route[0]} leads to {owner['metadata']['name']} already"
                changed = [each for each in (obj, owner) if is_changed(outcome, each)]
                path = (*outcome.built.origin(obj).path, "expose", "host")
                host = route[0].partition("/")[0]
                yield (
                    blame(outcome, changed[0], host, message) if changed else Problem(path, message)
                )


@checks_model(LABEL_TAKEN)
def labels_leave_ours_alone(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads.values():
        if workload.spec.labels.get(NAME_LABEL, workload.name) != workload.name:
            message = f"gpufleet sets {NAME_LABEL} to {workload.name}"
            yield Problem((*workload.path, "labels", NAME_LABEL), message)
