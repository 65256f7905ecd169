"""What another version of the GPU Operator does, and other values of its chart."""

from collections.abc import Iterator
from typing import Any

from gpufleet.extension.planning.changes import HARMLESS, OWN_PODS_RESTART, UNKNOWN, Change, Verdict
from gpufleet.extension.planning.comparison import Comparison, change
from gpufleet.extension.planning.descriptors import OperatorImpacts, Upgrade, ValueImpacts, has_any
from gpufleet.extension.planning.edits import Edit, look_up
from gpufleet.extension.planning.nodes import NodeGroup
from gpufleet.extension.planning.state import Install
from gpufleet.features.gpu.impacts import gpu_driver
from gpufleet.features.gpu.impacts.driver_pods import driver
from gpufleet.features.gpu.impacts.driver_upgrades import Reload, operator_upgrade
from gpufleet.features.gpu.impacts.policy import gpu_policy, operand_pace
from gpufleet.features.gpu.impacts.sharing import mps_restarts
from gpufleet.kube.objects import Object, dig, dig_map

# The Network Operator's chart is laid out like this one, so these serve both.
UPGRADES = ("values.operator.version", "values.operator.tag", "values.operator.ofedDriver")
NFD_SUBCHART = ("values.nfd", "values.node-feature-discovery")
COMMON_VERDICTS = {
    **dict.fromkeys(("values.operator", "values.imagePullSecrets"), OWN_PODS_RESTART),
    **dict.fromkeys(("values.operator.upgradeCRD", "values.operator.cleanupCRD"), HARMLESS),
}
LOSES_NFD: Verdict = (
    "delete",
    "Helm deletes its NFD. Nodes lose their labels, and so their drivers.",
)
# Default images, which the ClusterPolicy overrides.
_IMAGES = dict.fromkeys(("values.validator", "values.driver.manager"), OWN_PODS_RESTART)


def is_kept_by_helm(obj: Object | None) -> bool:
    return bool(dig(obj, "metadata", "annotations", "helm.sh/resource-policy") == "keep")


def _compared(install: Install) -> dict[str, Any]:
    values = install.values
    if "version" not in install.settings:
        return values
    switches = {"clusterPolicy": "deployCR", "nfd": "enabled"}
    defaults = {key: {name: True} | dig_map(values, key) for key, name in switches.items()}
    # The other values only fill in the chart's ClusterPolicy, which is compared itself.
    own = ("operator", "node-feature-discovery", "platform")
    if defaults["clusterPolicy"]["deployCR"]:
        values = {key: value for key, value in values.items() if key in own}
    return values | defaults


def _judge(c: Comparison, edit: Edit) -> Verdict:
    if edit.under("values.clusterPolicy.deployCR") and edit.old is True:
        loss = "Helm deletes its ClusterPolicy, and the drivers with it."
        return HARMLESS if is_kept_by_helm(gpu_policy(c.before)) else ("delete", loss)
    if edit.under("values.nfd.enabled") and edit.old is True:
        return LOSES_NFD
    return look_up(edit, COMMON_VERDICTS | _IMAGES, UNKNOWN)


def _upgrade(c: Comparison, upgrade: Upgrade) -> Iterator[Change]:
    drivers = {group: driver(c.after, group.after) for group in c.gpu_groups}
    served = {g: gpu_driver.reload(c, g, each) if each else None for g, each in drivers.items()}
    is_at_once = operand_pace(c) == "at-once"
    yield from operator_upgrade(upgrade, served, "at-once" if is_at_once else "rolling")
    for group, how in served.items():
        if how and not upgrade.is_olm_downgrade:
            yield from _default_driver(c, group, how)
    yield from mps_restarts(c, "the GPU Operator changes")


def _default_driver(c: Comparison, group: NodeGroup, how: Reload) -> Iterator[Change]:
    """No object names this version, so no edit of one shows it."""
    drivers = [driver(c.before, group.before), driver(c.after, group.after)]
    old, new = gpu_driver.default_versions(c)
    if old != new and all(each and "version" not in each.settings for each in drivers):
        reason = f"It is the new operator's default: `driver.version` keeps the old. {how.reason}"
        owners = [each.owner for each in drivers if each]
        yield change(f"GPU driver {old} to {new}", "drain", [group], reason, owners, how.pace)


OPERATOR_IMPACTS = OperatorImpacts(
    was_used=has_any(),
    serves=lambda c, group: True,
    upgrade=_upgrade,
    values=ValueImpacts(
        compared=_compared, upgrades=UPGRADES, judge=_judge, in_daemons=(), cluster_wide=()
    ),
)
