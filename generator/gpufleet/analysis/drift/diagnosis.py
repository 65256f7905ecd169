"""One node against its pool. Checks run from cause to symptom, and a cause ends its line."""

from __future__ import annotations

from collections.abc import Iterator

from gpufleet.analysis.drift import driver, gpus
from gpufleet.analysis.drift.differences import Difference
from gpufleet.analysis.drift.labels import WantedLabels, label_differences
from gpufleet.analysis.drift.membership import card_setting, has_card
from gpufleet.analysis.drift.network import network_differences, sriov_activity
from gpufleet.analysis.drift.nodes import NFD_PREFIX, LiveNode
from gpufleet.dumps import NodeGpus
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.pools import MIG_STATE_LABEL

# Taints that follow a node's condition, or an autoscaler's plan to remove it.
_PASSING_TAINTS = ("node.kubernetes.io/", "ToBeDeletedByClusterAutoscaler", "karpenter.sh/")


def diagnose(
    cluster: Cluster, pool: Pool, labels: WantedLabels, node: LiveNode
) -> Iterator[Difference]:
    if whole := _fault_of_whole_node(cluster, pool, node):
        yield whole
        return
    assert node.gpus
    yield from label_differences(node, labels)
    upgrade = driver.upgrade(cluster, node)
    if upgrade:
        yield upgrade
    else:
        yield from filter(None, _gpu_differences(cluster, pool, labels, node, node.gpus))
    # The fabric's objects select the pool's nodes by these labels, unless older ones did already.
    is_selected = pool.selector.items() <= node.labels.items() or any(
        port.network.resource in node.capacity for port in pool.ports
    )
    network = list(network_differences(cluster, pool, node)) if is_selected else []
    yield from network
    if node.cordoned and not upgrade and not (network and sriov_activity(node)):
        yield _cordoned(node)
    yield from _taints(cluster, pool, node)


def _fault_of_whole_node(cluster: Cluster, pool: Pool, node: LiveNode) -> Difference | None:
    if node.unready:
        cause = "Its kubelet no longer reports: the machine is off, hung or cut off."
        if str(node.unready.get("status")) == "False":
            said = node.unready.get("message") or node.unready.get("reason") or "not ready"
            cause = f"Its kubelet says: {said}"
        fix = "Bring the node back. Its labels and resources say nothing until then."
        return Difference("node-not-ready", "is NotReady", cause, fix)
    if not node.has_nfd and not (node.gpus and node.gpus.resources):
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
    if (product := node.gpus.product) and not has_card(node, pool):
        cause = "The node is in the wrong pool, or its cards were replaced."
        fix = f"Put it in a pool with {card_setting(cluster, product)}."
        return Difference("wrong-card", f"has {product}, not {pool.gpu.product}", cause, fix)
    return None


def _gpu_differences(
    cluster: Cluster, pool: Pool, labels: WantedLabels, node: LiveNode, found: NodeGpus
) -> Iterator[Difference | None]:
    unsettled = gpus.mig_state(cluster, pool, node)
    if not found.is_labelled and not found.resources:
        # The MIG manager needs a driver, and stops the pods that report the GPUs while it works.
        is_cutting = unsettled and MIG_STATE_LABEL in node.labels
        yield unsettled if is_cutting else driver.no_driver(cluster, pool, node)
        return
    yield driver.wrong_version(cluster, pool, node)
    found = gpus.name_instances(pool, found)
    # Under `single` the cards are counted by their instances, which takes the right layout.
    is_countable = found.strategy != "single" or (labels.configs_hold(node) and not unsettled)
    miscount = gpus.wrong_count(pool, found) if is_countable else None
    yield from (miscount, unsettled)
    if not miscount and not unsettled and (offer := gpus.wrong_offer(cluster, pool, node, found)):
        # Another config gives other resources, or none, but does not make one GPU fail.
        is_failure = offer.kind == "lost-gpus" and found.resources
        if is_failure or labels.configs_hold(node):
            yield offer


def _cordoned(node: LiveNode) -> Difference:
    cause, fix = "Someone is draining it, or forgot to uncordon it.", "Run `kubectl uncordon`."
    if activity := sriov_activity(node):
        cause, fix = f"The SR-IOV operator is draining it ({activity}).", "Wait."
    return Difference("cordoned", "is cordoned, so it takes no new pods", cause, fix)


def _taints(cluster: Cluster, pool: Pool, node: LiveNode) -> Iterator[Difference]:
    """Operands tolerate everything, so a taint matters only to the spec's workloads."""
    if not any(workload.pool is pool for workload in cluster.workloads.values()):
        return
    for taint in node.taints:
        key, value, effect = (str(taint.get(part) or "") for part in ("key", "value", "effect"))
        if effect == "PreferNoSchedule" or key.startswith(_PASSING_TAINTS):
            continue
        written = f"{key}={value}:{effect}" if value else f"{key}:{effect}"
        # Written without a value, a taint stands for every value.
        if not {written, f"{key}:{effect}", f"{key}=:{effect}"}.intersection(pool.spec.tolerate):
            cause = "The pool's `tolerate` lacks it, so its workloads stay off this node."
            fix = f'Add "{written}" to `pools.{pool.name}.tolerate`, or remove the taint.'
            yield Difference("untolerated-taint", f"has the taint {written}", cause, fix)
