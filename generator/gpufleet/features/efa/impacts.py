"""What changes to EFA's device plugin do. Running pods keep their devices."""

from msgspec.structs import replace

from gpufleet.extension.planning.changes import UNKNOWN, Verdict
from gpufleet.extension.planning.comparison import Comparison
from gpufleet.extension.planning.descriptors import NO_IMPACTS, OperatorImpacts, ValueImpacts
from gpufleet.extension.planning.edits import look_up
from gpufleet.extension.planning.nodes import NodeGroup
from gpufleet.extension.planning.state import State
from gpufleet.kube.objects import pod_templates
from gpufleet.kube.quantities import pod_requests
from gpufleet.model.cluster import EFA_RESOURCE

_ROLLS: Verdict = ("restart", "The plugin's pods restart. Running pods keep their devices.")
_IN_PODS = (
    "image",
    "imagePullSecrets",
    "resources",
    "additionalPodLabels",
    "additionalPodAnnotations",
)
_VERDICTS = {f"values.{key}": _ROLLS for key in _IN_PODS}


def _was_used(state: State) -> bool:
    templates = (template for obj in state.objects.values() for template, _ in pod_templates(obj))
    return any(EFA_RESOURCE in pod_requests(template) for template in templates)


def _serves(c: Comparison, group: NodeGroup) -> bool:
    """It runs on every instance type that has EFA, whether or not the pool is on a fabric."""
    machine = group.pool.machine if group.pool else None
    return machine is None or machine.efa_devices > 0


_PLUGIN = OperatorImpacts(
    was_used=_was_used,
    serves=_serves,
    upgrade=lambda c, upgrade: [upgrade.restart([g for g in c.groups if _serves(c, g)])],
    values=ValueImpacts(
        compared=lambda install: install.values,
        upgrades=(),
        judge=lambda c, edit: look_up(edit, _VERDICTS, UNKNOWN),
        in_daemons=("values",),
        cluster_wide=(),
    ),
)
IMPACTS = replace(NO_IMPACTS, operators={"efa": _PLUGIN})
