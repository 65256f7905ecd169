"""`plan CLUSTER --live`: what the first sync would do to the objects that are there now."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gpufleet.analysis.plan import capacity, doubts, owners
from gpufleet.analysis.plan.features import feature_impacts, misshapen
from gpufleet.analysis.plan.grouping import node_groups
from gpufleet.analysis.plan.installs import by_hand_key, installs_in
from gpufleet.analysis.plan.kubernetes import classify, described, worst_first
from gpufleet.analysis.plan.model import ClusterPlan, Plan
from gpufleet.analysis.plan.state import compiled_state, stem
from gpufleet.catalog.stacks import stacks
from gpufleet.dumps.reading import read_objects
from gpufleet.extension.planning.changes import Snapshot
from gpufleet.extension.planning.comparison import Comparison
from gpufleet.extension.planning.edits import folded, in_words
from gpufleet.extension.planning.first_sync import FirstSync, in_our_fields
from gpufleet.extension.planning.state import State, kind_of
from gpufleet.findings import Finding, GpufleetError, UsageError, has_errors
from gpufleet.kube.merging import merge_patch
from gpufleet.kube.objects import Object, dig, identity
from gpufleet.pipeline import compile_one
from gpufleet.spec.repository import Repository


def plan_live(root: Path, name: str, paths: Sequence[str]) -> tuple[Plan, list[Finding]]:
    compiled = compile_one(Repository(root), name)
    against = "the live objects"
    tree, outcome = compiled.tree(), compiled.outcome
    if tree is None or outcome is None or has_errors(compiled.findings):
        return Plan(against, {}), compiled.findings
    if not outcome.cluster.is_kube:
        message = f"{name} is a {outcome.cluster.spec.platform} cluster, which has no objects"
        raise UsageError(message, "Compare it with a commit: gpufleet plan --base REF.")
    after = Snapshot(name, tree.files, tree.executables, tree.about, outcome.cluster, outcome.built)
    dump = list(read_objects(paths))
    for each in dump:
        if reason := misshapen(each.obj):
            message = f"{each.place.file}:{each.place.line}: {reason}"
            raise GpufleetError(message, "Dump it again with `kubectl get ... -o yaml`.")
    if reason := next(filter(None, map(misshapen, outcome.built.objects())), None):
        raise GpufleetError(reason, f"Mend the patch or manifest of {compiled.file} that sets it.")
    return Plan(against, {name: _plan(after, [each.obj for each in dump])}), compiled.findings


def _plan(after: Snapshot, objects: list[Object]) -> ClusterPlan:
    ours = compiled_state(after)
    dump = _dumped_state(objects, ours)
    nodes = [obj for obj in objects if obj["kind"] == "Node"]
    dumped_kinds = set(map(kind_of, dump.objects))
    unseen = [obj for key, obj in ours.objects.items() if kind_of(key) not in dumped_kinds]
    sync = FirstSync(dump, objects, unseen, {install.key for install in installs_in(dump)})
    # Where a live policy names one of these, the name tells the content.
    maps = [m for m in ours.of("ConfigMap") if stem(m["metadata"]["name"]) != m["metadata"]["name"]]
    # What the dump does not show is taken to be ours, so that it makes no difference.
    before = dump.plus([*unseen, *maps])
    before.files = {f: v for f, v in ours.files.items() if by_hand_key(f) not in sync.installed}
    # A first sync prunes nothing.
    on_cluster = ours.plus(dump.objects.values())
    left = frozenset(dump.objects.keys() - ours.objects.keys())
    groups, stack = node_groups(dump, on_cluster, nodes), stacks().get(after.about.get("stack", ""))
    installs = installs_in(before), installs_in(on_cluster)
    c = Comparison(before, on_cluster, groups, left, stack, installs, is_live=True)
    for feature in feature_impacts():
        for inspect in feature.first_sync:
            inspect(c, sync)
    changes = [*classify(c), *sync.changes]
    changes += list(doubts.if_rules_differ(c, changes, nodes))
    totals = capacity.object_totals(c)
    warnings = [*(text for text, _ in owners.clashes(c)), *owners.takeovers(c, sync)]
    stays_behind = [
        obj
        for obj in sync.worth_listing
        if identity(obj) in left
        and obj["metadata"]["name"] != "default"
        and not obj["metadata"].get("ownerReferences")
    ]
    return ClusterPlan(
        worst_first(changes),
        capacity.capacity_changes(*totals),
        capacity.stops_fitting(after, after, totals),
        (*described(stays_behind), *c.stays_behind),
        tuple(dict.fromkeys(warnings + sync.warnings)),
        tuple(_notes(c, sync, nodes)),
    )


def _dumped_state(objects: list[Object], ours: State) -> State:
    readers = {kind: read for each in feature_impacts() for kind, read in each.dumped.items()}
    readers["Application"] = _application
    state = State(cluster=ours.cluster)
    for obj in objects:
        read = readers.get(kind_of(identity(obj)), in_our_fields)
        if obj["kind"] != "Node" and (compared := read(obj, ours)):
            state.objects[identity(obj)] = compared
    return state


def _application(obj: Object, ours: State) -> Any:
    """Its `sources` would stay beside our `source`, and Argo CD would go on with them."""
    if identity(obj) not in ours.objects:
        return obj
    return merge_patch(in_our_fields(obj, ours), {"spec": {"sources": dig(obj, "spec", "sources")}})


def _notes(c: Comparison, sync: FirstSync, nodes: list[Object]) -> Iterator[str]:
    if unseen := sorted({obj["kind"] for obj in sync.unseen}):
        yield f"Not compared, since the dump has none of their kind: {in_words(unseen, 30)}."
    yield from sync.notes
    dumped = {node["metadata"]["name"] for node in nodes}
    missing = [name for group in c.groups for name in group.names if name not in dumped]
    if not nodes or missing:
        which = f"lacks the Nodes {folded(missing)}" if nodes else "has no Nodes"
        yield f"The dump {which}, so they are taken to have the labels that the spec gives them."
