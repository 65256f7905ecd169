"""Which pool a node is in, once NFD has run the pools' NodeFeatureRule."""

from collections.abc import Collection, Iterable, Mapping
from typing import Generic, NamedTuple, TypeVar

from gpufleet.kube.label_rules import LabelRule
from gpufleet.kube.selector_index import SelectorIndex
from gpufleet.kube.selectors import by_labels
from gpufleet.model.cluster import Pool
from gpufleet.model.patterns import fixed_start, found_in

T = TypeVar("T")


class Probe(NamedTuple):
    """What NFD sees of a node. One whose name is not known stands for its pattern or its card."""

    name: str | None = None
    pattern: str | None = None
    devices: frozenset[str] = frozenset()

    def fits(self, pattern: str) -> bool:
        if self.pattern and _unanchored(self.pattern) == _unanchored(pattern):
            return True
        return bool(self.name and found_in(pattern, self.name))

    def passes(self, rule: LabelRule) -> bool:
        """The rule's tests of names and cards. It may make others."""
        return (
            (rule.names is None or self.name in rule.names)
            and (rule.patterns is None or any(map(self.fits, rule.patterns)))
            and (rule.devices is None or not rule.devices.isdisjoint(self.devices))
        )


def _unanchored(pattern: str) -> str:
    """`import` writes a rule's pattern, which matches a part of a name, as `.*(?:...).*`."""
    start, end = "^(?:.*(?:", ").*)$"
    is_wrapped = pattern.startswith(start) and pattern.endswith(end)
    return pattern[len(start) : -len(end)] if is_wrapped else pattern


def anchored_pattern(pool: Pool) -> str:
    return f"^(?:{pool.spec.node_pattern})$"


class ProbeIndex(Generic[T]):
    """Leaves few of many tests of names and patterns for a probe to try."""

    def __init__(self, tests: Iterable[tuple[T, Collection[str] | None, Collection[str] | None]]):
        self._items: list[T] = []
        self._filed: dict[tuple[str, str | None], list[int]] = {}
        for number, (item, names, patterns) in enumerate(tests):
            self._items.append(item)
            keys = [("name", name) for name in names or ()]
            for pattern in () if keys else patterns or ():
                is_anchored = pattern.startswith("^(?:") and pattern.endswith(")$")
                start = fixed_start(pattern[4:-2]) if is_anchored else ""
                keys += [("pattern", _unanchored(pattern)), ("start", start)]
            for key in keys or [("start", "")]:
                self._filed.setdefault(key, []).append(number)
        self._lengths = {len(text or "") for way, text in self._filed if way == "start"}

    def near(self, probe: Probe) -> list[T]:
        """In their first order."""
        keys = [("name", probe.name), ("pattern", probe.pattern and _unanchored(probe.pattern))]
        keys += [("start", (probe.name or "")[:length]) for length in self._lengths]
        numbers = {number for key in keys for number in self._filed.get(key, ())}
        return [self._items[number] for number in sorted(numbers)]


class Membership:
    """A rule sees no labels and overwrites a provisioner's, so a selector gets what rules leave.

    The rules run in the order of the pools' names, and a later one wins. Those that find nodes
    by their card come last, and take only nodes that no rule has taken
    (kubernetes-sigs/node-feature-discovery pkg/nfd-master/nfd-master.go, processNodeFeatureRule).
    """

    def __init__(self, pools: Iterable[Pool]) -> None:
        ordered = sorted(pools, key=lambda pool: pool.name)
        self.named = {name: pool for pool in ordered for name in pool.nodes}
        by_pattern, self._by_card, by_selector = (
            [pool for pool in ordered if pool.found_by == way]
            for way in ("pattern", "card", "selector")
        )
        self._by_pattern = ProbeIndex((pool, None, [anchored_pattern(pool)]) for pool in by_pattern)
        self._by_selector = SelectorIndex((pool, by_labels(pool.selector)) for pool in by_selector)

    def pool_of(self, probe: Probe, labels: Mapping[str, str]) -> Pool | None:
        """For a dumped Node, `dumps.node_probe` gives the probe."""
        by_name = [p for p in self._by_pattern.near(probe) if probe.fits(anchored_pattern(p))]
        by_name += [self.named[probe.name]] if probe.name in self.named else []
        if by_name:
            return max(by_name, key=lambda pool: pool.name)
        others = [
            *(pool for pool in self._by_card if probe.devices & set(pool.gpu.pci_device_ids)),
            *(pool for pool, _ in self._by_selector.matching(labels, None)),
        ]
        return others[0] if others else None
