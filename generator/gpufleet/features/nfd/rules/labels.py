"""The labels that NFD is to give a pool's nodes."""

from collections.abc import Iterator

from gpufleet.extension.rules import Outcome, Problem, checks_model, checks_outcome, error, warning
from gpufleet.extension.shared_rules import DANGLING, RESERVED_LABEL
from gpufleet.findings import KeyPath, listing
from gpufleet.model.cluster import Cluster, Pool

_NFD = "kubernetes-sigs/node-feature-discovery"
_NFD_NAMESPACES = (".feature.node.kubernetes.io", ".profile.node.kubernetes.io")

NFD_REFUSES = error(
    "label-not-allowed",
    reason="NFD drops a label under kubernetes.io, its own two namespaces excepted, and one whose "
    "prefix is over 253 characters.",
    fix="Use a prefix of your own, such as example.com/.",
    source=f"{_NFD} pkg/apis/nfd/validate/validate.go",
)
NFD_RENAMES = warning(
    "label-without-prefix",
    reason="NFD puts feature.node.kubernetes.io/ in front of a label that has no prefix, so a "
    "selector on the bare name matches nothing.",
    fix="Give the label a prefix, such as example.com/.",
    source=f"{_NFD} pkg/nfd-master/nfd-master.go",
)
NEEDS_LABELS = warning(
    "pool-needs-labels",
    reason="A NodeFeatureRule finds nodes by name or by card, never by label. Until someone else "
    "labels them, these nodes do not get the pool's configuration.",
    fix="Give the pool `nodes` or a `nodePattern`. Or have the provisioner set the labels, and "
    "`ignore` this.",
    source=f"{_NFD} pkg/apis/nfd/nodefeaturerule/rule.go",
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
        # Nothing reads these labels under Google's plugin, and an autoscaler is told of them.
        is_spared = pool.spec.autoscale or (cluster.has_googles_plugin and pool.spec.selector)
        if missing and not is_spared and not _is_labelled_by_nfd(cluster, pool):
            message = f"no rule of gpufleet's gives the nodes of {pool.name} {listing(missing)}"
            if cluster.configures("nfd"):
                yield Problem((*pool.path, "selector"), message)
            else:
                fix = "Use `manage: config`. Or set the labels yourself, and `ignore` this."
                yield Problem(("operators", "nfd", "manage"), message, fix, about=pool.path)


@checks_outcome(DANGLING)
def pools_keep_their_rule(outcome: Outcome) -> Iterator[Problem]:
    cluster, kind = outcome.cluster, "NodeFeatureRule"
    unlabelled = [pool.name for pool in cluster.pools.values() if not pool.spec.selector]
    for name, patch in cluster.spec.patches.items():
        is_removed = patch.remove and patch.target.kind == kind and cluster.configures("nfd")
        if is_removed and unlabelled and not any(outcome.built.objects(kind)):
            message = f"without the {kind}, nothing labels the nodes of {listing(unlabelled)}"
            yield Problem(("patches", name), message, "Remove the patch, or use `selector`.")
