"""Things of which a cluster can have only one, and would have two."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from itertools import combinations

from gpufleet.analysis.plan.comparison import Comparison
from gpufleet.analysis.plan.fields import folded, in_words
from gpufleet.analysis.plan.impacts import sriov
from gpufleet.analysis.plan.impacts.operators import TITLES
from gpufleet.analysis.plan.labels import by_labels
from gpufleet.analysis.plan.nodes import Group
from gpufleet.analysis.plan.pruning import UNIT_KINDS
from gpufleet.analysis.plan.releases import all_releases
from gpufleet.kube.objects import Object, describe, dig, dig_map, identity

HELM_RELEASE = "meta.helm.sh/release-name"
_NFD_NAMES = (
    "node-feature-discovery-worker",
    "node-feature-discovery-master",
    "nfd-worker",
    "nfd-master",
)
Clash = tuple[str, list[Group]]
_Scope = Callable[[Object], Hashable]
_SINGLE: dict[str, tuple[_Scope, str]] = {
    "ClusterPolicy": (
        lambda _: None,
        "The operator obeys the older one and ignores the other. Keep the old name with "
        "operators.gpu.policyName.",
    ),
    "OperatorGroup": (
        lambda obj: obj["metadata"].get("namespace"),
        "OLM installs and upgrades nothing in a namespace that has two. Keep the old name with "
        "a patch, or set the operator's `manage: config`.",
    ),
    "NodeFeatureDiscovery": (
        lambda _: None,
        "Two NFDs remove each other's labels. Keep the old name with a patch.",
    ),
}


def clashes(c: Comparison) -> Iterator[Clash]:
    """Between an object in Git and one that stays on the cluster without being in Git."""
    for kind, (scope, advice) in _SINGLE.items():
        for ours, theirs in combinations(c.after.of(kind), 2):
            if _differ_in_owner(c, ours, theirs) and scope(ours) == scope(theirs):
                yield f"{describe(ours)} would stand beside {describe(theirs)}. {advice}", c.groups
    installs = [release for release in all_releases(c.after) if release.objects]
    for one, other in combinations(installs, 2):
        if one.key == other.key and _differ_in_owner(c, one.objects[0], other.objects[0]):
            both = f"{describe(one.objects[0])} and {describe(other.objects[0])}"
            advice = f"Remove one, or set operators.{one.key}.manage to `config`."
            yield f"{both} would both install the {TITLES[one.key]}. {advice}", c.groups
    for group in c.groups:
        yield from _ports(c, group)
        yield from _resources(c, group)
        yield from _drivers(c, group)


def _differ_in_owner(c: Comparison, one: Object, other: Object) -> bool:
    return (identity(one) in c.left) != (identity(other) in c.left)


def _ports(c: Comparison, group: Group) -> Iterator[Clash]:
    claims = sriov.claims(c.after, group.after)
    shared: dict[str, list[str]] = {}
    for port, own in claims.items():
        rivals = own + (claims.get(sriov.ANY_PORT, []) if port != sriov.ANY_PORT else [])
        for one, other in combinations(rivals, 2):
            overlap = max(one.vfs.start, other.vfs.start) < min(one.vfs.stop, other.vfs.stop)
            if overlap and _differ_in_owner(c, one.policy, other.policy):
                old = one.policy if identity(one.policy) in c.left else other.policy
                shared.setdefault(port, []).append(old["metadata"]["name"])
    if shared:
        names = in_words(name for names in shared.values() for name in names)
        text = (
            f"{group.title}: two SR-IOV policies would claim {folded(shared)}, since {names} "
            "stays. The operator's webhook refuses the second. Keep the old name with a patch, "
            "or delete the old policy."
        )
        yield text, [group]


def _resources(c: Comparison, group: Group) -> Iterator[Clash]:
    """A rail moves to another port, or to another name of its port, and the old policy stays."""
    claims = sriov.claims(c.after, group.after)
    ours = {
        (port, claim.settings.get("resourceName"))
        for port, own in claims.items()
        for claim in own
        if identity(claim.policy) not in c.left
    }
    ports, resources = {port for port, _ in ours}, {resource for _, resource in ours}
    stale = {
        port: claim.policy["metadata"]["name"]
        for port, own in claims.items()
        for claim in own
        if port not in (*ports, sriov.ANY_PORT) and claim.settings.get("resourceName") in resources
    }
    if stale:
        text = (
            f"{group.title}: the SR-IOV policy {folded(stale.values())} stays, and still feeds a "
            f"resource from {folded(stale)}. Pods may get a VF of the old port; if it is the same "
            "port, two policies claim it. Delete the old policy, which drains the nodes."
        )
        yield text, [group]


def _drivers(c: Comparison, group: Group) -> Iterator[Clash]:
    drivers = c.after.of("NVIDIADriver")
    taking = [d for d in drivers if group.after.match(by_labels(dig(d, "spec", "nodeSelector")))]
    for one, other in combinations(taking, 2):
        are_alike = bool(dig(one, "spec", "default")) == bool(dig(other, "spec", "default"))
        if are_alike and _differ_in_owner(c, one, other):
            text = f"{describe(one)} and {describe(other)} would select the same nodes."
            yield f"{text} The operator refuses that: delete the old one.", [group]


def takeovers(c: Comparison, dumped: list[Object]) -> Iterator[str]:
    """Live objects that another tool looks after, and would go on looking after."""
    units = {
        obj["metadata"]["name"] for obj in c.after.of(*UNIT_KINDS) if identity(obj) not in c.left
    }
    owned: dict[str, list[str]] = {}
    for obj in dumped:
        is_ours = identity(obj) in c.after.objects and identity(obj) not in c.left
        is_policy = c.before.gpu_policy and identity(obj) == identity(c.before.gpu_policy)
        if (is_ours or is_policy) and (owner := _owner(obj, units)):
            owned.setdefault(owner, []).append(describe(obj))
    for owner, names in owned.items():
        yield (
            f"{in_words(names)}: {owner} owns this now, and would undo or delete it. "
            "Release it there before the first sync."
        )
    yield from _second_nfd(c, dumped)
    yield from _kept_strategy(c)


def _kept_strategy(c: Comparison) -> Iterator[str]:
    """Server-side apply leaves a field that we do not set to whoever set it."""
    strategy = dig(c.before.gpu_spec, "mig", "strategy")
    if not strategy or dig(c.after.gpu_spec, "mig", "strategy"):
        return
    hit = [
        pool.name
        for pool in (group.pool for group in c.groups if group.pool)
        if (pool.has_mig and pool.mig_strategy != strategy)
        or (pool.uses_mps and strategy == "mixed")
    ]
    whose = f"pool {in_words(hit)}" if hit else "any pool that gets another one later"
    yield (
        f"The live ClusterPolicy has mig.strategy: {strategy}, which a sync leaves to its present "
        f"owner. It overrides the strategy of {whose}: remove spec.mig by hand after the sync."
    )


def _owner(obj: Object, our_units: set[str]) -> str | None:
    labels, notes = (dig_map(obj, "metadata", key) for key in ("labels", "annotations"))
    if release := notes.get(HELM_RELEASE):
        return f"the Helm release {release}"
    application = notes.get("argocd.argoproj.io/tracking-id", "").partition(":")[0]
    engines = {
        "Argo CD Application": application.rpartition("_")[2],
        "Flux Kustomization": labels.get("kustomize.toolkit.fluxcd.io/name"),
    }
    for kind, name in engines.items():
        if name and name not in our_units:
            return f"the {kind} {name}"
    return "a Helm chart" if labels.get("app.kubernetes.io/managed-by") == "Helm" else None


def _second_nfd(c: Comparison, dumped: list[Object]) -> Iterator[str]:
    ours = c.releases[1].get("nfd")
    if ours is None or (ours.objects and identity(ours.objects[0]) in c.left):
        return
    others = [
        describe(obj)
        for obj in dumped
        if obj["kind"] in ("DaemonSet", "Deployment")
        and obj["metadata"]["name"].endswith(_NFD_NAMES)
        and obj["metadata"].get("namespace") != ours.settings.get("namespace")
    ]
    others += [
        f"the NFD of {describe(release.objects[0])}"
        for release in all_releases(c.after)
        if release.key in ("gpu", "network")
        and "version" in release.settings
        and release.objects
        and dig(release.values, "nfd", "enabled") is not False
    ]
    if others:
        yield (
            f"gpufleet would install a second NFD beside {in_words(others)}, and two remove each "
            "other's labels. Set operators.nfd.manage to `config`."
        )
