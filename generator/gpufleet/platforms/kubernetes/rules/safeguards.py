"""Patches that undo what keeps a sync, an upgrade or a deletion from doing harm."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from gpufleet.extension.building import proxy_env
from gpufleet.extension.inspection import blame, edited, is_on, namespace_of, texts, variables
from gpufleet.extension.node_matching import untolerated
from gpufleet.extension.rules import Outcome, Problem, checks_outcome, declare
from gpufleet.features.gpu.build.policy import toolkit_env
from gpufleet.findings import listing
from gpufleet.kube.objects import Object, describe, dig, dig_map, dig_maps
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.platforms.kubernetes import argocd, flux
from gpufleet.platforms.kubernetes.engines import RETAINED_KINDS, unit_name

# A word that a patch would mention, and what the object now does.
Flaw = tuple[str, str]

SAFEGUARD_REMOVED = declare(
    "safeguard-removed",
    "warning",
    reason="gpufleet sets this so that a deletion takes no driver, data or VF with it, a sick "
    "node blocks no sync, and a bad change stops early.",
    fix="Take this out of the patch, or `ignore` it with your reason.",
    source="argoproj/argo-cd docs/user-guide/sync-options.md; fluxcd/kustomize-controller docs/",
)
RERUNS_FOR_EVER = declare(
    "job-reruns-for-ever",
    "error",
    reason="A Job with a time to live deletes itself, and the sync engine then creates it again.",
    fix="Remove `ttlSecondsAfterFinished`.",
    source="argoproj/argo-cd docs/user-guide/auto_sync.md",
)


def unreached_pool(pools: Iterable[Pool], tolerations: Any, *built_in: str) -> str | None:
    """A pool whose taints keep a DaemonSet away. `built_in` are the keys it always tolerates."""
    given = dig_maps({"": tolerations}, "") + [{"key": k, "operator": "Exists"} for k in built_in]
    return next((pool.name for pool in pools if untolerated(given, pool)), None)


def pci_label_flaw(cluster: Cluster, config: dict[str, Any]) -> str | None:
    """What a config of NFD's worker does to the labels that the operators select on."""
    pci = dig_map(config, "sources", "pci")
    fields = set(texts(pci.get("deviceLabelFields", ["class", "vendor"])))
    classes = tuple(texts(pci.get("deviceClassWhitelist", ["03", "0b40", "12"])))
    if fields not in ({"vendor"}, {"class", "vendor"}) or not "0302".startswith(classes):
        return "hides every GPU from the operator, which knows pci-10de and its two class forms"
    # On Kubernetes, the network chart brings a rule of its own for these labels.
    links = {
        cluster.fabrics[port.fabric].spec.link for p in cluster.fabric_pools for port in p.ports
    }
    wanted = ["0207" if link == "infiniband" else "0200" for link in links if cluster.is_openshift]
    if wanted and (fields != {"vendor"} or not all(each.startswith(classes) for each in wanted)):
        return "loses the label pci-15b3.present, which the NIC driver and SR-IOV select on"
    return None


def _retention(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    gitops, notes = outcome.cluster.spec.gitops, dig_map(obj, "metadata", "annotations")
    if gitops is None or obj["kind"] not in RETAINED_KINDS:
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


def _policy(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    if obj["kind"] != "ClusterPolicy":
        return
    has_mig = any(pool.has_mig for pool in outcome.cluster.pools.values())
    if has_mig and dig(obj, "spec", "migManager", "config", "default") != "":
        yield "default", "tears MIG down on a node that loses its label"
    if dig(obj, "spec", "daemonsets", "rollingUpdate", "maxUnavailable") == "100%":
        yield "maxUnavailable", "restarts a changed operand on every node at once"


def _variables(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    """Variables that the spec's own keys ask for."""
    cluster = outcome.cluster
    proxy = {name: value for name, value in proxy_env(cluster).items() if name.isupper()}
    wanted = {
        "ClusterPolicy": {"toolkit": toolkit_env(cluster), "driver": proxy},
        "NicClusterPolicy": {"ofedDriver": proxy | cluster.spec.nic_driver.env},
    }
    for key, names in wanted.get(obj["kind"], {}).items():
        part = dig_map(obj, "spec", key)
        is_off = not is_on(part, "enabled", default=bool(part)) or is_on(part, "useNvidiaDriverCRD")
        if not is_off and (lost := [name for name in names if name not in variables(part)]):
            yield key, f"loses {listing(lost)} from {key}.env, since `merge` replaces a list whole"


@checks_outcome(SAFEGUARD_REMOVED)
def safeguards_stay(outcome: Outcome) -> Iterator[Problem]:
    for obj in outcome.edited:
        if outcome.built.origin(obj).place is None:
            checks = (_retention, _units, _policy, _variables)
            flaws = [flaw for check in checks for flaw in check(outcome, obj)]
            for word, flaw in flaws[:1]:
                name = obj["kind"] if obj["kind"] == "Application" else describe(obj)
                yield blame(outcome, obj, word, f"a patched {name} {flaw}")


@checks_outcome(RERUNS_FOR_EVER)
def jobs_stay_finished(outcome: Outcome) -> Iterator[Problem]:
    key = "ttlSecondsAfterFinished"
    for obj in edited(outcome, "Job") if outcome.cluster.spec.gitops else ():
        is_hook = "argocd.argoproj.io/hook" in dig_map(obj, "metadata", "annotations")
        if key in dig_map(obj, "spec") and not is_hook and namespace_of(obj):
            yield blame(outcome, obj, key, f"{describe(obj)} would run again after each deletion")
