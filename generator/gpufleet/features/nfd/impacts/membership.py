"""Nodes that join or leave a pool, and labels. What follows from a label, the others tell."""

from collections.abc import Iterator

from gpufleet.extension.planning.changes import Change
from gpufleet.extension.planning.comparison import Comparison, change
from gpufleet.extension.planning.edits import edits, folded, in_words
from gpufleet.extension.planning.nodes import NodeGroup
from gpufleet.features.nfd.impacts.install import sets_taints
from gpufleet.kube.kinds import kinds
from gpufleet.kube.label_rules import read_rules
from gpufleet.model.pools import DRIVER_LABEL, MAINTENANCE, MIG_LABEL, PLUGIN_LABEL, POOL_LABEL


def changes(c: Comparison) -> Iterator[Change]:
    c.claim_kinds("NodeFeatureRule")
    moves: dict[tuple[str | None, str | None], list[NodeGroup]] = {}
    for group in c.groups:
        old, new = group.before.pool_name, group.after.pool_name
        if old != new:
            moves.setdefault((old, new), []).append(group)
        yield from _labels(c, group)
        yield from _unread_effects(c, group)
        yield from _taints(c, group)
    for (old, new), groups in moves.items():
        yield change(_move(old, new, groups), "none", groups)
    yield from _unread_tests(c)


def _move(old: str | None, new: str | None, groups: list[NodeGroup]) -> str:
    names = [name for group in groups for name in group.names]
    described = [group.words.partition("(")[2][:-1] for group in groups if group.words]
    who = ", ".join(filter(None, [folded(names), *described])) or "nodes"
    if old and new:
        return f"pool {new}: takes {who} from pool {old}"
    return f"pool {new}: gains {who}" if new else f"pool {old}: loses {who}"


def _labels(c: Comparison, group: NodeGroup) -> Iterator[Change]:
    found = list(edits(dict(group.before.labels), dict(group.after.labels)))
    pools = [view.pool for view in group.views if view.pool]
    derived = {POOL_LABEL, MIG_LABEL, PLUGIN_LABEL, DRIVER_LABEL}.union(
        *(pool.selector for pool in pools)
    )
    others = [edit for edit in found if edit.path[0] not in derived]
    # The operators read labels of these domains as orders, such as to remove a driver.
    orders = [edit for edit in others if edit.path[0].partition("/")[0].endswith("nvidia.com")]
    if orders:
        yield change(f"{group.title}: label {in_words(orders)}", "unknown", [group])
    if group.before.pool_name != group.after.pool_name:
        return
    if rest := [edit for edit in (found if c.is_live else others) if edit not in orders]:
        yield change(f"{group.title}: label {in_words(rest)}", "none", [group])


def _taints(c: Comparison, group: NodeGroup) -> Iterator[Change]:
    old, new = group.before.taints, group.after.taints
    if MAINTENANCE in old ^ new:
        who = folded(group.names)
        if MAINTENANCE in new:
            reason = "It takes no new pods. Those that run there go on until you drain it."
            yield change(f"{group.title}: {who} goes into maintenance", "none", [group], reason)
        else:
            yield change(f"{group.title}: {who} is back in service", "none", [group])
    # A taint that NFD was ignoring is as good as new.
    added = sorted(
        new - (old if sets_taints(c, 0) else frozenset()) if sets_taints(c, 1) else new - old
    )
    if evicting := [taint for taint in added if taint.effect == "NoExecute"]:
        reason = "Every pod there that does not tolerate it yet is evicted."
        yield change(
            f"{group.title}: new taint {in_words(evicting)}",
            "drain",
            [group],
            reason,
            pace="at-once",
        )
    if others := [taint for taint in added if taint not in (*evicting, MAINTENANCE)]:
        reason = "Running pods stay. New ones must tolerate it."
        yield change(f"{group.title}: new taint {in_words(others)}", "none", [group], reason)
    if gone := sorted(old - new - {MAINTENANCE}):
        yield change(f"{group.title}: no longer the taint {in_words(gone)}", "none", [group])


def _unread_effects(c: Comparison, group: NodeGroup) -> Iterator[Change]:
    if group.before.effects != group.after.effects:
        summary = f"{group.title}: what a NodeFeatureRule sets beside labels and taints changes"
        reason = "Operators, other rules or the scheduler may read it."
        yield change(summary, "unknown", [group], reason)
    elif group.before.hides_labels or group.after.hides_labels:
        selecting = kinds("selects-nodes")
        old, new = ([obj.get("spec") for obj in s.of(*selecting)] for s in (c.before, c.after))
        if old != new:
            summary = f"{group.title}: a NodeFeatureRule computes labels, and a policy changes"
            reason = "A plan cannot know those labels, and so what the policy does on these nodes."
            yield change(summary, "unknown", [group], reason)


def _unread_tests(c: Comparison) -> Iterator[Change]:
    sides = (read_rules(state.of("NodeFeatureRule")) for state in (c.before, c.after))
    old, new = ([rule for rule in rules if rule.condition] for rules in sides)
    if differing := [rule for rule in old + new if rule not in old or rule not in new]:
        summary = f"NodeFeatureRule: rule {in_words(rule.name for rule in differing)} changes"
        reason = "It tests more than node names and cards, so its nodes are not known."
        yield change(summary, "unknown", c.groups, reason)
