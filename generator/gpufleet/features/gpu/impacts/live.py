"""What a first sync does to a GPU Operator that someone else has set up."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from gpufleet.extension.planning.changes import Change
from gpufleet.extension.planning.comparison import Comparison, change
from gpufleet.extension.planning.edits import in_words
from gpufleet.extension.planning.first_sync import FirstSync
from gpufleet.extension.planning.nodes import NodeGroup
from gpufleet.extension.planning.state import State
from gpufleet.features.gpu.build.configs import is_broken_by
from gpufleet.features.gpu.impacts.driver_pods import uses_own_objects
from gpufleet.features.gpu.impacts.install import is_kept_by_helm
from gpufleet.features.gpu.impacts.policy import config_map, gpu_policy, gpu_spec, map_name
from gpufleet.kube.merging import merge_patch
from gpufleet.kube.objects import Object, dig, dig_map
from gpufleet.kube.releases import HELM_RELEASE
from gpufleet.model.pools import PLUGIN_LABEL

_CHART_LABELS = dict.fromkeys(("helm.sh/chart", "app.kubernetes.io/managed-by"))
_RELOADS = "loads the GPU driver again on these nodes"


def dumped_policy(obj: Object, ours: State) -> Any:
    """All of it, since its status and annotations tell whether it counts, and whose it is."""
    if dig_map(obj, "spec", "daemonsets", "labels"):
        return merge_patch(obj, {"spec": {"daemonsets": {"labels": _CHART_LABELS}}})
    return obj


def first_sync(c: Comparison, sync: FirstSync) -> None:
    if any(obj["kind"] == "ClusterPolicy" for obj in sync.unseen):
        _assume_our_sharing(c.groups)
    sync.if_unseen("ClusterPolicy", _RELOADS, c.gpu_groups)
    # A live policy that runs the driver itself tells that no NVIDIADriver is in use.
    if uses_own_objects(c.before):
        sync.if_unseen("NVIDIADriver", _RELOADS, c.gpu_groups)
    if "gpu" not in sync.installed:
        sync.changes += _helm_deletes_policy(c)
    sync.warnings += _kept_strategy(c)
    sync.replaced += filter(None, [gpu_policy(c.before)])
    sync.worth_listing += c.before.of("ClusterPolicy", "NVIDIADriver")
    for operand in ("migManager", "devicePlugin"):
        if found := config_map(c.before, operand):
            sync.worth_listing.append(found)
        elif name := map_name(sync.dump, operand):
            note = f"The live ClusterPolicy names the ConfigMap {name}, which the dump lacks."
            sync.notes.append(note)


def _assume_our_sharing(groups: list[NodeGroup]) -> None:
    """Without the live policy, a node's label does not tell how its GPUs are shared now."""
    for group in groups:
        if key := group.after.labels.get(PLUGIN_LABEL):
            group.before = replace(group.before, labels={**group.before.labels, PLUGIN_LABEL: key})


def _helm_deletes_policy(c: Comparison) -> Iterator[Change]:
    """Our chart values would upgrade the Helm release that made the live policy."""
    policy, release = gpu_policy(c.before), c.installs[1].get("gpu")
    made_by = dig(policy, "metadata", "annotations", HELM_RELEASE)
    if not release or not made_by or made_by != release.settings.get("name"):
        return
    # Argo CD only renders a chart, and leaves Helm's release as it is.
    runs_helm = not release.objects or release.objects[0]["kind"] == "HelmRelease"
    if runs_helm and not is_kept_by_helm(policy):
        summary = f"the Helm release {made_by} loses its ClusterPolicy"
        reason = "Helm deletes it, and the drivers with it. First annotate it with "
        reason += "helm.sh/resource-policy=keep."
        yield change(summary, "delete", c.gpu_groups, reason, [policy], "at-once")


def _kept_strategy(c: Comparison) -> Iterator[str]:
    """Server-side apply leaves a field that we do not set to whoever set it."""
    strategy = dig(gpu_spec(c.before), "mig", "strategy")
    if not strategy or dig(gpu_spec(c.after), "mig", "strategy"):
        return
    hit = [g.pool.name for g in c.groups if g.pool and is_broken_by(strategy, g.pool)]
    whose = f"pool {in_words(hit)}" if hit else "any pool that gets another one later"
    yield (
        f"The live ClusterPolicy has mig.strategy: {strategy}, which a sync leaves to its present "
        f"owner. It overrides the strategy of {whose}: remove spec.mig by hand after the sync."
    )
