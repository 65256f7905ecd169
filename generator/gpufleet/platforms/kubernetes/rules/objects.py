"""Objects after `patches` and `manifests`: duplicates, forbidden kinds and misspelt fields."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from gpufleet.catalog.stacks import OPENSHIFT_LAG
from gpufleet.extension.inspection import blame, edited, namespace_of
from gpufleet.extension.rules import Outcome, Problem, checks_outcome, declare
from gpufleet.features.network.rules.fabrics import NAME_TWICE, PORT_TWICE, WRONG_LENGTH
from gpufleet.kube.objects import RBAC, Object, describe, identity, pod_templates
from gpufleet.model.cluster import Cluster, version_tuple
from gpufleet.platforms.kubernetes.engines import engine_namespace
from gpufleet.platforms.kubernetes.rules.names import LABEL_LENGTH, TOO_LONG

if TYPE_CHECKING:
    from gpufleet.tools.schema_set import SchemaSet

# A kind that is in neither list may be of either scope, for all that gpufleet knows.
_NAMESPACED = frozenset(
    """
    ConfigMap CronJob DaemonSet Deployment HorizontalPodAutoscaler Ingress Job LimitRange
    NetworkPolicy PersistentVolumeClaim Pod PodDisruptionBudget ReplicaSet ResourceQuota Role
    RoleBinding Secret Service ServiceAccount StatefulSet Route MPIJob PyTorchJob TFJob LocalQueue
    NetworkAttachmentDefinition SriovNetwork SriovIBNetwork SriovNetworkNodePolicy
    SriovNetworkPoolConfig SriovOperatorConfig Subscription OperatorGroup CatalogSource AppProject
    Application HelmRelease HelmRepository GitRepository OCIRepository Kustomization PodMonitor
    ServiceMonitor PrometheusRule NodeFeatureDiscovery SealedSecret ExternalSecret
    """.split()  # noqa: SIM905
)
_CLUSTER_WIDE = frozenset(
    """
    Namespace ClusterRole ClusterRoleBinding PriorityClass RuntimeClass StorageClass
    PersistentVolume CustomResourceDefinition ClusterPolicy NVIDIADriver NicClusterPolicy
    """.split()  # noqa: SIM905
)
# Of each custom kind that gpufleet builds.
_TOP_FIELDS = ("apiVersion", "kind", "metadata", "spec", "status", "operation")
_BUILT_IN_GROUPS = ("", "apps", "batch", "networking.k8s.io", RBAC)

DUPLICATE = declare(
    "duplicate-object",
    "error",
    reason="Two definitions of one object fail the build, or take it from each other at each sync.",
    fix="Rename one of them. To change an object of gpufleet's, use `patches`.",
    source="kustomize, which refuses two objects with one id",
    ignorable=False,
)
FORBIDDEN = declare(
    "forbidden-object",
    "error",
    reason="Pruning a Node or another's Namespace deletes it, applying part of Argo CD's settings "
    "erases the rest, and a second policy, NFD or OperatorGroup is ignored or blocks the first.",
    fix="Remove the object.",
    source="argoproj/argo-cd docs/user-guide/sync-options.md; NVIDIA/gpu-operator controllers/",
)
NO_NAMESPACE = declare(
    "namespace-missing",
    "error",
    reason="gpufleet's kustomizations set no namespace, so the engine would refuse the object or "
    "put it in the wrong one.",
    fix="Add `metadata.namespace`.",
    source="fluxcd/kustomize-controller docs/spec/v1/kustomizations.md",
)
BAD_FIELD = declare(
    "field-invalid",
    "error",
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
        first = seen.setdefault(
            (group, kind, "" if kind in _CLUSTER_WIDE else namespace, name), obj
        )
        if first is obj:
            continue
        culprit = first if id(first) in touched and id(obj) not in touched else obj
        if id(culprit) in touched or not _follows_from_fabrics(outcome, culprit):
            yield blame(outcome, culprit, name, f"{describe(obj)} is defined twice")


def _follows_from_fabrics(outcome: Outcome, obj: Object) -> bool:
    cluster = outcome.cluster
    entries = [*(f.path for f in cluster.fabrics.values()), *(p.path for p in cluster.fabric_pools)]
    return outcome.built.origin(obj).path == ("fabrics",) and any(
        outcome.is_refused(entry, NAME_TWICE, PORT_TWICE, WRONG_LENGTH) for entry in entries
    )


def _why_forbidden(cluster: Cluster, obj: Object) -> tuple[str, str] | None:
    group, kind, _, name = identity(obj)
    if (group, kind) == ("", "Node"):
        return "pruning it would delete the node", "Use a pool's `labels`."
    if kind == "ArgoCD" or (kind, name) == ("ConfigMap", "argocd-cm"):
        return "it would erase Argo CD's other settings", "Apply it with `kubectl patch`."
    if (group, kind) == ("nvidia.com", "GPUCluster") and cluster.configures("gpu"):
        return "it cannot exist beside a ClusterPolicy", FORBIDDEN.fix
    mpi = cluster.operators["mpi"].namespace if cluster.installs("mpi") else None
    is_owned = name in ("default", engine_namespace(cluster), mpi) or name.startswith("kube-")
    if kind == "Namespace" and is_owned:
        return "it has another owner", FORBIDDEN.fix
    return None


@checks_outcome(FORBIDDEN)
def objects_do_no_harm(outcome: Outcome) -> Iterator[Problem]:
    for obj in outcome.edited:
        if found := _why_forbidden(outcome.cluster, obj):
            message = f"{describe(obj)} must not be synced: {found[0]}"
            yield blame(outcome, obj, obj["kind"], message, found[1])
    for obj in edited(outcome, "ClusterPolicy", "NodeFeatureDiscovery", "OperatorGroup"):
        scope = 3 if obj["kind"] == "OperatorGroup" else 2
        kin = [o for o in outcome.built.objects() if identity(o)[:scope] == identity(obj)[:scope]]
        first = min(kin, key=lambda other: outcome.built.origin(other).place is not None)
        # Kyverno has a ClusterPolicy too, and any number of them.
        is_single = obj["kind"] != "ClusterPolicy" or identity(obj)[0] == "nvidia.com"
        if is_single and first["metadata"]["name"] != obj["metadata"]["name"]:
            message = f"{describe(obj)} is a second one, beside {describe(first)}"
            yield blame(outcome, obj, obj["kind"], message, "Use `patches` on the first instead.")


@checks_outcome(NO_NAMESPACE)
def objects_name_their_namespace(outcome: Outcome) -> Iterator[Problem]:
    for obj in outcome.edited:
        is_namespaced = obj["kind"] in _NAMESPACED or any(pod_templates(obj))
        if is_namespaced and not namespace_of(obj):
            yield blame(outcome, obj, "namespace", f"{describe(obj)} has no namespace")


@checks_outcome(TOO_LONG)
def final_names_fit(outcome: Outcome) -> Iterator[Problem]:
    """The operator names a volume after each ConfigMap of its policies."""
    for obj in outcome.built.objects("ConfigMap", "Job"):
        name, origin = obj["metadata"]["name"], outcome.built.origin(obj)
        if len(name) <= LABEL_LENGTH or not (origin.stem or obj["kind"] == "Job"):
            continue
        message = f"{describe(obj)} has {len(name)} characters, and may have {LABEL_LENGTH}"
        pool = ("pools", (origin.stem or "").removeprefix("kmod-pool-"))
        path = pool if pool[1] in outcome.cluster.pools and obj["kind"] != "Job" else origin.path
        if origin.place or origin.patches:
            yield blame(outcome, obj, name, message)
        elif not outcome.is_refused(path, TOO_LONG):
            yield Problem(path, message)


@cache
def _schemas(minor: int) -> SchemaSet:
    from gpufleet.tools.schema_set import SchemaSet

    return SchemaSet(minor, (), {})


def _checkable(obj: Object) -> Iterator[tuple[Object, str]]:
    """The object if Kubernetes defines its kind, or else the pods in it."""
    if identity(obj)[0] in _BUILT_IN_GROUPS:
        yield obj, ""
    elif obj["kind"] == "MPIJob":
        for template, _ in pod_templates(obj):
            yield {**template, "apiVersion": "v1", "kind": "Pod"}, "a pod's "


@checks_outcome(BAD_FIELD)
def fields_are_known(outcome: Outcome) -> Iterator[Problem]:
    cluster = outcome.cluster
    minor = version_tuple(cluster.spec.version)[1] + (OPENSHIFT_LAG if cluster.is_openshift else 0)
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
