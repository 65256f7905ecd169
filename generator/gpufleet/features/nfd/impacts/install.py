"""NFD's own settings: its chart's values, or OpenShift's NodeFeatureDiscovery."""

from collections.abc import Iterator
from typing import Any

from gpufleet.extension.planning.changes import HARMLESS, OWN_PODS_RESTART, UNKNOWN, Change, Verdict
from gpufleet.extension.planning.comparison import Clash, Comparison, change, rivals, rolled
from gpufleet.extension.planning.descriptors import OperatorImpacts, ValueImpacts, has_any
from gpufleet.extension.planning.edits import Edit, edits, embedded, in_words, look_up, settings
from gpufleet.extension.planning.first_sync import FirstSync, with_whole_spec
from gpufleet.extension.planning.state import State
from gpufleet.features.nfd import OPERATOR
from gpufleet.kube.label_rules import labels_gpus, labels_nics
from gpufleet.kube.objects import Object, describe, dig, dig_map, identity, tolerate_all

# These decide which labels NFD's master gives, and whether it runs.
_NFD_LABELS = ("config", "enable", "replicaCount", "extraArgs", "denyLabelNs", "instance")
_NFD_POD = ("image", "version", "imagePullPolicy", "servicePort")
_IN_WORKERS = ("values.worker", "values.image", "values.imagePullSecrets")
_TAINTS_SWITCH: Verdict = (
    "restart",
    "NFD's master restarts. The switch also holds for the taints of rules that are not in Git.",
)
_VERDICTS = {
    "values.master.enableTaints": _TAINTS_SWITCH,
    **{f"values.{key}": OWN_PODS_RESTART for key in ("image", "imagePullSecrets", "master", "gc")},
    "values.worker.resources": OWN_PODS_RESTART,
    "values.postDeleteCleanup": HARMLESS,
    **{f"values.master.{key}": UNKNOWN for key in _NFD_LABELS},
}
_WORKLOADS = tuple(f"{nfd}-{role}" for nfd in OPERATOR.names for role in ("worker", "master"))


def _judge_value(c: Comparison, edit: Edit) -> Verdict:
    if edit.under("values.worker.config"):
        return _judge_worker(edit.path[3:], dig(c.installs[1]["nfd"].values, "worker", "config"))
    return look_up(edit, _VERDICTS, UNKNOWN)


OPERATOR_IMPACTS = OperatorImpacts(
    was_used=has_any(),
    serves=lambda c, group: True,
    upgrade=lambda c, upgrade: [upgrade.restart(c.groups)],
    values=ValueImpacts(
        compared=lambda install: install.values,
        upgrades=(),
        judge=_judge_value,
        in_daemons=_IN_WORKERS,
        cluster_wide=(),
    ),
)


def changes(c: Comparison) -> Iterator[Change]:
    old, new = (next(iter(state.of("NodeFeatureDiscovery")), None) for state in (c.before, c.after))
    if new is None:
        return
    c.claim([old, new])
    for edit in edits(_settings(old), _settings(new)) if old else ():
        verdict = UNKNOWN
        if edit.under("workerConfig"):
            verdict = _judge_worker(edit.path[1:], _settings(new).get("workerConfig"))
        elif edit.under("enableTaints"):
            verdict = _TAINTS_SWITCH
        elif edit.under("operand.workerTolerations") and _keeps_workers(c, edit):
            verdict = ("restart", "NFD's workers restart, and the nodes keep their labels.")
        elif edit.under(*(f"operand.{key}" for key in _NFD_POD)):
            verdict = ("restart", "NFD's pods restart, and the nodes keep their labels.")
        impact, reason = verdict
        yield change(f"{OPERATOR.title}: {edit}", impact, c.groups, reason, [new], rolled(impact))


def _keeps_workers(c: Comparison, edit: Edit) -> bool:
    """Unaided, OpenShift's worker tolerates every taint but NoExecute."""
    taints = [t for g in c.groups for t in (*g.after.taints, *(g.pool.taints if g.pool else ()))]
    return edit.new == tolerate_all() or all(taint.effect != "NoExecute" for taint in taints)


def sets_taints(c: Comparison, side: int) -> bool:
    """Before (0) or after (1). Someone else's NFD is taken to."""
    if objects := (c.before, c.after)[side].of("NodeFeatureDiscovery"):
        return dig(objects[0], "spec", "enableTaints") is True
    install = c.installs[side].get("nfd")
    return install is None or dig(install.values, "master", "enableTaints") is True


def _settings(obj: Object | None) -> dict[str, Any]:
    spec = dig_map(obj, "spec")
    config = embedded(dig(spec, "workerConfig", "configData"))
    return settings({**spec, "workerConfig": config})


def _judge_worker(path: tuple[str, ...], config: Any) -> Verdict:
    """The operators find their nodes by labels that are made of a PCI vendor alone."""
    is_sound = labels_gpus(config) and labels_nics(config, "infiniband")
    if is_sound and path[:2] in (("sources", "pci"), ("core", "sleepInterval")):
        return "restart", "NFD's workers restart, and GPUs and NICs keep their labels."
    return "unknown", "A node that loses NFD's labels loses its drivers."


def clashes(c: Comparison) -> Iterator[Clash]:
    advice = "Two NFDs remove each other's labels. Keep the old name with a patch."
    return rivals(c, c.after.of("NodeFeatureDiscovery"), advice)


def dumped_rule(obj: Object, ours: State) -> Object | None:
    """OpenShift keeps a copy of each rule in upstream's group."""
    if identity(obj) not in ours.objects and ours.named(obj["kind"], obj["metadata"]["name"]):
        return None
    return with_whole_spec(obj, ours)


def first_sync(c: Comparison, sync: FirstSync) -> None:
    sync.worth_listing += c.before.of("NodeFeatureRule", "NodeFeatureDiscovery")
    ours = c.installs[1].get("nfd")
    if ours is None or (ours.objects and identity(ours.objects[0]) in c.left):
        return
    others = [
        describe(obj)
        for obj in sync.objects
        if obj["kind"] in ("DaemonSet", "Deployment")
        and obj["metadata"]["name"].endswith(_WORKLOADS)
        and obj["metadata"].get("namespace") != ours.settings.get("namespace")
    ]
    others += [
        f"the NFD of {describe(install.objects[0])}"
        for install in c.all_installs[1]
        if install.key in ("gpu", "network")
        and "version" in install.settings
        and install.objects
        and dig(install.values, "nfd", "enabled") is not False
    ]
    if others:
        sync.warnings.append(
            f"gpufleet would install a second NFD beside {in_words(others)}, and two remove each "
            "other's labels. Set operators.nfd.manage to `config`."
        )
