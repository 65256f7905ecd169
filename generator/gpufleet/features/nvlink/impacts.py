"""What changes to the DRA driver and to ComputeDomains do."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpufleet.extension.planning.changes import UNKNOWN, Change, Verdict
from gpufleet.extension.planning.comparison import Comparison, change
from gpufleet.extension.planning.descriptors import (
    NO_IMPACTS,
    OperatorImpacts,
    Upgrade,
    ValueImpacts,
    has_any,
)
from gpufleet.extension.planning.edits import edits, in_words, look_up
from gpufleet.extension.planning.nodes import NodeGroup
from gpufleet.kube.objects import describe

_ROLLS: Verdict = ("restart", "The driver's pods restart. Running jobs keep their channels.")
_IN_PLUGIN = ("kubeletPlugin", "nvidiaDriverRoot", "imagePullSecrets", "logVerbosity")
_VERDICTS = {f"values.{key}": _ROLLS for key in (*_IN_PLUGIN, "controller")}
_DAEMONS_RESTART = "The domains' daemons have its image too, and a job fails when one restarts."


def _serves(c: Comparison, group: NodeGroup) -> bool:
    pools = [view.pool for view in group.views if view.pool]
    return not pools or any(pool.spec.nvlink_nodes for pool in pools)


def _upgrade(c: Comparison, upgrade: Upgrade) -> Iterator[Change]:
    groups = [group for group in c.groups if _serves(c, group)]
    yield change(upgrade.summary, "rerun", groups, _DAEMONS_RESTART, upgrade.new.objects[:1])


def _domains(c: Comparison) -> Iterator[Change]:
    for old, new in c.pairs("ComputeDomain"):
        if old and new and (found := list(edits(old.get("spec"), new.get("spec")))):
            reason = "The API server refuses any edit of it. Give it a new name."
            yield change(f"{describe(new)}: {in_words(found)}", "unknown", (), reason, [new])
        elif old and not new:
            reason = "A job that still uses it loses its NVLink."
            yield change(f"{describe(old)} is deleted", "delete", (), reason, [old])
        elif new and not old:
            yield change(f"{describe(new)} is new", "none", objects=[new])


_DRIVER = OperatorImpacts(
    was_used=has_any("ComputeDomain"),
    serves=_serves,
    upgrade=_upgrade,
    values=ValueImpacts(
        compared=lambda install: install.values,
        upgrades=("values.image",),
        judge=lambda c, edit: look_up(edit, _VERDICTS, UNKNOWN),
        in_daemons=tuple(f"values.{key}" for key in _IN_PLUGIN),
        cluster_wide=(),
    ),
)
IMPACTS = replace(NO_IMPACTS, operators={"dra": _DRIVER}, classifiers=(_domains,))
