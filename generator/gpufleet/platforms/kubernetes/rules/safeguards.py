"""Patches that undo what keeps a sync, an upgrade or a deletion from doing harm."""

from collections.abc import Iterator

from gpufleet.extension.inspection import blame, is_on, namespace_of, texts
from gpufleet.extension.object_checks import SAFEGUARDS, Flaw, checks_edited
from gpufleet.extension.rules import Outcome, Problem, checks_outcome, error, warning
from gpufleet.extension.shared_rules import BROKEN_GPU_POLICY
from gpufleet.kube.kinds import kinds
from gpufleet.kube.objects import Object, describe, dig, dig_map
from gpufleet.platforms.kubernetes import argocd, flux
from gpufleet.platforms.kubernetes.engines import unit_name

SAFEGUARD_REMOVED = warning(
    "safeguard-removed",
    reason="gpufleet sets this so that a deletion takes no driver, data or VF with it, a sick "
    "node blocks no sync, and a bad change stops early.",
    fix="Take this out of the patch, or `ignore` it with your reason.",
    source="argoproj/argo-cd docs/user-guide/sync-options.md; fluxcd/kustomize-controller docs/",
)
RERUNS_FOR_EVER = error(
    "job-reruns-for-ever",
    reason="A Job with a time to live deletes itself, and the sync engine then creates it again.",
    fix="Remove `ttlSecondsAfterFinished`.",
    source="argoproj/argo-cd docs/user-guide/auto_sync.md",
)


def _retention(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    gitops, notes = outcome.cluster.spec.gitops, dig_map(obj, "metadata", "annotations")
    if gitops is None or obj["kind"] not in kinds("retained"):
        return
    options = set(str(notes.get(argocd.OPTIONS)).replace(" ", "").split(","))
    is_kept = options >= {"Prune=false", "Delete=false"} or notes.get(flux.PRUNE) == "disabled"
    if not is_kept:
        yield "annotations", "would be deleted from the cluster once it leaves Git"


def _application(obj: Object, *, cascades: bool) -> Iterator[Flaw]:
    policy = dig_map(obj, "spec", "syncPolicy")
    options = texts(policy.get("syncOptions"))
    finalizers = texts(dig(obj, "metadata", "finalizers"))
    if not cascades and any(name.startswith("resources-finalizer") for name in finalizers):
        yield "finalizers", "would take its objects with it when it is deleted"
    for option in ("ServerSideApply=true", "SkipDryRunOnMissingResource=true"):
        if option not in options:
            yield "syncOptions", f"lacks {option}, which large CRDs and a first sync need"
    if "Replace=true" in options:
        yield "syncOptions", "replaces its objects at every sync"
    source, limit = dig_map(obj, "spec", "source"), dig(policy, "retry", "limit")
    if ("chart" in source or "kustomize" in source) and isinstance(limit, int) and limit < 0:
        yield "limit", "would retry old values for ever, and never apply a commit that mends them"


def _kustomization(obj: Object, *, cascades: bool, installs: bool) -> Iterator[Flaw]:
    if not cascades and dig(obj, "spec", "deletionPolicy") != "Orphan":
        yield "deletionPolicy", "would take its objects with it when it is deleted"
    if not (installs or cascades) and is_on(obj, "spec", "wait"):
        yield "wait", "waits for health, so one sick node blocks what depends on it"


def _units(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    if obj["kind"] not in ("Application", "Kustomization"):
        return
    name, cluster = obj["metadata"]["name"].removesuffix("-upstream"), outcome.cluster
    own = [c for c in outcome.built.components if unit_name(cluster, c) == name]
    cascades, installs = any(c.cascades for c in own), any(c.installs_operator for c in own)
    if obj["kind"] == "Application":
        yield from _application(obj, cascades=cascades)
    else:
        yield from _kustomization(obj, cascades=cascades, installs=installs)


@checks_outcome(SAFEGUARD_REMOVED)
def safeguards_stay(outcome: Outcome) -> Iterator[Problem]:
    for obj in outcome.edited:
        if outcome.built.origin(obj).place is None:
            checks = (_retention, _units, *SAFEGUARDS)
            flaws = [flaw for check in checks for flaw in check(outcome, obj)]
            for word, flaw, *fix in flaws[:1]:
                name = obj["kind"] if obj["kind"] == "Application" else describe(obj)
                yield blame(outcome, obj, word, f"a patched {name} {flaw}", *fix)


@checks_edited(RERUNS_FOR_EVER, "Job")
def jobs_stay_finished(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    key = "ttlSecondsAfterFinished"
    is_hook = "argocd.argoproj.io/hook" in dig_map(obj, "metadata", "annotations")
    is_synced = outcome.cluster.spec.gitops and namespace_of(obj) and not is_hook
    if is_synced and key in dig_map(obj, "spec"):
        yield key, "would run again after each deletion"


@checks_edited(BROKEN_GPU_POLICY, "OperatorGroup")
def operator_groups_keep_their_targets(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    if outcome.built.origin(obj).place is None and not texts(dig(obj, "spec", "targetNamespaces")):
        yield "targetNamespaces", "has no targetNamespaces, which its operator needs"
