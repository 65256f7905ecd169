"""Holds a plan against what happened. It reads only the plan's JSON and the kubelet's log."""

import re
from dataclasses import dataclass

from gpufleet.analysis.plan.kubernetes import described
from gpufleet.analysis.plan.state import stem
from gpufleet.kube.objects import describe
from tests.lab.rig.api import name_of
from tests.lab.rig.kubelet import DRIVER, START_SECONDS
from tests.plan.sites import ALL_GPUS, ALL_MIG

_READ_PLUGIN_CONFIG = ("nvidia-device-plugin-daemonset", "gpu-feature-discovery")
_READ_MIG_CONFIG = ("nvidia-mig-manager",)
IMPACTS = ["none", "restart", "rerun", "drain", "reboot", "delete", "unknown"]
PACES = [None, "manual", "rolling", "at-once"]
# Settings, whose effect shows in the pods, and the engines' own objects.
_CONFIG = ("NodeFeatureRule", "SriovNetworkPoolConfig", "Application", "Kustomization")


def _digest(run):
    """The driver manager loads the kernel modules again only where this differs."""
    variables = run.pod["spec"]["containers"][0]["env"]
    return next(each["value"] for each in variables if each["name"] == "DRIVER_CONFIG_DIGEST")


@dataclass
class Outcome:
    plan: dict
    start: float
    runs: list
    # The objects that left Git, and those of them that are still on the cluster.
    left: list
    stayed: list
    # Each set of nodes that was cordoned together.
    cordons: set
    # A plan can name only the nodes that a pool has, before or after.
    in_pools: set

    def __post_init__(self):
        stopped = [run for run in self.runs if run.ready_at and (run.stopped_at or 0) > self.start]
        self.stopped = sorted(stopped, key=lambda run: run.stopped_at)

    @property
    def pruned(self):
        return [obj for obj in self.left if obj not in self.stayed]

    @property
    def most_cordoned(self):
        return max(map(len, self.cordons))

    def nodes(self, family):
        """Where pods of this family stopped."""
        return sorted({run.node for run in self.stopped if run.family.startswith(family)})

    def evicted(self):
        return sorted({run.node for run in self.stopped if run.was_evicted})

    def successor(self, run):
        """A DaemonSet's pod is replaced on its own node, and any other anywhere."""
        later = [
            each
            for each in self.runs
            if each.family == run.family
            and (each.ready_at or 0) > run.stopped_at
            and (
                each.node == run.node or not (run.owner_kind == "DaemonSet" or run.family == DRIVER)
            )
        ]
        return min(later, key=lambda each: each.ready_at, default=None)

    def reloads(self):
        """The driver pods after which the kernel modules were unloaded."""
        return [
            run
            for run in self.stopped
            if run.family == DRIVER
            and ((successor := self.successor(run)) is None or _digest(successor) != _digest(run))
        ]

    def reloaded(self):
        return sorted({run.node for run in self.reloads()})

    def most_down(self, family):
        """On how many nodes pods of this family were down together."""
        return self._most_down([run for run in self.stopped if run.family == family])

    def _most_down(self, runs):
        def is_down(run, moment):
            successor = self.successor(run)
            back = successor.ready_at if successor else run.stopped_at + START_SECONDS
            return run.stopped_at <= moment < back

        return max(len({run.node for run in runs if is_down(run, at.stopped_at)}) for at in runs)

    def pace(self, family):
        paces = [self._pace_of(run) for run in self.stopped if run.family == family]
        return max(paces, key=PACES.index)

    def _pace_of(self, run):
        """`at-once` if a driver was taken from a node in use, or like pods all went together."""
        if run in self.reloads() and not run.was_cordoned:
            return "at-once"
        alike = [each for each in self.stopped if self._cause(each) == self._cause(run)]
        nodes = {each.node for each in alike}
        if run.was_evicted:
            are_together = any(nodes <= cordoned for cordoned in self.cordons)
        else:
            are_together = self._most_down(alike) == len(nodes)
        return "at-once" if are_together and len(nodes) > 1 else "rolling"

    def _cause(self, run):
        """One commit can stop pods for several reasons, each at its own pace."""
        owners = [each["uid"] for each in run.pod["metadata"].get("ownerReferences", ())]
        return run.family, owners, run.was_evicted, run.was_cordoned, self.successor(run) is None

    def impact(self, run):
        if run.was_evicted or run in self.reloads():
            return "drain"
        return "rerun" if run.owner_kind in ("Job", "MPIJob") else "restart"

    def paces(self, impact):
        """What the plan said."""
        return {change["pace"] for change in self.plan.of(impact)}

    def understatements(self, plan=None):
        """Each way in which the plan, by default the real one, was milder than the cluster."""
        plan = plan or self.plan
        found = {}
        for run in self.stopped:
            impact, pace = self.impact(run), self._pace_of(run)
            if not any(self._covers(change, run, impact, pace) for change in plan["changes"]):
                found.setdefault((run.family, impact, pace), set()).add(run.node)
        pods = [
            f"{family} stopped on {sorted(nodes)}: {impact}, {pace}"
            for (family, impact, pace), nodes in found.items()
        ]
        return pods + list(self._pruning(plan))

    def _pruning(self, plan):
        deleted = {
            name for c in plan["changes"] if c["impact"] in IMPACTS[5:] for name in c["objects"]
        }
        # A canary's driver goes with its last node, which the plan has as a drain.
        deleted |= {
            name
            for change in plan["changes"]
            for name in change["objects"]
            if change["impact"] == "drain" and name.startswith("NVIDIADriver canary-")
        }
        rerun = {
            stem(name) for c in plan["changes"] if c["impact"] == "rerun" for name in c["objects"]
        }
        for obj in self.pruned:
            is_config = obj["kind"] in _CONFIG or (
                obj["kind"] == "ConfigMap" and stem(name_of(obj)) != name_of(obj)
            )
            if not (is_config or describe(obj) in deleted or stem(describe(obj)) in rerun):
                yield f"{describe(obj)} was pruned"
        kinds = {obj["kind"] for obj in self.left}
        listed = {text for text in plan["staysBehind"] if text.split()[0] in kinds}
        if listed != (stayed := set(described(self.stayed))):
            yield f"the plan leaves {sorted(listed)} behind, and the cluster {sorted(stayed)}"

    def _covers(self, change, run, impact, pace):
        # A job's launcher holds no GPU, and may run anywhere.
        is_nameless = run.node not in self.in_pools or run.family.endswith("-launcher")
        is_described = any(_describes(words, run) for words in change["unnamedNodes"])
        return (
            IMPACTS.index(change["impact"]) >= IMPACTS.index(impact)
            and PACES.index(change["pace"]) >= PACES.index(pace)
            and (is_nameless or is_described or run.node in change["nodes"])
        )


def _describes(words, run):
    if pattern := re.search(r"nodes that match ([^,)]*)", words):
        return bool(re.fullmatch(pattern[1], run.node))
    # These stand for the pods that read a ConfigMap, and for no others.
    return run.family in {ALL_GPUS: _READ_PLUGIN_CONFIG, ALL_MIG: _READ_MIG_CONFIG}.get(words, ())
