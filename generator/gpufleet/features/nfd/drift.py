"""A node's labels against its pool's, and why a node with GPUs is in no pool."""

from collections.abc import Iterator

from gpufleet.catalog.gpus import find_gpu
from gpufleet.dumps.gpus import cloud_card
from gpufleet.dumps.nodes import LiveNode
from gpufleet.extension.drifting import Difference, DriftChecks, pairs
from gpufleet.extension.rules import Outcome
from gpufleet.kube.objects import dig_map, dig_maps
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.pools import DRIVER_LABEL, MIG_LABEL, PLUGIN_LABEL, POOL_LABEL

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
    if pool.canary and node.name in pool.canary.nodes:
        ruled = ruled | {DRIVER_LABEL: pool.canary.name}
    elif (stale := node.labels.get(DRIVER_LABEL)) and DRIVER_LABEL not in ruled | provisioned:
        cause = "The cluster runs a commit in which this node has another driver."
        yield Difference(
            "wrong-driver", f"still has {DRIVER_LABEL}={stale}", cause, "Sync the `nfd` component."
        )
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


def has_card(node: LiveNode, pool: Pool) -> bool:
    product = node.gpus and node.gpus.product
    found = find_gpu(product, {pool.gpu_id: pool.gpu}) if product else cloud_card(node.labels)
    return found is not None and found[0] == pool.gpu_id


def card_setting(cluster: Cluster, product: str) -> str:
    """How a spec names this card."""
    if found := find_gpu(product, cluster.spec.gpu_models):
        return f"`gpu: {found[0]}`"
    return (
        f"`gpu: {product}` (the catalogue lacks this card: describe it under `gpuModels`, from "
        "`nvidia-smi --query-gpu=name,pci.device_id,memory.total,compute_cap --format=csv`)"
    )


def in_no_pool(cluster: Cluster, node: LiveNode) -> Difference:
    product = node.gpus and node.gpus.product
    message = f"has {product or 'NVIDIA'} GPUs, but is in no pool"
    alike = next((p for _, p in sorted(cluster.pools.items()) if has_card(node, p)), None)
    if was := node.labels.get(POOL_LABEL):
        cause = f"It is labelled as pool {was}, so the cluster runs another commit's spec."
        fix = "Sync the cluster, or put the node back into a pool."
    elif alike and alike.found_by == "selector":
        lacking = {k: v for k, v in alike.selector.items() if node.labels.get(k) != v}
        cause = f"It has the card of pool {alike.name}, but lacks {pairs(lacking)}."
        fix = "Have its provisioner add those labels, or give it a pool of its own."
    elif alike:
        key = "nodePattern" if alike.found_by == "pattern" else "nodes"
        cause = f"It has the card of pool {alike.name}, whose `{key}` does not take it in."
        fix = f"Add it to `pools.{alike.name}.{key}`, or give it a pool of its own."
    elif product:
        cause = "It joined after the spec was written: no pool has this card."
        fix = f"Add a pool with {card_setting(cluster, product)}."
    elif node.gpus and node.gpus.is_labelled:
        cause = "No pool names it, and its card's name with the MIG profile fits no label."
        fix = "Add it to a pool. `nvidia-smi -L` prints its card."
    else:
        cause = "No pool names it, and its card is unknown until its driver is up."
        fix = "Add it to a pool."
    return Difference("node-in-no-pool", message, cause, fix)


CHECKS = DriftChecks(
    node_fault=undiscovered, differences=label_differences, draining=None, in_no_pool=in_no_pool
)
