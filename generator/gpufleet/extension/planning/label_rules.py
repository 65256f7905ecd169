"""What NodeFeatureRules do to one node, as far as a plan can read them."""

from __future__ import annotations

from collections.abc import Container

from gpufleet.extension.planning.nodes import NodeView
from gpufleet.extension.planning.state import State
from gpufleet.kube.label_rules import LabelRule, read_rules
from gpufleet.model.cluster import Pool
from gpufleet.model.membership import Probe
from gpufleet.model.pools import POOL_LABEL


def label_rules(state: State) -> list[LabelRule]:
    return read_rules(state.of("NodeFeatureRule"))


def is_assumed(rule: LabelRule) -> bool:
    """A pool's nodes are taken to meet its rule's further tests, and no node another's."""
    return not rule.condition or POOL_LABEL in rule.labels


def _meets_condition(rule: LabelRule, pool: str | None) -> bool:
    has_own_test = any(test is not None for test in (rule.names, rule.patterns, rule.devices))
    return is_assumed(rule) and (has_own_test or rule.labels.get(POOL_LABEL) == pool)


def run_rules(
    rules: list[LabelRule], probe: Probe, pool: Pool | None, contrary: Container[str]
) -> NodeView:
    """With only the rules' labels. `contrary` has the conditions that defy the assumption."""
    labels: dict[str, str] = {}
    taken = []
    for rule in rules:
        if not (probe.passes(rule) and rule.unless.isdisjoint(labels)):
            continue
        is_met = _meets_condition(rule, pool.name if pool else None)
        if not rule.condition or is_met != (rule.condition in contrary):
            labels |= rule.labels
            taken.append(rule)
    effects = tuple(rule.effects for rule in taken if rule.effects)
    # A variable of the pool label's name decides which later rules match.
    hides_labels = any(rule.is_dynamic or POOL_LABEL in rule.variables for rule in taken)
    return NodeView(labels, None, pool, effects, hides_labels)
