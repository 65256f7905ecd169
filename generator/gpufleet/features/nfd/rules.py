"""The labels of a pool's nodes, and the config keys that they name."""

from __future__ import annotations

from collections.abc import Iterator

from gpufleet.extension.node_matching import PRODUCT_LABEL, product_suffix
from gpufleet.extension.rules import Problem, checks_model, declare
from gpufleet.features.gpu.build.configs import UNLABELLED, mig_config, plugin_config
from gpufleet.findings import KeyPath, listing
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.pools import (
    MIG_DISABLED,
    MIG_LABEL,
    MIG_STATE_LABEL,
    MOFED_WAIT_LABEL,
    PLUGIN_LABEL,
    POOL_LABEL,
)

_NFD = "kubernetes-sigs/node-feature-discovery"
_NFD_NAMESPACES = (".feature.node.kubernetes.io", ".profile.node.kubernetes.io")
_OURS = {POOL_LABEL: "`selector`", PLUGIN_LABEL: "`configName`", MIG_LABEL: "`configName`"}
_OPERATORS = (
    MIG_STATE_LABEL,
    "nvidia.com/gpu.present",
    "nvidia.com/gpu.deploy.",
    MOFED_WAIT_LABEL,
)
_FROM_GFD = ("nvidia.com/gpu.", "nvidia.com/cuda.", "nvidia.com/mig.capable", "nvidia.com/mig-")

NFD_REFUSES = declare(
    "label-not-allowed",
    "error",
    reason="NFD drops a label under kubernetes.io, its own two namespaces excepted, and one whose "
    "prefix is over 253 characters.",
    fix="Use a prefix of your own, such as example.com/.",
    source=f"{_NFD} pkg/apis/nfd/validate/validate.go",
)
NFD_RENAMES = declare(
    "label-without-prefix",
    "warning",
    reason="NFD puts feature.node.kubernetes.io/ in front of a label that has no prefix, so a "
    "selector on the bare name matches nothing.",
    fix="Give the label a prefix, such as example.com/.",
    source=f"{_NFD} pkg/nfd-master/nfd-master.go",
)
RESERVED_LABEL = declare(
    "label-reserved",
    "error",
    reason="gpufleet or an operator writes this label, or the pool selects on it. A second value "
    "would give nodes the wrong config, or undo a pause during an upgrade.",
    fix="Remove the label.",
    source="NVIDIA/gpu-operator controllers/state_manager.go",
)
NEEDS_LABELS = declare(
    "pool-needs-labels",
    "warning",
    reason="A NodeFeatureRule finds nodes by name or by card, never by label. Until someone else "
    "labels them, these nodes do not get the pool's configuration.",
    fix="Give the pool `nodes` or a `nodePattern`. Or have the provisioner set the labels, and "
    "`ignore` this.",
    source=f"{_NFD} pkg/apis/nfd/nodefeaturerule/rule.go",
)
LABEL_CHANGES = declare(
    "selector-label-changes",
    "error",
    reason="Sharing and the single strategy add a suffix to the product label, so the selector "
    "would lose its nodes as soon as they are set up.",
    fix="Select on a label that does not change, or remove `selector`.",
    source="NVIDIA/k8s-device-plugin internal/lm/resource.go",
)
OTHER_PRODUCT = declare(
    "selector-names-another-card",
    "warning",
    reason="The product label is the driver's name for the card. Another spelling matches no node.",
    fix="Copy the label from a node, or correct `gpu`.",
    source="NVIDIA/k8s-device-plugin internal/lm/resource.go",
)
LABEL_COMES_LATE = declare(
    "selector-needs-the-driver",
    "error",
    reason="GPU Feature Discovery sets this label once the GPU driver runs. A driver that selects "
    "on it never reaches a new node.",
    fix="Select on a label that the nodes have from the start, or remove `selector`.",
    source="NVIDIA/k8s-device-plugin internal/lm/",
)
CONFIG_TAKEN = declare(
    "config-name-taken",
    "error",
    reason="A key of the MIG and device-plugin maps holds one config.",
    fix="Give the pool another `configName`.",
    source="NVIDIA/k8s-device-plugin cmd/config-manager/main.go",
    ignorable=False,
)


def _is_labelled_by_nfd(cluster: Cluster, pool: Pool) -> bool:
    return pool.found_by != "selector" and cluster.configures("nfd")


def _prefixes(cluster: Cluster) -> Iterator[tuple[KeyPath, str, str]]:
    """The labels that NFD is to set."""
    for pool in cluster.pools.values():
        for key in pool.spec.labels if _is_labelled_by_nfd(cluster, pool) else ():
            yield (*pool.path, "labels", key), key, key.rpartition("/")[0]


@checks_model(NFD_REFUSES)
def nfd_may_set_the_labels(cluster: Cluster) -> Iterator[Problem]:
    for path, key, prefix in _prefixes(cluster):
        is_denied = f".{prefix}".endswith(".kubernetes.io")
        if len(prefix) > 253 or (is_denied and not f".{prefix}".endswith(_NFD_NAMESPACES)):
            yield Problem(path, f"NFD may not set the label {key}")


@checks_model(NFD_RENAMES)
def labels_have_prefixes(cluster: Cluster) -> Iterator[Problem]:
    for path, key, prefix in _prefixes(cluster):
        if not prefix:
            yield Problem(path, f"NFD will set {key} as feature.node.kubernetes.io/{key}")


@checks_model(RESERVED_LABEL)
def labels_are_the_users(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values():
        for key, value in pool.spec.labels.items():
            path = (*pool.path, "labels", key)
            if key in _OURS:
                fix = f"Remove the label; {_OURS[key]} is the way to choose another."
                yield Problem(path, f"gpufleet sets the label {key} itself", fix)
            elif key.startswith(_OPERATORS):
                yield Problem(path, f"an operator sets the label {key} itself")
            elif pool.spec.selector.get(key, value) != value:
                yield Problem(path, f"the pool selects on {key}={pool.spec.selector[key]}")


@checks_model(RESERVED_LABEL)
def selectors_agree_with_our_labels(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values():
        for key, value in pool.spec.selector.items():
            if key not in pool.spec.labels and pool.labels.get(key, value) != value:
                message = f"the nodes of pool {pool.name} get {key}={pool.labels[key]}, not {value}"
                fix = "Select on another label, or match the pool's name or `configName` to it."
                yield Problem((*pool.path, "selector", key), message, fix)


@checks_model(NEEDS_LABELS)
def something_labels_the_nodes(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values():
        missing = [f"{k}={v}" for k, v in pool.labels.items() if k not in pool.spec.selector]
        if missing and not _is_labelled_by_nfd(cluster, pool):
            message = f"no rule of gpufleet's gives the nodes of {pool.name} {listing(missing)}"
            if cluster.configures("nfd"):
                yield Problem((*pool.path, "selector"), message)
            else:
                fix = "Use `manage: config`. Or set the labels yourself, and `ignore` this."
                yield Problem(("operators", "nfd", "manage"), message, fix, about=pool.path)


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
        if (pool.spec.driver and spec.driver.per_pool) or (
            waits and not spec.nic_driver.preinstalled
        ):
            for key in pool.spec.selector:
                if key.startswith(_FROM_GFD) and not key.startswith(_OPERATORS):
                    message = f"the driver of pool {pool.name} would wait for {key}, which needs it"
                    yield Problem((*pool.path, "selector", key), message)


@checks_model(CONFIG_TAKEN)
def config_names_are_free(cluster: Cluster) -> Iterator[Problem]:
    owners: dict[str, Pool] = {}
    for pool in cluster.pools.values():
        name, path = pool.config_name, (*pool.path, "configName")
        other = owners.setdefault(name, pool)
        if name == UNLABELLED or (name == MIG_DISABLED and pool.has_mig):
            yield Problem(path, f"the config name {name} is reserved")
        elif other is not pool and not _can_share_a_config(pool, other):
            yield Problem(path, f"pools {other.name} and {pool.name} differ, but both use {name}")


def _can_share_a_config(pool: Pool, other: Pool) -> bool:
    return plugin_config(pool) == plugin_config(other) and mig_config(pool) == mig_config(other)
