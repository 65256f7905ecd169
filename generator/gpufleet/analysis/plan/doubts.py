"""What would happen as well if something is otherwise than the plan assumes."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from gpufleet.analysis.plan.grouping import node_groups
from gpufleet.analysis.plan.kubernetes import classify, compare, described, obstacles
from gpufleet.extension.planning.changes import Change
from gpufleet.extension.planning.comparison import Comparison, merged
from gpufleet.extension.planning.edits import in_words
from gpufleet.extension.planning.state import Identity, State
from gpufleet.kube.label_rules import read_rules
from gpufleet.kube.objects import Object, describe, identity

_UNREAD_RULE = (
    "A NodeFeatureRule tests features that a plan cannot know. This happens on nodes where that "
    "test turns out otherwise than the spec suggests."
)


def if_rules_differ(
    c: Comparison, told: list[Change], dumped: Sequence[Object] | None = None
) -> Iterator[Change]:
    """For rules whose further tests stand on both sides. An edit of a test is `unknown` anyway."""
    sides = (read_rules(state.of("NodeFeatureRule")) for state in (c.before, c.after))
    old, new = ({rule.condition for rule in rules} for rules in sides)
    if conditions := (old & new) - {""}:
        groups = node_groups(c.before, c.after, dumped, conditions)
        other = Comparison(c.before, c.after, groups, c.left, c.stack, c.all_installs, c.is_live)
        for each in _untold(classify(other), told):
            yield replace(each, impact="unknown", reason=_UNREAD_RULE, pace=None)


def if_still_there(c: Comparison, told: list[Change], leftovers: list[Object]) -> Iterator[Change]:
    """For objects that earlier commits left on the cluster. Git does not show their deletion."""
    if not leftovers:
        return
    before, keys = c.before.plus(leftovers), frozenset(map(identity, leftovers))

    def changes(after: State, left: frozenset[Identity]) -> list[Change]:
        other = compare(before, after, left, c.stack)
        return [*classify(other), *obstacles(other)]

    standing = {(each.summary, each.reason) for each in changes(before, keys)}
    found = changes(c.after.plus(leftovers), c.left | keys.difference(c.after.objects))
    for each in _untold((e for e in found if (e.summary, e.reason) not in standing), told):
        causes = [obj for obj in leftovers if describe(obj) in each.objects] or leftovers
        condition = f"Only if {in_words(described(causes))}, which left Git earlier, is still there"
        yield replace(each, reason=f"{condition}. {each.reason}")


def _untold(found: Iterable[Change], told: list[Change]) -> Iterator[Change]:
    """Each change, for those of its nodes of which nothing as bad is told already."""
    for each in merged(found):
        as_bad = [other for other in told if other.is_as_bad_as(each)]
        known = {name for other in as_bad for name in (*other.nodes, *other.unnamed)}
        nodes = tuple(name for name in each.nodes if name not in known)
        unnamed = tuple(words for words in each.unnamed if words not in known)
        if each.impact != "none" and (nodes or unnamed or not as_bad):
            yield replace(each, nodes=nodes, unnamed=unnamed)
