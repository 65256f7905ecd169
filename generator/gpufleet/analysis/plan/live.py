"""`plan CLUSTER --live`: what the first sync would do to the objects that are there now."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gpufleet.analysis.plan import capacity, doubts, owners
from gpufleet.analysis.plan.comparison import Comparison, change
from gpufleet.analysis.plan.dumped import dumped_state, hashed_maps, not_in_dump
from gpufleet.analysis.plan.fields import folded, in_words
from gpufleet.analysis.plan.impacts import mig, nic, sharing, sriov
from gpufleet.analysis.plan.impacts.driver_pods import uses_own_objects
from gpufleet.analysis.plan.impacts.operators import is_kept_by_helm
from gpufleet.analysis.plan.kubernetes import classify, described, worst_first
from gpufleet.analysis.plan.model import Change, ClusterPlan, Plan, Snapshot
from gpufleet.analysis.plan.nodes import Group, node_groups
from gpufleet.analysis.plan.releases import by_hand_key, releases
from gpufleet.analysis.plan.shapes import misshapen
from gpufleet.analysis.plan.state import State, compiled_state
from gpufleet.dumps import read_objects
from gpufleet.findings import Finding, GpufleetError, UsageError, has_errors
from gpufleet.kube.objects import Object, dig, identity
from gpufleet.model.pools import PLUGIN_LABEL
from gpufleet.pipeline import compile_one
from gpufleet.spec.repository import Repository

# What the first sync does to nodes if the cluster has no such objects, or other ones.
_AT_WORST = {
    "SriovNetworkNodePolicy": "reboots these nodes",
    "NicClusterPolicy": "swaps the NIC driver on these nodes",
    "ClusterPolicy": "loads the GPU driver again on these nodes",
    "NVIDIADriver": "loads the GPU driver again on these nodes",
}
_WORTH_LISTING = (
    *(*_AT_WORST, "SriovNetworkPoolConfig", "NodeFeatureRule", "NodeFeatureDiscovery", "IPPool"),
    *("SriovNetwork", "SriovIBNetwork", "IPoIBNetwork", "MacvlanNetwork"),
)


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
    dump = dumped_state(objects, ours)
    nodes = [obj for obj in objects if obj["kind"] == "Node"]
    unseen = not_in_dump(dump, ours)
    # What the dump does not show is taken to be ours, so that it makes no difference.
    before = dump.plus([*unseen, *hashed_maps(ours)])
    installed = releases(dump)
    before.files = {f: data for f, data in ours.files.items() if by_hand_key(f) not in installed}
    # A first sync prunes nothing.
    on_cluster = ours.plus(dump.objects.values())
    left = frozenset(dump.objects.keys() - ours.objects.keys())
    groups = node_groups(dump, on_cluster, nodes)
    if any(obj["kind"] == "ClusterPolicy" for obj in unseen):
        _assume_our_sharing(groups)
    c = Comparison(before, on_cluster, groups, left, after.about.get("stack"), is_live=True)
    changes = [*classify(c), *_unseen_changes(c, unseen)]
    changes += list(doubts.if_rules_differ(c, changes, nodes))
    if "gpu" not in installed:
        changes += _helm_deletes_policy(c)
    totals = capacity.object_totals(c)
    warnings = [*(text for text, _ in owners.clashes(c)), *owners.takeovers(c, objects)]
    return ClusterPlan(
        worst_first(changes),
        capacity.capacity_changes(*totals),
        capacity.stops_fitting(after, after, totals),
        (*described(_stays_behind(c)), *c.stays_behind),
        tuple(dict.fromkeys(warnings)),
        tuple(_notes(c, dump, unseen, nodes)),
    )


def _assume_our_sharing(groups: list[Group]) -> None:
    """Without the live policy, a node's label does not tell how its GPUs are shared now."""
    for group in groups:
        if key := group.after.labels.get(PLUGIN_LABEL):
            group.before = replace(group.before, labels={**group.before.labels, PLUGIN_LABEL: key})


def _unseen_changes(c: Comparison, unseen: list[Object]) -> Iterator[Change]:
    def is_reached(kind: str, group: Group) -> bool:
        if kind == "SriovNetworkNodePolicy":
            return bool(sriov.claims(c.after, group.after))
        return bool(nic.running(c.after, group.after)) if "Nic" in kind else group.has_gpus

    for kind, outcome in _AT_WORST.items():
        objects = [obj for obj in unseen if obj["kind"] == kind]
        # A live policy that runs the driver itself tells that no NVIDIADriver is in use.
        if objects and (kind != "NVIDIADriver" or uses_own_objects(c.before)):
            reason = f"If the cluster has none, or others, the first sync {outcome}."
            groups = [group for group in c.groups if is_reached(kind, group)]
            yield change(f"the dump has no {kind}", "unknown", groups, reason, objects)


def _helm_deletes_policy(c: Comparison) -> Iterator[Change]:
    """Our chart values would upgrade the Helm release that made the live policy."""
    policy, release = c.before.gpu_policy, c.releases[1].get("gpu")
    made_by = dig(policy, "metadata", "annotations", owners.HELM_RELEASE)
    if not release or not made_by or made_by != release.settings.get("name"):
        return
    # Argo CD only renders a chart, and leaves Helm's release as it is.
    runs_helm = not release.objects or release.objects[0]["kind"] == "HelmRelease"
    if runs_helm and not is_kept_by_helm(policy):
        summary = f"the Helm release {made_by} loses its ClusterPolicy"
        reason = "Helm deletes it, and the drivers with it. First annotate it with "
        reason += "helm.sh/resource-policy=keep."
        yield change(summary, "delete", c.gpu_groups, reason, [policy], "at-once")


def _stays_behind(c: Comparison) -> list[Object]:
    maps = [c.before.gpu_map(name(c.before)) for name in (mig.map_name, sharing.map_name)]
    return [
        obj
        for obj in [*c.before.of(*_WORTH_LISTING), *filter(None, maps)]
        if identity(obj) in c.left
        and obj["metadata"]["name"] != "default"
        and not obj["metadata"].get("ownerReferences")
    ]


def _notes(c: Comparison, dump: State, unseen: list[Object], nodes: list[Object]) -> Iterator[str]:
    if kinds := sorted({obj["kind"] for obj in unseen}):
        yield f"Not compared, since the dump has none of their kind: {in_words(kinds, 30)}."
    for name in (mig.map_name(dump), sharing.map_name(dump)):
        if name and c.before.gpu_map(name) is None:
            yield f"The live ClusterPolicy names the ConfigMap {name}, which the dump lacks."
    dumped = {node["metadata"]["name"] for node in nodes}
    missing = [name for group in c.groups for name in group.names if name not in dumped]
    if not nodes or missing:
        which = f"lacks the Nodes {folded(missing)}" if nodes else "has no Nodes"
        yield f"The dump {which}, so they are taken to have the labels that the spec gives them."
