"""Why a node with GPUs is in no pool."""

from gpufleet.catalog.gpus import find_gpu
from gpufleet.dumps.gpus import cloud_card
from gpufleet.dumps.nodes import LiveNode
from gpufleet.extension.drifting import Difference, pairs
from gpufleet.model.cluster import Cluster, Pool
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
