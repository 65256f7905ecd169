"""The settings of NFD's worker, without whose labels no operator finds a node."""

from collections.abc import Iterator
from typing import Any

from gpufleet.extension import object_checks
from gpufleet.extension.inspection import blame, edited
from gpufleet.extension.object_checks import Flaw, checks_edited, checks_values, unreached_pool
from gpufleet.extension.rules import Outcome, Problem, checks_outcome
from gpufleet.extension.shared_rules import BROKEN_GPU_POLICY, FORBIDDEN
from gpufleet.kube.label_rules import labels_gpus, labels_nics
from gpufleet.kube.objects import Object, describe, dig, dig_map
from gpufleet.model.cluster import Cluster


def _pci_label_flaw(cluster: Cluster, config: dict[str, Any]) -> str | None:
    if not labels_gpus(config):
        return "hides every GPU from the operator, which knows pci-10de and its two class forms"
    ports = [port for pool in cluster.fabric_pools for port in pool.ports]
    links = {cluster.fabrics[port.fabric].spec.link for port in ports}
    # On Kubernetes, the network chart brings a rule of its own for these labels.
    if cluster.is_openshift and not all(labels_nics(config, link) for link in links):
        return "loses the label pci-15b3.present, which the NIC driver and SR-IOV select on"
    return None


@checks_outcome(BROKEN_GPU_POLICY)
def operators_find_the_nodes(outcome: Outcome) -> Iterator[Problem]:
    for obj in edited(outcome, "NodeFeatureDiscovery"):
        config = object_checks.read_yaml(dig(obj, "spec", "workerConfig", "configData") or "")
        if flaw := _pci_label_flaw(outcome.cluster, config):
            yield blame(outcome, obj, "configData", f"the worker config of {describe(obj)} {flaw}")


@checks_values("nfd")
def values_keep_the_labels(cluster: Cluster, values: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if flaw := _pci_label_flaw(cluster, dig_map(values, "worker", "config")):
        yield "worker.config", flaw
    if pool := unreached_pool(cluster.pools.values(), dig(values, "worker", "tolerations")):
        yield "worker.tolerations", f"keeps NFD, and so the driver, from pool {pool}"
    if values.get("postDeleteCleanup"):
        yield "postDeleteCleanup", "strips every node's labels once the release is deleted"


@checks_values("gpu")
@checks_values("network")
def charts_leave_nfd_out(cluster: Cluster, values: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """NVIDIA's charts bring NFD as a subchart."""
    if cluster.installs("nfd") and dig(values, "nfd", "enabled") is not False:
        yield "nfd.enabled", "installs a second NFD"


@checks_edited(FORBIDDEN, "NodeFeatureDiscovery")
def there_is_one_nfd(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    return object_checks.second_of_its_kind(outcome, obj, per_namespace=False)
