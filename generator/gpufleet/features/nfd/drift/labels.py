"""The labels that a pool's nodes must carry, and who should have set those that one lacks."""

from collections.abc import Iterator

from gpufleet.dumps.nodes import LiveNode
from gpufleet.extension.drifting import Difference, pairs
from gpufleet.extension.rules import Outcome
from gpufleet.kube.objects import dig_map, dig_maps
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.pools import MIG_LABEL, PLUGIN_LABEL, POOL_LABEL

NFD_PREFIX = "feature.node.kubernetes.io/"
_CONFIGS = (PLUGIN_LABEL, MIG_LABEL)


def _wanted_labels(outcome: Outcome, pool: Pool) -> tuple[dict[str, str], dict[str, str]]:
    """Those that the pool's NodeFeatureRule sets, and those that whoever makes the nodes must."""
    # From the built rule, which a patch may have changed.
    for obj in outcome.built.objects("NodeFeatureRule"):
        for rule in dig_maps(obj, "spec", "rules"):
            if rule.get("name") == pool.name and POOL_LABEL in dig_map(rule, "labels"):
                return dig_map(rule, "labels"), pool.spec.selector
    unused = () if outcome.cluster.configures("gpu") else _CONFIGS
    labels = {key: value for key, value in pool.labels.items() if key not in unused}
    return {}, pool.spec.selector | labels


def has_pool_configs(outcome: Outcome, pool: Pool, node: LiveNode) -> bool:
    """Whether the node has picked the pool's MIG and device-plugin configs."""
    ruled, provisioned = _wanted_labels(outcome, pool)
    return not _lacking(node, provisioned | ruled).keys() & _CONFIGS


def has_nfd(node: LiveNode) -> bool:
    """NFD also publishes the labels of GPU Feature Discovery."""
    has_gfd = bool(node.gpus and node.gpus.is_labelled)
    return has_gfd or any(key.startswith(NFD_PREFIX) for key in node.labels)


def undiscovered(cluster: Cluster, pool: Pool, node: LiveNode) -> Difference | None:
    if not has_nfd(node) and not (node.gpus and node.gpus.resources):
        message = "has no label from Node Feature Discovery, and so offers no GPU"
        cause = "NFD is not installed, or its worker does not run on this node."
        fix = "Sync `nfd-operator` and `nfd`. The worker must tolerate the node's taints."
        return Difference("no-nfd-labels", message, cause, fix)
    if not node.gpus:
        cause = "The machine has no NVIDIA card, or none is passed through to it."
        fix = f"Run `lspci -d 10de:` on it. If it should have none, take it out of {pool.name}."
        if odd := [k for k in node.labels if k.startswith(f"{NFD_PREFIX}pci-") and "10de" in k]:
            cause = f"NFD labels its card as {odd[0]}, which the GPU Operator does not know."
            fix = "Set `deviceLabelFields: [vendor]` in the config of NFD's worker."
        return Difference("no-gpu", "shows no NVIDIA GPU", cause, fix)
    return None


def label_differences(outcome: Outcome, pool: Pool, node: LiveNode) -> Iterator[Difference]:
    ruled, provisioned = _wanted_labels(outcome, pool)
    if lacking := _lacking(node, ruled):
        if not has_nfd(node):
            cause = "It has no label from Node Feature Discovery, whose worker should set these."
            fix = "See why the NFD worker pod does not run on it."
        elif POOL_LABEL not in node.labels:
            cause = "NFD has not applied the pool's NodeFeatureRule."
            fix = "Sync the `nfd` component, then read the log of nfd-master."
        else:
            cause = "The NodeFeatureRule is from another commit, or someone edited the labels."
            fix = "Sync the `nfd` component. Restarting the node's NFD worker undoes a hand edit."
        yield _difference(node, lacking, cause, fix)
    if lacking := _lacking(node, provisioned):
        cause = "No NodeFeatureRule of this spec sets these labels, and nothing else has."
        fix = "Have the node's provisioner add them, or use `kubectl label node`."
        yield _difference(node, lacking, cause, fix)


def _lacking(node: LiveNode, labels: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in labels.items() if node.labels.get(key) != value}


def _difference(node: LiveNode, lacking: dict[str, str], cause: str, fix: str) -> Difference:
    other = {key: node.labels[key] for key in lacking if key in node.labels}
    message = f"lacks {pairs(lacking)}" + (f" (it has {pairs(other)})" if other else "")
    return Difference("missing-labels", message, cause, fix)
