"""What every classifier is given, and how it names what it finds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from gpufleet.analysis.plan.fields import in_natural_order
from gpufleet.analysis.plan.labels import Selector
from gpufleet.analysis.plan.model import Change, Impact, Pace
from gpufleet.analysis.plan.nodes import Group
from gpufleet.analysis.plan.releases import Release, line_of, releases
from gpufleet.analysis.plan.state import Identity, State
from gpufleet.kube.objects import Object, describe, identity

UNCLASSIFIED = "gpufleet does not know what this does: read the diff under overlays/."


@dataclass
class Comparison:
    before: State
    # What will be on the cluster: the new objects, and after them the old ones that stay.
    after: State
    groups: list[Group]
    # The objects that stay although Git does not have them.
    left: frozenset[Identity]
    stack: str | None
    is_live: bool = False
    # What classifiers add to the plan beside changes.
    stays_behind: list[str] = field(default_factory=list)
    _claimed: set[Identity] = field(default_factory=set)

    def claim(self, objects: Iterable[Object | None]) -> None:
        """Says that a classifier answers for these, so that the general one passes them over."""
        self._claimed.update(identity(obj) for obj in objects if obj)

    def claim_kinds(self, *kinds: str) -> None:
        self.claim(self.before.of(*kinds) + self.after.of(*kinds))

    def is_claimed(self, key: Identity) -> bool:
        return key in self._claimed

    @cached_property
    def releases(self) -> tuple[dict[str, Release], dict[str, Release]]:
        return releases(self.before), releases(self.after)

    @property
    def gpu_groups(self) -> list[Group]:
        return [group for group in self.groups if group.has_gpus]

    @cached_property
    def gpu_nodes(self) -> int:
        return sum(group.size for group in self.gpu_groups)

    @property
    def restarts_driver_pods_in_place(self) -> bool:
        """Whether a driver pod restarts without a drain while its modules stay the same.

        NVIDIA/gpu-operator internal/predicates/restart_only.go, from 26.7.
        """
        lines = [side["gpu"].line for side in self.releases if "gpu" in side]
        return min(filter(None, lines), default=line_of(self.stack)) >= (26, 7)

    def selected(self, before: Selector | None, after: Selector | None) -> list[Group]:
        """The groups that one of the selectors may take."""
        return [
            group
            for group in self.groups
            if (before and group.before.match(before)) or (after and group.after.match(after))
        ]


Classifier = Callable[[Comparison], Iterable[Change]]


def change(
    summary: str,
    impact: Impact,
    groups: Iterable[Group] = (),
    reason: str = "",
    objects: Iterable[Object | None] = (),
    pace: Pace | None = None,
) -> Change:
    groups = list(groups)
    return Change(
        summary,
        impact,
        nodes=tuple(name for group in groups for name in group.names),
        unnamed=tuple(group.words for group in groups if group.words),
        reason=reason or (UNCLASSIFIED if impact == "unknown" else ""),
        objects=tuple(describe(obj) for obj in objects if obj),
        pace=pace,
    )


def merged(changes: Iterable[Change]) -> Iterator[Change]:
    """Like changes as one, with all their nodes."""
    alike: dict[tuple[str, Impact, str, Pace | None], list[Change]] = {}
    for each in changes:
        alike.setdefault((each.summary, each.impact, each.reason, each.pace), []).append(each)
    for (summary, impact, reason, pace), same in alike.items():
        yield Change(
            summary,
            impact,
            nodes=tuple(in_natural_order(name for each in same for name in each.nodes)),
            unnamed=tuple(dict.fromkeys(words for each in same for words in each.unnamed)),
            reason=reason,
            objects=tuple(dict.fromkeys(name for each in same for name in each.objects)),
            pace=pace,
        )
