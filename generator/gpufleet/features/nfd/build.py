"""Node Feature Discovery, and the rules that give each pool's nodes their labels."""

from typing import Any

from gpufleet.kube.objects import Object, make
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.pools import POOL_LABEL
from gpufleet.yamltext import dump


def worker_config() -> dict[str, Any]:
    """Class 02 takes in InfiniBand. The operators know only labels made of the vendor alone."""
    pci = {"deviceClassWhitelist": ["02", "03", "12"], "deviceLabelFields": ["vendor"]}
    return {"sources": {"pci": pci}}


def nfd(cluster: Cluster) -> list[Object]:
    if not cluster.configures("nfd"):
        return []
    namespace = cluster.operators["nfd"].namespace
    objects = []
    if cluster.is_openshift:
        # Without `operand.image`, the operator keeps the image in step with itself.
        spec = {"workerConfig": {"configData": dump(worker_config())}}
        api = "nfd.openshift.io/v1"
        objects.append(make(api, "NodeFeatureDiscovery", "nfd-instance", namespace, spec=spec))
    if rules := _pool_rules(cluster):
        # Up to 4.18 OpenShift knows only its own, namespaced kind.
        # Later it copies that to upstream's.
        api = "nfd.openshift.io/v1alpha1" if cluster.is_openshift else "nfd.k8s-sigs.io/v1alpha1"
        home = namespace if cluster.is_openshift else None
        objects.append(make(api, "NodeFeatureRule", "gpufleet-pools", home, spec={"rules": rules}))
    return objects


def _pool_rules(cluster: Cluster) -> list[dict[str, Any]]:
    pools = [pool for pool in cluster.pools.values() if pool.found_by != "selector"]
    # Pools that are found by their card take what the others leave, so they come last.
    pools.sort(key=lambda pool: (pool.found_by == "card", pool.name))
    return [
        {"name": pool.name, "labels": dict(pool.labels), "matchFeatures": _terms(pool, index)}
        for index, pool in enumerate(pools)
    ]


def _terms(pool: Pool, earlier_rules: int) -> list[dict[str, Any]]:
    if pool.found_by == "name":
        return [_term("system.name", nodename={"op": "In", "value": list(pool.nodes)})]
    if pool.found_by == "pattern":
        anchored = f"^(?:{pool.spec.node_pattern})$"
        return [_term("system.name", nodename={"op": "InRegexp", "value": [anchored]})]
    devices = {"op": "In", "value": list(pool.gpu.pci_device_ids)}
    terms = [_term("pci.device", vendor={"op": "In", "value": ["10de"]}, device=devices)]
    if earlier_rules:
        # `rule.matched` holds earlier rules' labels, and exists once any rule has run
        # (node-feature-discovery pkg/nfd-master/nfd-master.go, processNodeFeatureRule).
        terms.append(_term("rule.matched", **{POOL_LABEL: {"op": "DoesNotExist"}}))
    return terms


def _term(feature: str, **expressions: dict[str, Any]) -> dict[str, Any]:
    return {"feature": feature, "matchExpressions": expressions}
