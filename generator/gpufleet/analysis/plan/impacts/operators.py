"""Operators' installs and their own settings, under Helm and under OLM."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from gpufleet.analysis.plan.comparison import Comparison, change
from gpufleet.analysis.plan.fields import Edit, edits, embedded, in_words, look_up
from gpufleet.analysis.plan.impacts import nic, operator_upgrades, sriov
from gpufleet.analysis.plan.impacts.defaults import settings
from gpufleet.analysis.plan.model import Change, Impact, Pace
from gpufleet.analysis.plan.nodes import Group
from gpufleet.analysis.plan.pruning import UNIT_KINDS
from gpufleet.analysis.plan.releases import Release
from gpufleet.features.network.build.sriov import MELLANOX_LABEL
from gpufleet.kube.objects import Object, describe, dig, dig_map, identity
from gpufleet.model.pools import MOFED_WAIT_LABEL

TITLES = {
    "gpu": "GPU Operator",
    "network": "Network Operator",
    "nfd": "Node Feature Discovery",
    "sriov": "SR-IOV operator",
    "mpi": "MPI operator",
}
_SRIOV = "values.sriov-network-operator"
_IN_DAEMONS = tuple(
    f"{_SRIOV}.{key}"
    for key in ("operator.resourcePrefix", "operator.cniBinPath", "images", "imagePullSecrets")
)
_IN_NFD_WORKERS = ("values.worker", "values.image", "values.imagePullSecrets")
_DAEMON = f"{_SRIOV}.sriovOperatorConfig"
_UPGRADES = ("version", "channel", "catalog", "values.operator.version", "values.operator.tag")
_DRIVER_PODS = ("values.operator.ofedDriver",)
_RESTARTS = (
    *("repo", "config", "sourceNamespace", "kustomize", "values.imagePullSecrets"),
    *("values.operator", "values.image", "values.master", "values.gc", "values.worker.resources"),
    # Default images, which the ClusterPolicy overrides.
    *("values.validator", "values.driver.manager"),
    *(f"{_SRIOV}.{key}" for key in ("operator", "images", "imagePullSecrets")),
)
_HARMLESS = (
    *("approval", "values.postDeleteCleanup", "values.upgradeCRDs"),
    *("values.operator.upgradeCRD", "values.operator.cleanupCRD"),
)
# These decide which labels NFD's master gives, and whether it runs.
_NFD_LABELS = tuple(
    f"values.master.{key}"
    for key in ("config", "enable", "replicaCount", "extraArgs", "denyLabelNs", "instance")
)
_IMPACTS: dict[str, Impact] = {
    **dict.fromkeys(_RESTARTS, "restart"),
    **dict.fromkeys(_HARMLESS, "none"),
    **dict.fromkeys(_NFD_LABELS, "unknown"),
}
# What a chart removes when one of these goes off.
_SWITCHES = {
    "values.clusterPolicy.deployCR": "Helm deletes its ClusterPolicy, and the drivers with it.",
    "values.nfd.enabled": "Helm deletes its NFD. Nodes lose their labels, and so their drivers.",
    "values.sriovNetworkOperator.enabled": "Helm deletes the SR-IOV operator and its daemons.",
}
_DAEMON_IMPACTS: dict[str, Impact] = {
    "disableDrain": "none",
    **dict.fromkeys(("logLevel", "enableInjector", "enableOperatorWebhook"), "restart"),
}
# What tells that a cluster uses an operator. Every cluster uses the other two.
_SERVED = {"network": "NicClusterPolicy", "sriov": "SriovNetworkNodePolicy", "mpi": "MPIJob"}
_TAKEOVER = (
    "Its present version and values are not in Git, so this may upgrade it or install it twice. "
    "Compare with `gpufleet plan --live`."
)
_NFD_POD = ("image", "version", "imagePullPolicy", "servicePort")
# The SR-IOV daemon's selector has these only to wait for the NIC.
_GATES = {MOFED_WAIT_LABEL, MELLANOX_LABEL}


def changes(c: Comparison) -> Iterator[Change]:
    old, new = c.releases
    for key in {**old, **new}:
        if key not in old or key not in new:
            objects = (old.get(key) or new[key]).objects[:1]
            if any(
                identity(o) in c.before.objects.keys() & c.after.objects.keys() for o in objects
            ):
                summary = f"{describe(objects[0])} installs something else"
                yield change(summary, "unknown", c.groups, objects=objects)
                continue
        if key not in old:
            version = new[key].settings.get("version") or new[key].settings.get("channel")
            summary = " ".join(filter(None, (TITLES[key], str(version or ""), "is installed")))
            if _ran_already(c, key):
                groups = [group for group in c.groups if _serves(c, key, group)]
                summary += ", over someone else's install"
                yield change(summary, "unknown", groups, _TAKEOVER, new[key].objects)
            else:
                yield change(summary, "none", objects=new[key].objects)
        elif key in new:
            yield from _release_changes(c, old[key], new[key])
        elif not old[key].objects or old[key].objects[0]["kind"] in UNIT_KINDS:
            # Only a workload's Application or Kustomization takes its objects with it.
            c.stays_behind.append(f"The {TITLES[key]}")
        else:
            reason = "Its chart's delete hooks run, and nothing looks after its operands."
            summary = f"{TITLES[key]} is removed"
            yield change(summary, "delete", (), reason, old[key].objects, "at-once")
    c.claim(r.objects[0] for r in (*old.values(), *new.values()) if "channel" in r.settings)
    yield from _daemon_changes(c)
    yield from _nfd_changes(c)


def _ran_already(c: Comparison, key: str) -> bool:
    """Whether the base relied on this operator without installing it."""
    if c.is_live or not c.before.objects:
        return False
    return key not in _SERVED or bool(c.before.of(_SERVED[key]))


def _release_changes(c: Comparison, old: Release, new: Release) -> Iterator[Change]:
    title, objects = TITLES[new.key], new.objects[:1]
    found = [e for e in edits(_installed(old), _installed(new)) if not e.under(_DAEMON)]
    upgrades = [e for e in found if e.under(*_UPGRADES, *_DRIVER_PODS) or _approves(e)]
    if upgrades:
        yield from operator_upgrades.changes(c, old, new, f"{title}: {in_words(upgrades)}")
    alike: dict[tuple[Impact, str], list[Edit]] = {}
    for edit in found:
        if edit not in upgrades:
            alike.setdefault(_judge(c, edit, new), []).append(edit)
    for (impact, reason), some in alike.items():
        groups = []
        if impact in ("delete", "unknown") or any(_reaches_nodes(new.key, e) for e in some):
            has_nfd = any(
                edit.under("values.nfd", "values.node-feature-discovery") for edit in some
            )
            groups = [group for group in c.groups if has_nfd or _serves(c, new.key, group)]
        yield change(f"{title}: {in_words(some)}", impact, groups, reason, objects, _pace(impact))


def _reaches_nodes(key: str, edit: Edit) -> bool:
    """Whether a value is also in the pods that run on every node that the operator serves."""
    return edit.under(*_IN_DAEMONS) or (key == "nfd" and edit.under(*_IN_NFD_WORKERS))


def _pace(impact: Impact) -> Pace:
    """The operators' Deployments and DaemonSets roll."""
    return "rolling" if impact == "restart" else "at-once"


def _serves(c: Comparison, key: str, group: Group) -> bool:
    if key not in ("network", "sriov"):
        return True
    sides = ((c.before, group.before), (c.after, group.after))
    return any(sriov.claims(*side) or (key == "network" and nic.running(*side)) for side in sides)


def _installed(release: Release) -> dict[str, Any]:
    """With the defaults that matter filled in."""
    values = release.values
    if release.key == "gpu" and "version" in release.settings:
        switches = {"clusterPolicy": "deployCR", "nfd": "enabled"}
        defaults = {key: {name: True} | dig_map(values, key) for key, name in switches.items()}
        # The other values only fill in the chart's ClusterPolicy, which is compared itself.
        own = ("operator", "node-feature-discovery", "platform")
        if defaults["clusterPolicy"]["deployCR"]:
            values = {key: value for key, value in values.items() if key in own}
        values = values | defaults
    return release.settings | {"values": values}


def _approves(edit: Edit) -> bool:
    """An upgrade that was waiting for approval then goes ahead."""
    return edit.under("approval") and edit.new == "Automatic"


def _judge(c: Comparison, edit: Edit, release: Release) -> tuple[Impact, str]:
    if (loss := look_up(edit, _SWITCHES, "")) and edit.old is True:
        is_spared = edit.under("values.clusterPolicy") and is_kept_by_helm(c.before.gpu_policy)
        return ("none", "") if is_spared else ("delete", loss)
    if edit.under("values.sriovNetworkOperator.enabled"):
        return "none", ""
    if edit.under("namespace", "name"):
        return "unknown", "This is a second install, or under Flux a removal and a new one."
    if edit.under("values.worker.config"):
        return _judge_nfd(edit.path[3:], dig(release.values, "worker", "config"))
    impact = look_up(edit, _IMPACTS, "unknown")
    return impact, "The operator's own pods restart." if impact == "restart" else ""


def is_kept_by_helm(obj: Object | None) -> bool:
    return bool(dig(obj, "metadata", "annotations", "helm.sh/resource-policy") == "keep")


def _daemon_changes(c: Comparison) -> Iterator[Change]:
    objects = [state.named("SriovOperatorConfig", "default") for state in (c.before, c.after)]
    if objects[1] or not objects[0]:
        c.claim(objects)
    old, new = sriov.daemon_configs(c)
    if not (old and new):
        return
    groups = [group for group in c.groups if sriov.claims(c.after, group.after)]
    for edit in edits(settings("SriovOperatorConfig", old), settings("SriovOperatorConfig", new)):
        impact, reason = look_up(edit, _DAEMON_IMPACTS, "unknown"), ""
        if edit.under("configDaemonNodeSelector") and edit.path[-1] in _GATES:
            impact = "restart"
        elif edit.under("disablePlugins"):
            impact = "reboot" if "mellanox" in str(edit.old) and not edit.new else "restart"
            if impact == "reboot":
                reason = "The daemon may set the firmware again, and reboots where it differs."
        if impact == "restart":
            reason = "The SR-IOV operator's pods restart, and leave VFs that are in place alone."
        reached = () if impact == "none" else groups
        yield change(
            f"SR-IOV operator: {edit}", impact, reached, reason, objects[1:], _pace(impact)
        )


def _nfd_changes(c: Comparison) -> Iterator[Change]:
    old, new = (next(iter(state.of("NodeFeatureDiscovery")), None) for state in (c.before, c.after))
    if new is None:
        return
    c.claim([old, new])
    for edit in edits(_nfd_settings(old), _nfd_settings(new)) if old else ():
        verdict: tuple[Impact, str] = ("unknown", "")
        if edit.under("workerConfig"):
            verdict = _judge_nfd(edit.path[1:], _nfd_settings(new).get("workerConfig"))
        elif edit.under(*(f"operand.{key}" for key in _NFD_POD)):
            verdict = ("restart", "NFD's pods restart, and the nodes keep their labels.")
        impact, reason = verdict
        yield change(f"{TITLES['nfd']}: {edit}", impact, c.groups, reason, [new], _pace(impact))


def _nfd_settings(obj: Object | None) -> dict[str, Any]:
    spec = dig_map(obj, "spec")
    config = embedded(dig(spec, "workerConfig", "configData"))
    return settings("NodeFeatureDiscovery", {**spec, "workerConfig": config})


def _judge_nfd(path: tuple[str, ...], config: Any) -> tuple[Impact, str]:
    """The operators find their nodes by labels that are made of a PCI vendor alone."""
    pci = dig_map(config, "sources", "pci")
    listed = pci.get("deviceClassWhitelist")
    classes = set(map(str, listed if isinstance(listed, list) else ()))
    finds_both = classes & {"02", "0207"} and classes & {"03", "0302"}
    is_sound = finds_both and pci.get("deviceLabelFields") == ["vendor"]
    if is_sound and path[:2] in (("sources", "pci"), ("core", "sleepInterval")):
        return "restart", "NFD's workers restart, and GPUs and NICs keep their labels."
    return "unknown", "A node that loses NFD's labels loses its drivers."
