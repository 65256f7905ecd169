"""The node labels that the GPU Operator reads and writes."""

from collections.abc import Iterator

from gpufleet.extension.node_matching import PRODUCT_LABEL, product_suffix
from gpufleet.extension.rules import Problem, checks_model, error, warning
from gpufleet.extension.shared_rules import RESERVED_LABEL
from gpufleet.model.cluster import Cluster
from gpufleet.model.pools import DRIVER_LABEL, MIG_LABEL, MIG_STATE_LABEL, PLUGIN_LABEL, POOL_LABEL

_OURS = {POOL_LABEL: "`selector`", PLUGIN_LABEL: "`configName`", MIG_LABEL: "`configName`"}
_OPERATORS = (MIG_STATE_LABEL, "nvidia.com/gpu.present", "nvidia.com/gpu.deploy.")
_FROM_GFD = ("nvidia.com/gpu.", "nvidia.com/cuda.", "nvidia.com/mig.capable", "nvidia.com/mig-")

LABEL_CHANGES = error(
    "selector-label-changes",
    reason="Sharing and the single strategy add a suffix to the product label, so the selector "
    "would lose its nodes as soon as they are set up.",
    fix="Select on a label that does not change, or remove `selector`.",
    source="NVIDIA/k8s-device-plugin internal/lm/resource.go",
)
OTHER_PRODUCT = warning(
    "selector-names-another-card",
    reason="The product label is the driver's name for the card. Another spelling matches no node.",
    fix="Copy the label from a node, or correct `gpu`.",
    source="NVIDIA/k8s-device-plugin internal/lm/resource.go",
)
LABEL_COMES_LATE = error(
    "selector-needs-the-driver",
    reason="GPU Feature Discovery sets this label once the GPU driver runs. A driver that selects "
    "on it never reaches a new node.",
    fix="Select on a label that the nodes have from the start, or remove `selector`.",
    source="NVIDIA/k8s-device-plugin internal/lm/",
)


@checks_model(RESERVED_LABEL)
def labels_are_the_users(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values():
        for key, value in pool.spec.labels.items():
            path = (*pool.path, "labels", key)
            if key in _OURS:
                fix = f"Remove the label; {_OURS[key]} is the way to choose another."
                yield Problem(path, f"gpufleet sets the label {key} itself", fix)
            elif key == DRIVER_LABEL and value != f"pool-{pool.name}":
                fix = f"Remove the label, or give it the value pool-{pool.name}."
                yield Problem(path, f"the label {key} chooses a node's driver", fix)
            elif key.startswith(_OPERATORS):
                yield Problem(path, f"an operator sets the label {key} itself")
            elif pool.spec.selector.get(key, value) != value:
                yield Problem(path, f"the pool selects on {key}={pool.spec.selector[key]}")


@checks_model(LABEL_CHANGES)
def selectors_outlast_the_setup(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values():
        product, suffix = pool.spec.selector.get(PRODUCT_LABEL), product_suffix(pool)
        if product and not product.endswith(suffix):
            message = f"{PRODUCT_LABEL} will end in {suffix} on the nodes of pool {pool.name}"
            yield Problem((*pool.path, "selector", PRODUCT_LABEL), message)


@checks_model(OTHER_PRODUCT)
def selectors_name_the_pools_card(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values():
        product = pool.spec.selector.get(PRODUCT_LABEL, pool.gpu.product)
        # Older drivers leave out the maker's name.
        known = (pool.gpu.product, pool.gpu.product.removeprefix("NVIDIA-"))
        if not product.startswith((*known, *pool.gpu.gfd_product_also)):
            message = f"a {pool.gpu_id} is labelled {pool.gpu.product}, not {product}"
            yield Problem((*pool.path, "selector", PRODUCT_LABEL), message)


@checks_model(LABEL_COMES_LATE)
def drivers_select_on_early_labels(cluster: Cluster) -> Iterator[Problem]:
    spec = cluster.spec
    for pool in cluster.pools.values():
        # With peermem the GPU driver waits for the NIC driver, which selects the pool too.
        waits = pool.ports and pool.driver and pool.driver.peermem
        has_own_driver = pool.driver_selector == pool.selector
        if has_own_driver or (waits and not spec.nic_driver.preinstalled):
            for key in pool.spec.selector:
                if key.startswith(_FROM_GFD) and not key.startswith(_OPERATORS):
                    message = f"the driver of pool {pool.name} would wait for {key}, which needs it"
                    yield Problem((*pool.path, "selector", key), message)
