"""What every classifier is given, and how it names what it finds."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import chain, combinations

from msgspec import Struct
from msgspec.structs import replace

from gpufleet.catalog.stacks import Stack
from gpufleet.extension.planning.changes import Change, Impact, Pace
from gpufleet.extension.planning.nodes import NodeGroup, NodeView
from gpufleet.extension.planning.state import Identity, Install, State
from gpufleet.kube.objects import Object, describe, identity
from gpufleet.kube.selectors import Requirement, Selector
from gpufleet.kube.sorting import in_natural_order

UNCLASSIFIED = "gpufleet does not know what this does: read the diff under overlays/."


class Comparison(Struct, dict=True):
    before: State
    # What will be on the cluster: the new objects, and after them the old ones that stay.
    after: State
    groups: list[NodeGroup]
    # The objects that stay although Git does not have them.
    left: frozenset[Identity]
    stack: Stack | None
    # Before and after. An operator may be installed twice.
    all_installs: tuple[list[Install], list[Install]]
    is_live: bool = False
    # What classifiers add to the plan beside changes.
    stays_behind: list[str] = []
    _claimed: set[Identity] = set()

    @cached_property
    def _by_label(self) -> dict[tuple[int, str], dict[str | None, list[int]]]:
        """By side, key and value. None has the groups for which the key is not known."""
        return {}

    def claim(self, objects: Iterable[Object | None]) -> None:
        """Says that a classifier answers for these, so that the general one passes them over."""
        self._claimed.update(identity(obj) for obj in objects if obj)

    def claim_kinds(self, *kinds: str) -> None:
        self.claim(self.before.of(*kinds) + self.after.of(*kinds))

    def pairs(self, kind: str) -> Iterator[tuple[Object | None, Object | None]]:
        """Claims a kind, and gives each of its objects before and after."""
        self.claim_kinds(kind)
        for key in dict.fromkeys(map(identity, self.before.of(kind) + self.after.of(kind))):
            yield self.before.objects.get(key), self.after.objects.get(key)

    def is_claimed(self, key: Identity) -> bool:
        return key in self._claimed

    @cached_property
    def installs(self) -> tuple[dict[str, Install], dict[str, Install]]:
        """Before and after, one for each operator."""
        old, new = map(_by_operator, (self.before, self.after), self.all_installs)
        return old, new

    def sides(self, group: NodeGroup) -> tuple[tuple[State, NodeView], tuple[State, NodeView]]:
        return (self.before, group.before), (self.after, group.after)

    def differ_in_owner(self, one: Object, other: Object) -> bool:
        """Whether one is in Git, and the other only stays behind."""
        return (identity(one) in self.left) != (identity(other) in self.left)

    @property
    def gpu_groups(self) -> list[NodeGroup]:
        return [group for group in self.groups if group.has_gpus]

    @cached_property
    def gpu_nodes(self) -> int:
        return sum(group.size for group in self.gpu_groups)

    def selected(self, before: Selector | None, after: Selector | None) -> list[NodeGroup]:
        """The groups that one of the selectors may take."""
        taken = {
            number
            for side, selector in enumerate((before, after))
            for term in selector or ()
            for number in self._near(side, term)
            if self.groups[number].views[side].match([term])
        }
        return [self.groups[number] for number in sorted(taken)]

    def _near(self, side: int, term: list[Requirement]) -> Sequence[int]:
        """The fewest groups, by number, that one `In` of the term leaves."""
        options: list[Sequence[int]] = [range(len(self.groups))]
        for key, _, values in (test for test in term if test.operator == "In"):
            if (side, key) not in self._by_label:
                by_value = self._by_label[side, key] = {}
                for number, group in enumerate(self.groups):
                    view = group.views[side]
                    if key in view.labels or not (view.known is None or key in view.known):
                        by_value.setdefault(view.labels.get(key), []).append(number)
            lists = (self._by_label[side, key].get(value, ()) for value in (*values, None))
            options.append(list(chain(*lists)))
        return min(options, key=len)


def _by_operator(state: State, installs: list[Install]) -> dict[str, Install]:
    """An install that only stays behind comes last among the objects, and so loses."""
    order = {key: index for index, key in enumerate(state.objects)}
    found = sorted(installs, key=lambda i: order[identity(i.objects[0])] if i.objects else -1)
    return {install.key: install for install in reversed(found)}


# The text of a warning, and the nodes that it concerns.
Clash = tuple[str, list[NodeGroup]]


def rivals(c: Comparison, objects: list[Object], advice: str) -> Iterator[Clash]:
    """For objects of which there must be only one."""
    for ours, theirs in combinations(objects, 2):
        if c.differ_in_owner(ours, theirs):
            yield f"{describe(ours)} would stand beside {describe(theirs)}. {advice}", c.groups


def change(
    summary: str,
    impact: Impact,
    groups: Iterable[NodeGroup] = (),
    reason: str = "",
    objects: Iterable[Object | None] = (),
    pace: Pace | None = None,
) -> Change:
    groups = list(groups)
    return Change(
        summary,
        impact,
        nodes=tuple(chain.from_iterable(group.names for group in groups)),
        unnamed=tuple(group.words for group in groups if group.words),
        reason=reason or (UNCLASSIFIED if impact == "unknown" else ""),
        objects=tuple(describe(obj) for obj in objects if obj),
        pace=pace,
    )


def rolled(impact: Impact) -> Pace:
    """For an edit of a Deployment or DaemonSet: a restart rolls, and nothing paces the rest."""
    return "rolling" if impact == "restart" else "at-once"


def merged(changes: Iterable[Change]) -> Iterator[Change]:
    """Like changes as one, with all their nodes."""
    alike: dict[tuple[str, Impact, str, Pace | None], list[Change]] = {}
    for each in changes:
        alike.setdefault((each.summary, each.impact, each.reason, each.pace), []).append(each)
    # The changes of a pool's workloads all have the same nodes.
    ordered = cache(lambda names: tuple(in_natural_order(names)))
    for same in alike.values():
        yield replace(
            same[0],
            nodes=ordered(tuple(chain.from_iterable(each.nodes for each in same))),
            unnamed=tuple(dict.fromkeys(words for each in same for words in each.unnamed)),
            objects=tuple(dict.fromkeys(name for each in same for name in each.objects)),
        )
