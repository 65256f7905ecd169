"""The ClusterPolicy's other DaemonSets: NVIDIA/gpu-operator controllers/object_controls.go."""

from collections.abc import Iterator
from typing import Any

from gpufleet.extension.planning.changes import Change, Impact
from gpufleet.extension.planning.comparison import Clash, Comparison, change, rivals
from gpufleet.extension.planning.edits import Edit, edits, in_words, look_up, settings
from gpufleet.features.gpu.build.operands import OFF_BY_DEFAULT, SANDBOX_SECTIONS
from gpufleet.features.gpu.impacts.defaults import CLUSTER_POLICY
from gpufleet.features.gpu.impacts.policy import gpu_policy, gpu_spec, operand_pace
from gpufleet.features.gpu.impacts.sharing import mps_restarts
from gpufleet.kube.objects import dig, dig_map

# None where another classifier tells of it.
_IMPACTS: dict[str, Impact | None] = {
    **dict.fromkeys(("driver", "gds", "gdrcopy", "operator.use_ocp_driver_toolkit")),
    **dict.fromkeys(("devicePlugin.config", "migManager.config")),
    **dict.fromkeys(
        (
            *("toolkit", "devicePlugin", "gfd", "migManager", "dcgm", "dcgmExporter", "validator"),
            *("nodeStatusExporter", "daemonsets", "hostPaths", "mig", "operator.runtimeClass"),
            # The device plugin gets these as variables.
            *("gds.enabled", "gdrcopy.enabled", "devicePlugin.config.default"),
        ),
        "restart",
    ),
    **dict.fromkeys(
        (
            *("operator", "psa", "psp", "cdi.default", "daemonsets.rollingUpdate"),
            *("daemonsets.updateStrategy", "dcgmExporter.serviceMonitor", "dcgmExporter.service"),
        ),
        "none",
    ),
}
# The MPS daemon's DaemonSet is made from these (TransformMPSControlDaemon).
_IN_MPS_PODS = ("devicePlugin", "validator", "daemonsets", "hostPaths", "mig", "operator")
_NEEDED = ("toolkit", "devicePlugin", "gfd")
_REASONS = {
    "toolkit": "The toolkit restarts the container runtime. Running pods go on.",
    "migManager": "The MIG manager restarts, and leaves a layout that is in place alone.",
}
_GOES = "The operator deletes its DaemonSet, and GPU pods need what it does."
_ROLLS = "The operator rolls its DaemonSets. Running pods keep their GPUs."


def changes(c: Comparison) -> Iterator[Change]:
    old, new = gpu_policy(c.before), gpu_policy(c.after)
    c.claim([old, new])
    if old is None or new is None:
        if old:
            reason = "The operator removes the driver and every operand."
            summary = "the ClusterPolicy is deleted"
            yield change(summary, "delete", c.gpu_groups, reason, [old], "at-once")
        return
    found: dict[tuple[Impact, str], list[Edit]] = {}
    for edit in edits(_running(gpu_spec(c.before)), _running(gpu_spec(c.after))):
        if impact := _impact(edit):
            reasons = {"restart": _REASONS.get(edit.path[0], _ROLLS), "delete": _GOES}
            found.setdefault((impact, reasons.get(impact, "")), []).append(edit)
    for (impact, reason), alike in found.items():
        groups = [] if impact == "none" else c.gpu_groups
        if all(edit.under("migManager") for edit in alike):
            groups = [g for g in groups if g.pool is None or g.pool.gpu.mig_capable]
        # An operand that is turned off loses its whole DaemonSet.
        is_rolled = impact == "restart" and not any(_turns_off(edit) for edit in alike)
        how = operand_pace(c) if is_rolled else "at-once"
        yield change(f"ClusterPolicy: {in_words(alike)}", impact, groups, reason, [new], how)
    rolled = [edit for (impact, _), alike in found.items() if impact == "restart" for edit in alike]
    if causes := [edit.path[0] for edit in rolled if edit.under(*_IN_MPS_PODS)]:
        yield from mps_restarts(c, f"the ClusterPolicy changes in {in_words(causes)}")


def clashes(c: Comparison) -> Iterator[Clash]:
    advice = "The operator obeys the older one and ignores the other. Keep the old name with "
    return rivals(c, c.after.of("ClusterPolicy"), f"{advice}operators.gpu.policyName.")


def _running(spec: dict[str, Any]) -> dict[str, Any]:
    """The settings, less those of operands that do not run."""
    policy = settings(spec, CLUSTER_POLICY)
    has_sandbox = dig(policy, "sandboxWorkloads", "enabled")
    running = {}
    for name, section in policy.items():
        enabled = dig_map(section).get("enabled", name not in OFF_BY_DEFAULT)
        if name in SANDBOX_SECTIONS and not has_sandbox:
            continue
        if enabled or name not in OFF_BY_DEFAULT:
            running[name] = section if enabled else {"enabled": False}
    return running


def _turns_off(edit: Edit) -> bool:
    is_switch = edit.path[1:] == ("enabled",) and not edit.under("gds", "gdrcopy")
    return is_switch and (edit.new is False or edit.old is True)


def _impact(edit: Edit) -> Impact | None:
    if edit.under("daemonsets.updateStrategy") and edit.old == "OnDelete":
        # The edits that were waiting now roll.
        return "restart"
    if edit.under(*(f"{name}.enabled" for name in _NEEDED)) and edit.new is False:
        return "delete"
    return look_up(edit, _IMPACTS, "unknown")
