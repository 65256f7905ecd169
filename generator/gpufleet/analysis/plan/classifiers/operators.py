"""Operators' installs, upgrades and removals, under Helm and under OLM."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpufleet.analysis.plan.features import operator_impacts
from gpufleet.analysis.plan.pruning import UNIT_KINDS
from gpufleet.extension.planning.changes import HARMLESS, OWN_PODS_RESTART, UNKNOWN, Change, Verdict
from gpufleet.extension.planning.comparison import Comparison, change, rolled
from gpufleet.extension.planning.descriptors import Upgrade
from gpufleet.extension.planning.edits import Edit, edits, in_words, look_up
from gpufleet.extension.planning.state import Install
from gpufleet.kube.objects import describe, identity

_TAKEOVER = (
    "Its present version and values are not in Git, so this may upgrade it or install it twice. "
    "Compare with `gpufleet plan --live`."
)
_UPGRADES = ("version", "channel", "catalog")
_TWICE: Verdict = ("unknown", "This is a second install, or under Flux a removal and a new one.")
_VERDICTS: dict[str, Verdict] = {
    **dict.fromkeys(("repo", "config", "sourceNamespace", "kustomize"), OWN_PODS_RESTART),
    **dict.fromkeys(("namespace", "name"), _TWICE),
    "approval": HARMLESS,
}
_NO_DOWNGRADE = (
    "OLM does not downgrade: the newer operator stays, and so does its default driver. This "
    "happens only if you delete its Subscription and ClusterServiceVersion."
)
_NEEDS_APPROVAL = "This waits until someone approves OLM's InstallPlan."


def changes(c: Comparison) -> Iterator[Change]:
    old, new = c.installs
    for key in {**old, **new}:
        if key in old and key in new:
            yield from _edited(c, old[key], new[key])
            continue
        install = old.get(key) or new[key]
        obj = install.objects[0] if install.objects else None
        if obj and identity(obj) in c.before.objects and identity(obj) in c.after.objects:
            yield change(f"{describe(obj)} installs something else", "unknown", c.groups, "", [obj])
        elif key in new:
            yield _installed(c, install)
        elif obj is None or obj["kind"] in UNIT_KINDS:
            # Only a workload's Application or Kustomization takes its objects with it.
            c.stays_behind.append(f"The {install.title}")
        else:
            reason = "Its chart's delete hooks run, and nothing looks after its operands."
            summary = f"{install.title} is removed"
            yield change(summary, "delete", (), reason, install.objects, "at-once")
    c.claim(i.objects[0] for i in (*old.values(), *new.values()) if "channel" in i.settings)


def _installed(c: Comparison, install: Install) -> Change:
    operator = operator_impacts(install.key)
    version = install.settings.get("version") or install.settings.get("channel")
    summary = " ".join(filter(None, (install.title, str(version or ""), "is installed")))
    if c.is_live or not operator.was_used(c.before):
        return change(summary, "none", objects=install.objects)
    # The base relied on this operator without installing it.
    groups = [group for group in c.groups if operator.serves(c, group)]
    summary += ", over someone else's install"
    return change(summary, "unknown", groups, _TAKEOVER, install.objects)


def _edited(c: Comparison, old: Install, new: Install) -> Iterator[Change]:
    operator = operator_impacts(new.key)
    chart = operator.values
    was, now = (
        i.settings | {"values": chart.compared(i) if chart else i.values} for i in (old, new)
    )
    upgrades, alike = [], dict[Verdict, list[Edit]]()
    for edit in edits(was, now):
        # An upgrade that was waiting for approval then goes ahead.
        approves = edit.under("approval") and edit.new == "Automatic"
        if approves or edit.under(*_UPGRADES, *(chart.upgrades if chart else ())):
            upgrades.append(edit)
        elif not (chart and edit.under("values")):
            alike.setdefault(look_up(edit, _VERDICTS, UNKNOWN), []).append(edit)
        elif verdict := chart.judge(c, edit):
            alike.setdefault(verdict, []).append(edit)
    if upgrades:
        yield from _upgraded(c, Upgrade(old, new, f"{new.title}: {in_words(upgrades)}"))
    for (impact, reason), some in alike.items():
        in_daemons = chart and any(edit.under(*chart.in_daemons) for edit in some)
        groups = []
        if chart and any(edit.under(*chart.cluster_wide) for edit in some):
            groups = c.groups
        elif in_daemons or impact in ("delete", "unknown"):
            groups = [group for group in c.groups if operator.serves(c, group)]
        summary = f"{new.title}: {in_words(some)}"
        yield change(summary, impact, groups, reason, new.objects[:1], rolled(impact))


def _upgraded(c: Comparison, upgrade: Upgrade) -> Iterator[Change]:
    for each in operator_impacts(upgrade.new.key).upgrade(c, upgrade):
        if upgrade.is_olm_downgrade:
            stays = f"{each.summary}, which OLM does not do"
            yield replace(each, summary=stays, reason=_NO_DOWNGRADE, pace="manual")
        elif upgrade.new.settings.get("approval") == "Manual":
            yield replace(each, reason=f"{_NEEDS_APPROVAL} {each.reason}", pace="manual")
        else:
            yield each
