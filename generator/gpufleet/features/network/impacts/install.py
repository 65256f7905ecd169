"""What other versions of the Network and SR-IOV operators do, and their own settings."""

from collections.abc import Iterator

from gpufleet.extension.planning import changes
from gpufleet.extension.planning.changes import OWN_PODS_RESTART, Change, Impact, Verdict
from gpufleet.extension.planning.comparison import Comparison, change, rolled
from gpufleet.extension.planning.descriptors import OperatorImpacts, Upgrade, ValueImpacts, has_any
from gpufleet.extension.planning.edits import Edit, edits, look_up, settings
from gpufleet.extension.planning.nodes import NodeGroup
from gpufleet.features.gpu.impacts.driver_upgrades import operator_upgrade
from gpufleet.features.gpu.impacts.install import COMMON_VERDICTS, LOSES_NFD, NFD_SUBCHART, UPGRADES
from gpufleet.features.network.build.sriov import MELLANOX_LABEL
from gpufleet.features.network.impacts import nic, sriov
from gpufleet.model.pools import MOFED_WAIT_LABEL

_SRIOV = "values.sriov-network-operator"
_IN_DAEMONS = ("operator.resourcePrefix", "operator.cniBinPath", "images", "imagePullSecrets")
_VERDICTS = {
    **COMMON_VERDICTS,
    **{f"{_SRIOV}.{key}": OWN_PODS_RESTART for key in ("operator", "images", "imagePullSecrets")},
    "values.upgradeCRDs": changes.HARMLESS,
}
_DAEMON_DEFAULTS = {"configurationMode": "daemon", "logLevel": 2}
_DAEMON_IMPACTS: dict[str, Impact] = {
    "disableDrain": "none",
    "disablePlugins": "restart",
    **dict.fromkeys(("logLevel", "enableInjector", "enableOperatorWebhook"), "restart"),
}
# The SR-IOV daemon's selector has these only to wait for the NIC.
_GATES = {MOFED_WAIT_LABEL, MELLANOX_LABEL}


def _judge(c: Comparison, edit: Edit) -> Verdict | None:
    if edit.under("values.nfd.enabled") and edit.old is True:
        return LOSES_NFD
    if edit.under("values.sriovNetworkOperator.enabled"):
        loss = "Helm deletes the SR-IOV operator and its daemons."
        return ("delete", loss) if edit.old is True else changes.HARMLESS
    is_daemons = edit.under(f"{_SRIOV}.sriovOperatorConfig")
    return None if is_daemons else look_up(edit, _VERDICTS, changes.UNKNOWN)


def _has_vfs(c: Comparison, group: NodeGroup) -> bool:
    return any(sriov.claims(*side) for side in c.sides(group))


def _has_fabric(c: Comparison, group: NodeGroup) -> bool:
    return _has_vfs(c, group) or any(nic.running(*side) for side in c.sides(group))


def _upgrade(c: Comparison, upgrade: Upgrade) -> Iterator[Change]:
    served = {
        group: nic.reload(group, running) if "ofedDriver" in running else None
        for group in c.groups
        if (running := nic.running(c.after, group.after))
    }
    return operator_upgrade(upgrade, served, "rolling")


_VALUES = ValueImpacts(
    compared=lambda install: install.values,
    upgrades=UPGRADES,
    judge=_judge,
    in_daemons=tuple(f"{_SRIOV}.{key}" for key in _IN_DAEMONS),
    cluster_wide=NFD_SUBCHART,
)
NETWORK = OperatorImpacts(
    was_used=has_any("NicClusterPolicy"), serves=_has_fabric, upgrade=_upgrade, values=_VALUES
)
SRIOV = OperatorImpacts(
    was_used=has_any("SriovNetworkNodePolicy"),
    serves=_has_vfs,
    upgrade=lambda c, upgrade: [upgrade.restart(sriov.groups_with_vfs(c))],
    values=_VALUES,
)


def daemon_changes(c: Comparison) -> Iterator[Change]:
    objects = [state.named("SriovOperatorConfig", "default") for state in (c.before, c.after)]
    if objects[1] or not objects[0]:
        c.claim(objects)
    old, new = sriov.daemon_configs(c)
    if not (old and new):
        return
    groups = sriov.groups_with_vfs(c)
    for edit in edits(settings(old, _DAEMON_DEFAULTS), settings(new, _DAEMON_DEFAULTS)):
        impact, reason = look_up(edit, _DAEMON_IMPACTS, "unknown"), ""
        if edit.under("configDaemonNodeSelector") and edit.path[-1] in _GATES:
            impact = "restart"
        elif edit.under("disablePlugins") and "mellanox" in str(edit.old) and not edit.new:
            impact = "reboot"
            reason = "The daemon may set the firmware again, and reboots where it differs."
        if impact == "restart":
            reason = "The SR-IOV operator's pods restart, and leave VFs that are in place alone."
        reached, pace = () if impact == "none" else groups, rolled(impact)
        yield change(f"SR-IOV operator: {edit}", impact, reached, reason, objects[1:], pace)
