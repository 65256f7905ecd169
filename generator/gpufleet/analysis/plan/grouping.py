"""Sorts a cluster's nodes into groups to which the same things happen.

Labels come from the NodeFeatureRules, so that a patch counts as a spec key does. The specs add
what no object tells: a pool's card, and the labels that its nodes carry already.
"""

from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from itertools import islice

from msgspec.structs import replace

from gpufleet.analysis.plan.features import feature_impacts
from gpufleet.dumps.gpus import node_gpus, node_probe
from gpufleet.extension.planning.changes import unnamed_nodes
from gpufleet.extension.planning.nodes import NodeGroup, NodeView
from gpufleet.extension.planning.state import State
from gpufleet.kube.label_rules import LabelRule, read_rules
from gpufleet.kube.objects import Object, dig, dig_map, dig_maps
from gpufleet.kube.selector_index import SelectorIndex
from gpufleet.kube.selectors import HOSTNAME, by_labels, selected_keys
from gpufleet.kube.taints import Taint
from gpufleet.model.cluster import Pool
from gpufleet.model.membership import Membership, Probe, ProbeIndex, anchored_pattern
from gpufleet.model.pools import DRIVER_LABEL, FABRIC_LABEL, MIG_LABEL, PLUGIN_LABEL, POOL_LABEL

_OUR_KEYS = frozenset((POOL_LABEL, MIG_LABEL, PLUGIN_LABEL, FABRIC_LABEL, DRIVER_LABEL))


def _is_assumed(rule: LabelRule) -> bool:
    """A pool's nodes are taken to meet its rule's further tests, and no node another's."""
    return not rule.condition or POOL_LABEL in rule.labels


def _meets_condition(rule: LabelRule, pool: str | None) -> bool:
    has_own_test = any(test is not None for test in (rule.names, rule.patterns, rule.devices))
    return _is_assumed(rule) and (has_own_test or rule.labels.get(POOL_LABEL) == pool)


def _run_rules(
    side: "_Side", probe: Probe, pool: Pool | None, contrary: Container[str]
) -> NodeView:
    """With only the rules' labels. `contrary` has the conditions that defy the assumption."""
    labels: dict[str, str] = {}
    taken = []
    for rule in side.rule_index.near(probe):
        if not (probe.passes(rule) and rule.unless.isdisjoint(labels)):
            continue
        is_met = _meets_condition(rule, pool.name if pool else None)
        if not rule.condition or is_met != (rule.condition in contrary):
            labels |= rule.labels
            taken.append(rule)
    effects = tuple(rule.effects for rule in taken if rule.effects)
    # A variable of the pool label's name decides which later rules match.
    hides_labels = any(rule.is_dynamic or POOL_LABEL in rule.variables for rule in taken)
    taints = frozenset(taint for rule in taken for taint in rule.taints)
    return NodeView(labels, None, pool, effects, hides_labels, taints)


class _Side:
    """Finds a node's pool and labels at one time."""

    def __init__(self, state: State) -> None:
        self.rules = read_rules(state.of("NodeFeatureRule"))
        self.pools = dict(state.cluster.pools) if state.cluster else {}
        self.membership = Membership(self.pools.values())
        cluster = state.cluster
        self.writes_rules = not cluster or any(f.labels_nodes(cluster) for f in feature_impacts())
        self.rule_index = ProbeIndex((rule, rule.names, rule.patterns) for rule in self.rules)

    def provisioned(self, pool: Pool | None) -> dict[str, str]:
        is_ruled = pool is None or (self.writes_rules and pool.found_by != "selector")
        return {} if pool is None or is_ruled else pool.labels


class _Grouper:
    def __init__(
        self, before: State, after: State, doubted: Collection[str], *, is_live: bool
    ) -> None:
        self.old, self.new, self.is_live = _Side(before), _Side(after), is_live
        self.is_new = not before.objects
        self.sides = (self.old, self.new)
        self.pools = [pool for side in self.sides for pool in side.pools.values()]
        self.rules = [rule for side in self.sides for rule in side.rules if _is_assumed(rule)]
        self.doubted = [rule for rule in self.new.rules if rule.condition in doubted]
        self.known = _OUR_KEYS.union(
            *(rule.labels for rule in self.rules),
            *(pool.labels | pool.selector for pool in self.pools),
        )
        objects = [obj for state in (before, after) for obj in state.objects.values()]
        self.wanted = self.known.union(selected_keys([obj.get("spec") for obj in objects]))
        self.groups: dict[object, NodeGroup] = {}
        # A pool that goes by a label or a card can still name nodes, for a repair or a canary.
        named = {
            name: pool
            for pool in self.pools
            for name in (*pool.maintenance, *(pool.canary.nodes if pool.canary else ()))
        }
        self._carried = {n: dict(p.selector) for n, p in named.items() if p.found_by == "selector"}
        self._cards = {n: frozenset(p.gpu.pci_device_ids) for n, p in named.items()}

    def add(self, probe: Probe, carried: Mapping[str, str], words: str | None = None) -> None:
        """Nodes that only specs and rules tell of."""
        carried = self._carried.get(probe.name or "", carried)
        pools = [side.membership.pool_of(probe, carried) for side in self.sides]
        if probe.name in self._cards and not any(pools):
            probe = probe._replace(devices=self._cards[probe.name])
            pools = [side.membership.pool_of(probe, carried) for side in self.sides]
        if (card := pools[1] or pools[0]) and card.found_by != "selector" and not probe.devices:
            probe = probe._replace(devices=frozenset(card.gpu.pci_device_ids))
            pools = [side.membership.pool_of(probe, carried) for side in self.sides]
        old, new = pools
        was, now = (pool.spec.selector if pool else {} for pool in pools)
        facts = dict(carried)
        if probe.name and HOSTNAME in self.wanted:
            facts[HOSTNAME] = probe.name
        # A sync takes no such label away. A node that is new to a pool has only just got them.
        stays = bool(old and new and old.name == new.name)
        after = (was if stays or not new else {}) | now | facts | self.new.provisioned(new)
        by_hand = self.old.provisioned(old)
        before = (now if stays else {}) | was | facts | by_hand
        if self.is_live or not (self.old.pools or self.is_new):
            before = after
        for contrary in self._outcomes(probe):
            first = _run_rules(self.old, probe, old, contrary)
            then = _run_rules(self.new, probe, new, contrary)
            given = {**(then.labels if self.is_live else {}), **first.labels}
            group = NodeGroup(
                replace(first, labels=before | given, known=self.known),
                replace(then, labels={**after, **then.labels}, known=self.known),
                words=self._narrowed_words(words, old, new),
                by_hand={key: value for key, value in by_hand.items() if key not in then.labels},
            )
            # Karpenter has launched none of them yet, and they start as the spec says.
            is_unborn = new and new.node_class and not old and new.name not in self.old.pools
            group.has_gpus = not (is_unborn and (self.old.pools or self.is_new))
            self._enter(group, probe.name)

    def _outcomes(self, probe: Probe) -> list[set[str]]:
        """Sets of conditions that turn out otherwise than assumed: none, each alone, and all."""
        conditions = [rule.condition for rule in self.doubted if probe.passes(rule)]
        return [*({each} for each in conditions), set(conditions)]

    def _narrowed_words(self, words: str | None, old: Pool | None, new: Pool | None) -> str | None:
        """Where a pool finds its nodes in another way, most of them are in it before and after."""
        if words is None or self.is_live or not words.endswith(")"):
            return words
        if new and not old and new.name in self.old.pools:
            return f"{words[:-1]}, if not in it yet)"
        if old and not new and old.name in self.new.pools:
            return f"{words[:-1]}, if no longer in it)"
        return words

    def add_dumped(self, node: Object) -> None:
        name, labels = node["metadata"]["name"], dig_map(node, "metadata", "labels")
        gpus = node_gpus(node)
        if gpus and gpus.unnamed_size:
            # Several profiles have that size, so these instances may differ from the wanted ones.
            gpus = gpus.with_profile(f"{gpus.unnamed_size} of some variant")
        probe = node_probe(node, self.pools)
        pool = self.new.membership.pool_of(probe, labels)
        if pool and not probe.devices:
            probe = probe._replace(devices=frozenset(pool.gpu.pci_device_ids))
        for contrary in self._outcomes(probe):
            first, then = (_run_rules(side, probe, pool, contrary) for side in self.sides)
            # NFD puts back a label that a live rule gives, with or without a sync.
            before = {**first.labels, **{k: v for k, v in labels.items() if k in self.wanted}}
            kept = {key: value for key, value in before.items() if first.labels.get(key) != value}
            after = {**self.new.provisioned(pool), **kept, **then.labels}
            carried = then.taints.intersection(map(Taint.read, dig_maps(node, "spec", "taints")))
            first = replace(first, labels=before, taints=first.taints | carried)
            group = NodeGroup(first, replace(then, labels=after))
            group.has_gpus, group.instances = bool(gpus or pool), gpus.instances if gpus else None
            self._enter(group, name)

    def _enter(self, group: NodeGroup, name: str | None) -> None:
        views = [
            (v.pool_name, v.known is None, v.effects, v.hides_labels, v.taints, *v.labels.items())
            for v in group.views
        ]
        key = (*views, group.words, group.has_gpus, str(group.instances))
        names = self.groups.setdefault(key, group).names
        names += [name] if name and name not in names[-1:] else []

    def names(self) -> Iterator[str]:
        for side in (self.new, self.old):
            yield from (name for pool in side.pools.values() for name in pool.nodes)
        for rule in self.rules:
            yield from sorted(rule.names or ())

    def unnamed(self) -> Iterator[tuple[Probe, dict[str, str], str | None]]:
        for pool in reversed(self.pools):
            if pool.found_by == "pattern":
                yield Probe(pattern=anchored_pattern(pool)), {}, unnamed_nodes(pool)
            elif pool.found_by == "card":
                yield Probe(devices=frozenset(pool.gpu.pci_device_ids)), {}, unnamed_nodes(pool)
            elif pool.found_by == "selector":
                yield Probe(), dict(pool.selector), unnamed_nodes(pool)
        for rule in self.rules:
            pool_name = rule.labels.get(POOL_LABEL)
            if rule.names is None:
                for pattern in sorted(rule.patterns or ()):
                    shown = pattern.removeprefix("^(?:").removesuffix(")$")
                    yield Probe(pattern=pattern), {}, _of_pool(pool_name, f"that match {shown}")
                if rule.patterns is None and (rule.devices or not rule.condition):
                    card = ", ".join(sorted(rule.devices or ["of NVIDIA's"]))
                    words = _of_pool(pool_name, f"with the PCI device {card}")
                    yield Probe(devices=rule.devices or frozenset()), {}, words
        old, new = (
            {device for rule in side.rules if _is_assumed(rule) for device in rule.devices or ()}
            for side in self.sides
        )
        if old & new:
            for device in sorted(old ^ new):
                yield Probe(devices=frozenset([device])), {}, f"nodes with the PCI device {device}"


def _of_pool(name: str | None, how: str) -> str:
    return f"pool {name} (nodes {how})" if name else f"nodes {how}"


def node_groups(
    before: State,
    after: State,
    dumped: Sequence[Object] | None = None,
    doubted: Collection[str] = (),
) -> list[NodeGroup]:
    """`dumped` has a dump's Nodes, if any, and is None for a plan against a commit.

    With `doubted` conditions of rules, a node is in a group for each way that they may turn out.
    """
    grouper = _Grouper(before, after, doubted, is_live=dumped is not None)
    for node in dumped or ():
        grouper.add_dumped(node)
    seen = {node["metadata"]["name"] for node in dumped or ()}
    found = {group.after.pool_name for group in grouper.groups.values()}
    for name in dict.fromkeys(grouper.names()):
        if name not in seen:
            grouper.add(Probe(name), {})
    probed = set()
    for probe, carried, words in grouper.unnamed():
        pool = grouper.new.membership.pool_of(probe, carried)
        key = (probe, frozenset(carried.items()))
        if key not in probed and not (pool and pool.name in found):
            probed.add(key)
            grouper.add(probe, carried, words)
    if not (dumped or doubted):
        _add_the_rest(grouper, before, after)
    return list(grouper.groups.values())


def _add_the_rest(grouper: _Grouper, before: State, after: State) -> None:
    """Nodes that a policy selects and that no pool or rule tells of."""
    # The first group may match later selectors too. So the later features, whose policies select
    # fewer nodes, come first.
    selecting = [kind for each in reversed(feature_impacts()) for kind in each.node_policies]
    policies = [*before.of(*selecting), *after.of(*selecting)]
    selectors = [by_labels(dig(policy, "spec", "nodeSelector")) for policy in policies]
    index = SelectorIndex(enumerate(selectors))

    def served_by(groups: Iterable[NodeGroup]) -> set[int]:
        views = (view for group in groups for view in group.views)
        return {number for view in views for number, _ in index.matching(view.labels, view.known)}

    served = served_by(grouper.groups.values())
    for number, (term,) in enumerate(selectors):
        if term and number not in served:
            labels, known = {test.key: test.values[0] for test in term}, len(grouper.groups)
            pairs = ",".join(f"{key}={value}" for key, value in labels.items())
            grouper.add(Probe(), labels, f"nodes labelled {pairs}")
            served |= served_by(islice(grouper.groups.values(), known, None))
    if not grouper.groups:
        grouper.add(Probe(), {}, "every GPU node")
