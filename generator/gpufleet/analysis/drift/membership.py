"""Which pool a live node belongs to, and why a node is missing or in none."""

from __future__ import annotations

import re

from gpufleet.analysis.drift.differences import Difference, pairs
from gpufleet.analysis.drift.nodes import LiveNode
from gpufleet.catalog.gpus import find_gpu
from gpufleet.dumps import cloud_card
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.patterns import matching
from gpufleet.model.pools import POOL_LABEL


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


class Membership:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._pools = sorted(cluster.pools.values(), key=lambda pool: pool.name)
        self.named = {name: pool for pool in self._pools for name in pool.nodes}

    def _found_by(self, way: str) -> list[Pool]:
        return [pool for pool in self._pools if pool.found_by == way]

    def pool_of(self, node: LiveNode) -> Pool | None:
        if node.name in self.named:
            return self.named[node.name]
        # Of two rules that match, NFD lets the later one win.
        by_pattern, by_card = self._found_by("pattern")[::-1], self._found_by("card")
        candidates = [
            *(pool for pool in by_pattern if matching(pool.spec.node_pattern or "", [node.name])),
            *(p for p in self._found_by("selector") if p.selector.items() <= node.labels.items()),
            *(pool for pool in by_card if has_card(node, pool)),
            # NFD knows the card by its PCI id, before any driver has told its name.
            *(pool for pool in by_card if node.labels.get(POOL_LABEL) == pool.name),
        ]
        return candidates[0] if candidates else None

    def in_no_pool(self, node: LiveNode) -> Difference:
        product = node.gpus and node.gpus.product
        message = f"has {product or 'NVIDIA'} GPUs, but is in no pool"
        alike = next((pool for pool in self._pools if has_card(node, pool)), None)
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
            fix = f"Add a pool with {card_setting(self._cluster, product)}."
        elif node.gpus and node.gpus.is_labelled:
            cause = "No pool names it, and its card's name with the MIG profile fits no label."
            fix = "Add it to a pool. `nvidia-smi -L` prints its card."
        else:
            cause = "No pool names it, and its card is unknown until its driver is up."
            fix = "Add it to a pool."
        return Difference("node-in-no-pool", message, cause, fix)


def host_key(name: str) -> str:
    """The same for `gpu-01`, `gpu-1` and `gpu-1.example.com`."""
    host = name if name.replace(".", "").isdigit() else name.partition(".")[0]
    return re.sub("(?<![0-9])0+(?=[0-9])", "", host.lower())


def missing(*, alias: str | None, seen: int, recognised: int) -> Difference:
    """`seen` counts the live nodes, and `recognised` those of them that the spec describes."""
    if alias:
        cause = f"The cluster knows it as {alias}, and names must match exactly."
        fix = "Write the name in `nodes` as `kubectl get nodes` prints it."
    elif not seen:
        cause = "The list of nodes is empty."
        fix = "Check the context and any label selector that the list was made with."
    elif not recognised:
        cause = "No node of the spec is there, so these may be another cluster's nodes."
        fix = "Check `--context`, or where the dump came from."
    else:
        cause = "It has not joined yet, or was deleted or renamed."
        fix = "Join it to the cluster, or take it out of the pool's `nodes`."
    return Difference("missing-node", "is not in the cluster", cause, fix)
