"""An operator of another version may write other DaemonSets, its drivers' among them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from gpufleet.analysis.plan import pace
from gpufleet.analysis.plan.comparison import Comparison, change
from gpufleet.analysis.plan.impacts import gpu_driver, nic, sriov
from gpufleet.analysis.plan.impacts.driver_pods import driver
from gpufleet.analysis.plan.impacts.driver_upgrades import Reload
from gpufleet.analysis.plan.impacts.sharing import mps_restarts
from gpufleet.analysis.plan.model import Change
from gpufleet.analysis.plan.nodes import Group
from gpufleet.analysis.plan.releases import Release

_NO_DOWNGRADE = (
    "OLM does not downgrade: the newer operator stays, and so does its default driver. This "
    "happens only if you delete its Subscription and ClusterServiceVersion."
)
_NEEDS_APPROVAL = "This waits until someone approves OLM's InstallPlan."


def changes(c: Comparison, old: Release, new: Release, summary: str) -> Iterator[Change]:
    is_downgrade = "channel" in new.settings and () < new.line < old.line
    waits = _NEEDS_APPROVAL if new.settings.get("approval") == "Manual" else ""
    for each in _once_installed(c, new, summary, names_driver=not is_downgrade):
        if is_downgrade:
            stays = f"{each.summary}, which OLM does not do"
            yield replace(each, summary=stays, reason=_NO_DOWNGRADE, pace="manual")
        elif waits:
            yield replace(each, reason=f"{waits} {each.reason}", pace="manual")
        else:
            yield each


def _once_installed(
    c: Comparison, release: Release, summary: str, *, names_driver: bool
) -> Iterator[Change]:
    objects, restarting = release.objects[:1], list[Group]()
    drains = False
    for group in c.groups:
        how = _reload(c, release.key, group)
        # Where the driver waits for a person, the other operands still restart.
        if (how is None or how.pace == "manual") and _has_operands(c, release.key, group):
            restarting.append(group)
        if how:
            drains = True
            reason = f"Another version of the operator changes the driver's pods. {how.reason}"
            yield change(summary, "drain", [group], reason, objects, how.pace)
            if release.key == "gpu" and names_driver:
                yield from _default_driver(c, group, how)
    if restarting or not drains:
        reason = "The operator and its operands restart."
        is_quick = release.key == "gpu" and pace.of_operands(c) == "at-once"
        yield change(
            summary, "restart", restarting, reason, objects, None if is_quick else "rolling"
        )
    if release.key == "gpu":
        yield from mps_restarts(c, "the GPU Operator changes")


def _reload(c: Comparison, key: str, group: Group) -> Reload | None:
    if key == "gpu" and group.has_gpus and (each := driver(c.after, group.after)):
        return gpu_driver.reload(c, group, each)
    if key == "network" and "ofedDriver" in (network := nic.running(c.after, group.after)):
        return nic.reload(group, network)
    return None


def _has_operands(c: Comparison, key: str, group: Group) -> bool:
    if key == "network":
        return bool(nic.running(c.after, group.after))
    if key == "sriov":
        return bool(sriov.claims(c.after, group.after))
    return key == "nfd" or (key == "gpu" and group.has_gpus)


def _default_driver(c: Comparison, group: Group, how: Reload) -> Iterator[Change]:
    """No object names this version, so no edit of one shows it."""
    drivers = [driver(c.before, group.before), driver(c.after, group.after)]
    old, new = gpu_driver.default_versions(c)
    if old != new and all(each and "version" not in each.settings for each in drivers):
        reason = f"It is the new operator's default: `driver.version` keeps the old. {how.reason}"
        owners = [each.owner for each in drivers if each]
        yield change(f"GPU driver {old} to {new}", "drain", [group], reason, owners, how.pace)
