"""Node Feature Discovery, and the rules that give each pool's nodes their labels and taints."""

from collections.abc import Iterator
from typing import Any

from gpufleet.kube.objects import Object, make, present, tolerate_all
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.pools import DRIVER_LABEL, MAINTENANCE, POOL_LABEL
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
        spec: dict[str, Any] = {
            "workerConfig": {"configData": dump(worker_config())}
        } | _taint_settings(cluster)
        api = "nfd.openshift.io/v1"
        objects.append(make(api, "NodeFeatureDiscovery", "nfd-instance", namespace, spec=spec))
    if rules := [*_pool_rules(cluster), *_node_rules(cluster)]:
        # Up to 4.18 OpenShift knows only its own, namespaced kind.
        # Later it copies that to upstream's.
        api = "nfd.openshift.io/v1alpha1" if cluster.is_openshift else "nfd.k8s-sigs.io/v1alpha1"
        home = namespace if cluster.is_openshift else None
        objects.append(make(api, "NodeFeatureRule", "gpufleet-pools", home, spec={"rules": rules}))
    return objects


def tainted_pools(cluster: Cluster) -> list[Pool]:
    """Those whose `taints` NFD sets. An autoscaler sets its pools' itself."""
    return [p for p in cluster.pools.values() if p.spec.taints and p.found_by != "selector"]


def needs_taints(cluster: Cluster) -> bool:
    return bool(tainted_pools(cluster)) or any(p.maintenance for p in cluster.pools.values())


def enables_taints(cluster: Cluster) -> bool:
    """Without this switch, NFD ignores a rule's taints in silence."""
    return cluster.stack.defaults.nfd_taints or needs_taints(cluster)


def _taint_settings(cluster: Cluster) -> dict[str, Any]:
    settings: dict[str, Any] = {"enableTaints": True} if enables_taints(cluster) else {}
    # The worker tolerates no NoExecute unaided, and its eviction would take the taint away again
    # (openshift/cluster-nfd-operator internal/daemonset/worker.go).
    if any(t.effect == "NoExecute" for pool in tainted_pools(cluster) for t in pool.own_taints):
        settings["operand"] = {"workerTolerations": tolerate_all()}
    return settings


def _node_rules(cluster: Cluster) -> Iterator[dict[str, Any]]:
    """They come after the pools' rules, since a later label wins. No pool's name has a dot."""
    pools = sorted(cluster.pools.values(), key=lambda pool: pool.name)
    for pool in pools:
        if canary := pool.canary:
            labels = {DRIVER_LABEL: canary.name}
            yield {
                "name": f"{pool.name}.canary",
                "labels": labels,
                "matchFeatures": _named(canary.nodes),
            }
    if nodes := [node for pool in pools for node in pool.maintenance]:
        yield {
            "name": "gpufleet.maintenance",
            "taints": [MAINTENANCE.fields()],
            "matchFeatures": _named(nodes),
        }


def _named(nodes: list[str]) -> list[dict[str, Any]]:
    return [_term("system.name", nodename={"op": "In", "value": list(nodes)})]


def _pool_rules(cluster: Cluster) -> list[dict[str, Any]]:
    pools = [pool for pool in cluster.pools.values() if pool.found_by != "selector"]
    # Pools that are found by their card take what the others leave, so they come last.
    pools.sort(key=lambda pool: (pool.found_by == "card", pool.name))
    return [
        present(
            {
                "name": pool.name,
                "labels": dict(pool.labels),
                "taints": [taint.fields() for taint in pool.own_taints],
                "matchFeatures": _terms(pool, index),
            }
        )
        for index, pool in enumerate(pools)
    ]


def _terms(pool: Pool, earlier_rules: int) -> list[dict[str, Any]]:
    if pool.found_by == "name":
        return _named(pool.nodes)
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
