"""The labels that a pool's nodes must carry, and who should have set those that one lacks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from gpufleet.analysis.drift.differences import Difference, pairs
from gpufleet.analysis.drift.nodes import LiveNode
from gpufleet.extension.rules import Outcome
from gpufleet.kube.objects import dig_map, dig_maps
from gpufleet.model.cluster import Pool
from gpufleet.model.pools import MIG_LABEL, PLUGIN_LABEL, POOL_LABEL

_CONFIGS = (PLUGIN_LABEL, MIG_LABEL)


@dataclass(frozen=True)
class WantedLabels:
    # Set by the pool's NodeFeatureRule, and by whoever makes the nodes.
    ruled: dict[str, str]
    provisioned: dict[str, str]

    def configs_hold(self, node: LiveNode) -> bool:
        """Whether the node has picked the pool's MIG and device-plugin configs."""
        return not _lacking(node, self.provisioned | self.ruled).keys() & _CONFIGS


def wanted_labels(outcome: Outcome, pool: Pool) -> WantedLabels:
    # From the built rule, which a patch may have changed.
    for obj in outcome.built.objects("NodeFeatureRule"):
        for rule in dig_maps(obj, "spec", "rules"):
            if rule.get("name") == pool.name and POOL_LABEL in dig_map(rule, "labels"):
                return WantedLabels(dig_map(rule, "labels"), pool.spec.selector)
    unused = () if outcome.cluster.configures("gpu") else _CONFIGS
    labels = {key: value for key, value in pool.labels.items() if key not in unused}
    return WantedLabels({}, pool.spec.selector | labels)


def label_differences(node: LiveNode, wanted: WantedLabels) -> Iterator[Difference]:
    if lacking := _lacking(node, wanted.ruled):
        if not node.has_nfd:
            cause = "It has no label from Node Feature Discovery, whose worker should set these."
            fix = "See why the NFD worker pod does not run on it."
        elif POOL_LABEL not in node.labels:
            cause = "NFD has not applied the pool's NodeFeatureRule."
            fix = "Sync the `nfd` component, then read the log of nfd-master."
        else:
            cause = "The NodeFeatureRule is from another commit, or someone edited the labels."
            fix = "Sync the `nfd` component. Restarting the node's NFD worker undoes a hand edit."
        yield _difference(node, lacking, cause, fix)
    if lacking := _lacking(node, wanted.provisioned):
        cause = "No NodeFeatureRule of this spec sets these labels, and nothing else has."
        fix = "Have the node's provisioner add them, or use `kubectl label node`."
        yield _difference(node, lacking, cause, fix)


def _lacking(node: LiveNode, labels: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in labels.items() if node.labels.get(key) != value}


def _difference(node: LiveNode, lacking: dict[str, str], cause: str, fix: str) -> Difference:
    other = {key: node.labels[key] for key in lacking if key in node.labels}
    message = f"lacks {pairs(lacking)}" + (f" (it has {pairs(other)})" if other else "")
    return Difference("missing-labels", message, cause, fix)
