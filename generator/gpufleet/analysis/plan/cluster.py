"""The plan for one cluster whose committed folder differs from what its spec now gives."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from gpufleet.analysis.plan import capacity, doubts
from gpufleet.analysis.plan.features import feature_impacts, misshapen
from gpufleet.analysis.plan.installs import by_hand_key
from gpufleet.analysis.plan.kubernetes import classify, compare, described, obstacles, worst_first
from gpufleet.analysis.plan.kustomization import Unbuildable
from gpufleet.analysis.plan.model import ClusterPlan
from gpufleet.analysis.plan.pruning import left_behind
from gpufleet.analysis.plan.state import compiled_state
from gpufleet.catalog.stacks import stacks
from gpufleet.extension.planning.changes import Change, Snapshot, unnamed_nodes
from gpufleet.extension.planning.comparison import UNCLASSIFIED, Comparison, change
from gpufleet.extension.planning.edits import in_words
from gpufleet.extension.planning.state import State
from gpufleet.extension.rules import KUBE
from gpufleet.kube.objects import Object, identity
from gpufleet.output.overlays import KUSTOMIZATION
from gpufleet.platforms.host_files import FileDiff, Unreadable
from gpufleet.platforms.kubernetes import argocd, imageset
from gpufleet.platforms.slurm import impacts as slurm
from gpufleet.platforms.workstation import impacts as workstation

_REMOVED = "the cluster is removed"
_UNTENDED = "Its folder leaves Git. What runs there goes on, and nothing looks after it."
_README = "README.md"
# Files that nothing syncs, and what to do when one changes.
_BY_HAND = {
    argocd.HEALTH_CHECKS_FILE: "Patch Argo CD with it again, if you use these health checks.",
    imageset.FILE: "Run oc-mirror with it before you merge.",
}


def cluster_plan(
    before: Snapshot,
    after: Snapshot,
    old_state: Callable[[], State],
    history: Callable[[], list[Object]] = list,
) -> ClusterPlan:
    """`old_state` builds the objects of `before`, and `history` reads the policies before it."""
    platforms = [_platform(side) for side in (before, after) if side.exists]
    if len({platform for platform in platforms if platform}) > 1:
        plan = _unclassified(before, after, f"platform {platforms[0]} to {platforms[1]}")
    elif platforms[-1] in KUBE or any(file.endswith(f"/{KUSTOMIZATION}") for file in before.files):
        try:
            plan = _kubernetes_plan(before, after, old_state(), history)
        except Unbuildable as error:
            summary = "the overlays at the base cannot be built"
            plan = _unclassified(before, after, summary, f"overlays/{error}.")
    else:
        plan = _with_capacity(host_changes(before, after), before, after)
    if not after.exists and not any(each.summary == _REMOVED for each in plan.changes):
        removal = _on_every_node(Change(_REMOVED, "delete", reason=_UNTENDED), before, after)
        return replace(plan, changes=worst_first([removal, *plan.changes]))
    return plan


def _platform(snapshot: Snapshot) -> str | None:
    known = snapshot.cluster.spec.platform if snapshot.cluster else None
    return snapshot.about.get("platform") or known


def _on_every_node(found: Change, *sides: Snapshot) -> Change:
    pools = [pool for side in sides if side.cluster for pool in side.cluster.pools.values()]
    nodes = tuple(name for pool in pools for name in pool.nodes)
    return replace(found, nodes=nodes, unnamed=tuple(filter(None, map(unnamed_nodes, pools))))


def _unclassified(
    before: Snapshot, after: Snapshot, summary: str, reason: str = UNCLASSIFIED
) -> ClusterPlan:
    found = _on_every_node(Change(summary, "unknown", reason=reason), before, after)
    return _with_capacity([found], before, after)


def _with_capacity(changes: list[Change], before: Snapshot, after: Snapshot) -> ClusterPlan:
    totals = capacity.spec_totals(before), capacity.spec_totals(after)
    return ClusterPlan(
        worst_first(changes),
        capacity.capacity_changes(*totals),
        capacity.stops_fitting(before, after, (None, None)),
    )


def _kubernetes_plan(
    before: Snapshot, after: Snapshot, old: State, history: Callable[[], list[Object]]
) -> ClusterPlan:
    new = compiled_state(after)
    objects = [*old.objects.values(), *new.objects.values()]
    if wrong := next(filter(None, map(misshapen, objects)), None):
        return _unclassified(before, after, wrong, "Run `gpufleet validate`, and mend it.")
    left = left_behind(old, new)
    on_cluster = new.plus(old.objects[key] for key in left)
    # A removed cluster's nodes keep their labels, since its rules stay.
    on_cluster.cluster = new.cluster or old.cluster
    stack = stacks().get(after.about.get("stack") or before.about.get("stack", ""))
    c = compare(old, on_cluster, frozenset(left), stack)
    changes = [*classify(c), *_file_changes(before, after, c), *obstacles(c)]
    changes += list(doubts.if_rules_differ(c, changes))
    on_nodes = tuple(f"{component}/" for each in feature_impacts() for component in each.leftovers)
    if after.exists and any(file.startswith(on_nodes) for file in before.differing(after)):
        leftovers = [o for o in history() if identity(o) not in old.objects and not misshapen(o)]
        changes += list(doubts.if_still_there(c, changes, leftovers))
    if not changes:
        changes += _without_effect(c)
    totals = capacity.object_totals(c)
    totals = (totals[0] if before.exists else {}), (totals[1] if after.exists else {})
    if not before.exists:
        changes = [each for each in changes if each.impact != "none"]
        changes.insert(0, change("the cluster is new", "none", c.groups))
    elif not after.exists:
        changes.insert(0, change(_REMOVED, "delete", c.groups, _UNTENDED))
    rows = capacity.capacity_changes(*totals)
    if rows and not changes:
        changes.append(change("the spec describes other capacity, and no object changes", "none"))
    return ClusterPlan(
        worst_first(changes),
        rows,
        capacity.stops_fitting(before, after, totals),
        (*described(old.objects[key] for key in left), *c.stays_behind),
    )


def _without_effect(c: Comparison) -> Iterator[Change]:
    """So that a plan never says "no changes" of a diff that has some."""
    old, new = c.before.objects, c.after.objects
    differing = [key for key in {**old, **new} if key in c.left or old.get(key) != new.get(key)]
    if objects := [new.get(key) or old[key] for key in differing]:
        summary = f"changes that reach no pool or pod: {in_words(described(objects))}"
        yield change(summary, "none", objects=objects)


def _file_changes(before: Snapshot, after: Snapshot, c: Comparison) -> Iterator[Change]:
    """Files that hold no objects."""
    for file in before.differing(after):
        folder = file.partition("/")[0]
        is_overlay = any(f"{folder}/{KUSTOMIZATION}" in side.files for side in (before, after))
        if file == _README or is_overlay or by_hand_key(file):
            continue
        if file in _BY_HAND:
            if file in after.files and before.exists:
                yield Change(f"{file} changes", "none", reason=_BY_HAND[file], objects=(file,))
        elif after.exists:
            yield change(f"{file} changes", "unknown", c.groups)


def host_changes(before: Snapshot, after: Snapshot) -> list[Change]:
    """For sides of one platform. Nothing happens until a person installs the files."""
    found = _host_file_changes(before, after)
    return [each if each.impact == "unknown" else replace(each, pace="manual") for each in found]


def _host_file_changes(before: Snapshot, after: Snapshot) -> list[Change]:
    platform = after.about.get("platform") or before.about.get("platform")
    module = slurm if platform == "slurm" else workstation
    diff = FileDiff(before, after)
    try:
        diff.nodes = list(dict.fromkeys(n for side in diff.both(module.node_names) for n in side))
        if before.exists and after.exists:
            module.compare(diff)
            return diff.changes()
    except Unreadable as error:
        reason = "It is not in the form that gpufleet writes: read the diff of the whole folder."
        known = diff.nodes or module.node_names(after)
        return [Change(f"{error} cannot be compared", "unknown", tuple(known), reason=reason)]
    summary, impact, reason = module.NEW if after.exists else module.GONE
    return [Change(summary, impact, tuple(diff.nodes), reason=reason)]
