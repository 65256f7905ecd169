"""Objects after `patches` and `manifests`: duplicates, forbidden kinds and misspelt fields."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from gpufleet.catalog.stacks import kubernetes_minor
from gpufleet.extension import object_checks
from gpufleet.extension.inspection import blame, namespace_of
from gpufleet.extension.object_checks import Flaw, checks_edited
from gpufleet.extension.rules import Outcome, Problem, checks_outcome, error
from gpufleet.extension.shared_rules import FORBIDDEN, NAME_TOO_LONG
from gpufleet.kube.kinds import KINDS, groups, kinds
from gpufleet.kube.objects import RBAC, Object, describe, identity, pod_templates
from gpufleet.model.cluster import Cluster, version_tuple
from gpufleet.model.operators import Kustomize
from gpufleet.platforms.kubernetes.namespaces import is_reserved

if TYPE_CHECKING:
    from gpufleet.tools.schema_set import SchemaSet

# A kind that is in neither set may be of either scope, for all that gpufleet knows.
_NAMESPACED = {kind.name for kind in KINDS} - set(kinds("cluster-scoped", "common-name")) | {
    *("Application", "CatalogSource", "ExternalSecret", "HorizontalPodAutoscaler", "Job"),
    *("LocalQueue", "NetworkPolicy", "PodMonitor", "PyTorchJob", "ReplicaSet", "SealedSecret"),
    *("Service", "Subscription", "TFJob"),
}
_CLUSTER_WIDE = {
    *groups("cluster-scoped").items(),
    ("PersistentVolume", ""),
    ("RuntimeClass", "node.k8s.io"),
    ("StorageClass", "storage.k8s.io"),
}
# Of each custom kind that gpufleet builds.
_TOP_FIELDS = ("apiVersion", "kind", "metadata", "spec", "status", "operation")
_BUILT_IN_GROUPS = ("", "apps", "batch", "networking.k8s.io", RBAC)

DUPLICATE = error(
    "duplicate-object",
    reason="Two definitions of one object fail the build, or take it from each other at each sync.",
    fix="Rename one of them. To change an object of gpufleet's, use `patches`.",
    source="kustomize, which refuses two objects with one id",
    ignorable=False,
)
NO_NAMESPACE = error(
    "namespace-missing",
    reason="gpufleet's kustomizations set no namespace, so the engine would refuse the object or "
    "put it in the wrong one.",
    fix="Add `metadata.namespace`.",
    source="fluxcd/kustomize-controller docs/spec/v1/kustomizations.md",
)
BAD_FIELD = error(
    "field-invalid",
    reason="The API server refuses a field that it does not know, or one of the wrong type. "
    "`check` knows Kubernetes' own kinds and pods; `validate` knows the custom ones too.",
    fix="Correct the field.",
    source="Kubernetes' OpenAPI schemas",
)


@checks_outcome(DUPLICATE)
def objects_are_defined_once(outcome: Outcome) -> Iterator[Problem]:
    seen: dict[tuple[str, ...], Object] = {}
    touched = {id(obj) for obj in outcome.edited}
    for obj in outcome.built.objects():
        group, kind, namespace, name = identity(obj)
        # kustomize takes an object without a namespace for one in `default`.
        scope = "" if (kind, group) in _CLUSTER_WIDE else namespace or "default"
        first = seen.setdefault((group, kind, scope, name), obj)
        if first is obj:
            continue
        culprit = first if id(first) in touched and id(obj) not in touched else obj
        if id(culprit) in touched or not _follows_from_fabrics(outcome, culprit):
            yield blame(outcome, culprit, name, f"{describe(obj)} is defined twice")


def _follows_from_fabrics(outcome: Outcome, obj: Object) -> bool:
    cluster = outcome.cluster
    entries = [*(f.path for f in cluster.fabrics.values()), *(p.path for p in cluster.fabric_pools)]
    return outcome.built.origin(obj).path == ("fabrics",) and any(
        outcome.has_consequence(entry, "object-names") for entry in entries
    )


@checks_edited(FORBIDDEN)
def objects_do_no_harm(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    group, kind, _, name = identity(obj)
    start = "must not be synced"
    if (group, kind) == ("", "Node"):
        yield kind, f"{start}: pruning it would delete the node", "Use a pool's `labels`."
    elif kind == "ArgoCD" or (kind, name) == ("ConfigMap", "argocd-cm"):
        fix = "Apply it with `kubectl patch`."
        yield kind, f"{start}: it would erase Argo CD's other settings", fix
    elif kind == "Namespace" and _has_another_owner(outcome.cluster, name):
        yield kind, f"{start}: it has another owner"
    elif kind == "OperatorGroup":
        yield from object_checks.second_of_its_kind(outcome, obj, per_namespace=True)


def _has_another_owner(cluster: Cluster, namespace: str) -> bool:
    from_git = [op for op in cluster.operators.values() if isinstance(op.install, Kustomize)]
    homes = [operator.namespace for operator in from_git if operator.installed]
    return namespace in homes or is_reserved(cluster, namespace)


@checks_edited(NO_NAMESPACE)
def objects_name_their_namespace(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    if (obj["kind"] in _NAMESPACED or any(pod_templates(obj))) and not namespace_of(obj):
        yield "namespace", "has no namespace"


@checks_outcome(NAME_TOO_LONG)
def job_names_fit(outcome: Outcome) -> Iterator[Problem]:
    for obj in outcome.built.objects("Job"):
        yield from object_checks.final_name_too_long(outcome, obj, outcome.built.origin(obj).path)


@cache
def _schemas(minor: int | None) -> SchemaSet:
    from gpufleet.tools.schema_set import SchemaSet

    return SchemaSet(minor, (), {})


def is_known_workload(obj: Object) -> bool:
    return groups("workload").get(obj["kind"]) == identity(obj)[0]


def _checkable(obj: Object) -> Iterator[tuple[Object, str]]:
    """The object if Kubernetes defines its kind, or else the pods in it."""
    if identity(obj)[0] in _BUILT_IN_GROUPS:
        yield obj, ""
    elif is_known_workload(obj):
        for template, _ in pod_templates(obj):
            yield {**template, "apiVersion": "v1", "kind": "Pod"}, "a pod's "


@checks_outcome(BAD_FIELD)
def fields_are_known(outcome: Outcome) -> Iterator[Problem]:
    cluster = outcome.cluster
    minor = kubernetes_minor(version_tuple(cluster.spec.version))
    for obj in outcome.edited:
        if identity(obj)[0] not in _BUILT_IN_GROUPS and not outcome.built.origin(obj).place:
            for key in [key for key in obj if key not in _TOP_FIELDS]:
                message = f"{describe(obj)} has no field {key} at its top"
                yield blame(outcome, obj, key, message, "Put it under `spec`.")
        for part, whose in _checkable(obj):
            for found in _schemas(minor).violations(part)[:5]:
                word = next((str(s) for s in reversed(found.path) if isinstance(s, str)), "kind")
                message = f"{describe(obj)}: {whose}{found.field or 'kind'}: {found.message}"
                yield blame(outcome, obj, word, message, found.fix)
