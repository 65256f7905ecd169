"""Which of a cluster's nodes a pod's selectors, affinity and tolerations allow."""

from functools import cached_property
from itertools import product
from typing import Any

from gpufleet.catalog.gpus import find_gpu
from gpufleet.kube import selectors
from gpufleet.kube.objects import containers, dig, dig_map, dig_maps
from gpufleet.kube.quantities import pod_requests
from gpufleet.kube.selectors import HOSTNAME, REQUIRED, Requirement, Selector, of_pods
from gpufleet.kube.taints import Taint
from gpufleet.model.cluster import WHOLE, Cluster, Pool
from gpufleet.model.pools import GPU_RESOURCE, MIG_STATE_LABEL, POOL_LABEL

PRODUCT_LABEL = "nvidia.com/gpu.product"


def _node_labels(pool: Pool) -> dict[str, str]:
    """The labels that we know a pool's nodes to have, once they are set up."""
    state = {MIG_STATE_LABEL: "success"} if pool.gpu.mig_capable or pool.has_mig else {}
    return pool.spec.selector | pool.labels | state


def product_suffix(pool: Pool) -> str:
    """What MIG and sharing add to the product label (k8s-device-plugin internal/lm/resource.go)."""
    offer = next((offer for offer in pool.offers if offer.resource.startswith(GPU_RESOURCE)), None)
    if offer is None:
        return ""
    mig = "" if offer.key == WHOLE else f"-MIG-{offer.key.replace('+', '.')}"
    return mig + ("-SHARED" if offer.sharing and offer.resource == GPU_RESOURCE else "")


class NodeMatcher:
    """A label that the spec says nothing about is taken to match."""

    def __init__(self, cluster: Cluster) -> None:
        self._pools = list(cluster.pools.values())
        self._is_in_a_cloud = cluster.distribution.cloud is not None
        self._labels = {pool.name: _node_labels(pool) for pool in self._pools}
        # A node has one of these only if its pool gives it.
        self._ours = {POOL_LABEL, MIG_STATE_LABEL, *(k for p in self._pools for k in p.labels)}
        self._by_label: dict[tuple[str, str], list[Pool]] = {}
        self._selectors: dict[tuple[str, ...], set[tuple[str, ...]]] = {}
        for pool in self._pools:
            for label in self._labels[pool.name].items():
                self._by_label.setdefault(label, []).append(pool)
            if pool.spec.selector:
                keys, values = zip(*sorted(pool.spec.selector.items()), strict=True)
                self._selectors.setdefault(keys, set()).add(values)

    def pools_for(self, template: dict[str, Any]) -> list[Pool]:
        terms = [(term, self._selector_keys(term)) for term in _terms(template)]
        tolerations, pinned = dig_maps(template, "spec", "tolerations"), self.pinned(template)
        if self._is_in_a_cloud:
            # Their API servers run the admission plugin ExtendedResourceToleration.
            asked = (key for key in pod_requests(template) if "/" in key)
            tolerations = [
                *tolerations,
                *(Taint(key, "", "NoSchedule").toleration() for key in asked),
            ]
        # Most pods name a label of their pool, which spares a look at every other.
        having = (
            self._by_label.get((key, selectors.label_text(value)), [])
            for key, value in dig_map(template, "spec", "nodeSelector").items()
            if key in self._ours or all(key in keys for _, keys in terms)
        )
        return [
            pool
            for pool in min(having, key=len, default=self._pools)
            if any(all(self._passes(pool, test, keys) for test in term) for term, keys in terms)
            and not untolerated(tolerations, pool)
            and not (pinned is not None and pool.nodes and pinned.isdisjoint(pool.nodes))
        ]

    def pinned(self, template: dict[str, Any]) -> frozenset[str] | None:
        """The nodes that a pod is confined to. A hostname label may lack its node's domain."""
        names: frozenset[str] = frozenset()
        for term in _terms(template):
            lists = [set(t.values) for t in term if t.key == HOSTNAME and t.operator == "In"]
            if not lists:
                return None
            names |= set.intersection(*lists)
        return names.union(*(self._by_hostname.get(name, ()) for name in names))

    @cached_property
    def _by_hostname(self) -> dict[str, list[str]]:
        nodes: dict[str, list[str]] = {}
        for node in (node for pool in self._pools for node in pool.nodes):
            nodes.setdefault(node.partition(".")[0], []).append(node)
        return nodes

    def _selector_keys(self, term: list[Requirement]) -> set[str]:
        """The keys by which a term asks for whole selectors, which no other pool's nodes match."""
        asked = {test.key: test.values for test in term if test.operator == "In"}
        return {
            key
            for keys, known in self._selectors.items()
            if all(key in asked for key in keys)
            and all(values in known for values in product(*(set(asked[key]) for key in keys)))
            for key in keys
        }

    def _passes(self, pool: Pool, test: Requirement, selector_keys: set[str]) -> bool:
        key, labels = test.key, self._labels[pool.name]
        if key in labels or key in self._ours or key in selector_keys:
            return test.holds(labels) is not False
        if key == PRODUCT_LABEL and test.operator == "In":
            return any(_may_be_product(pool, value) for value in test.values)
        return True


def _may_be_product(pool: Pool, value: str) -> bool:
    """A name that the catalogue lacks may be another spelling of the pool's card."""
    name = value.removesuffix("-SHARED").partition("-MIG-")[0]
    card = find_gpu(name)
    is_other_card = card and set(card[1].pci_device_ids).isdisjoint(pool.gpu.pci_device_ids)
    return not is_other_card and value == name + product_suffix(pool)


def _terms(template: dict[str, Any]) -> Selector:
    spec = dig_map(template, "spec")
    named = [Requirement(HOSTNAME, "In", (str(spec["nodeName"]),))] if "nodeName" in spec else []
    return [named + term for term in of_pods(spec, dig(spec, "affinity", "nodeAffinity"))]


def untolerated(tolerations: list[dict[str, Any]], pool: Pool) -> list[str]:
    """The pool's taints that keep such a pod away."""
    repelling = (taint for taint in pool.taints if taint.repels)
    return [str(t) for t in repelling if not any(map(t.is_tolerated_by, tolerations))]


def _repels_itself(template: dict[str, Any], term: dict[str, Any]) -> bool:
    selector, labels = term.get("labelSelector"), dig_map(template, "metadata", "labels")
    is_per_node = term.get("topologyKey") == HOSTNAME and isinstance(selector, dict)
    return is_per_node and selectors.selects(selectors.by_label_selector(selector), labels)


def is_one_per_node(template: dict[str, Any]) -> bool:
    """Through anti-affinity to its own kind, or a port of the host."""
    terms = dig_maps(template, "spec", "affinity", "podAntiAffinity", REQUIRED)
    ports = [port for container in containers(template) for port in dig_maps(container, "ports")]
    on_host = dig(template, "spec", "hostNetwork") is True
    has_host_port = any(on_host or port.get("hostPort") for port in ports)
    return has_host_port or any(_repels_itself(template, term) for term in terms)


def unmodelled_constraint(template: dict[str, Any]) -> str | None:
    """A hard constraint of the pod whose effect depends on more than the spec tells."""
    spec = dig_map(template, "spec")
    repelled = dig_maps(spec, "affinity", "podAntiAffinity", REQUIRED)
    spread = dig_maps(spec, "topologySpreadConstraints")
    tests = [test for term in _terms(template) for test in term]
    found = {
        "pod affinity": dig_maps(spec, "affinity", "podAffinity", REQUIRED),
        "pod anti-affinity": not all(_repels_itself(template, term) for term in repelled),
        "a topology spread": any(c.get("whenUnsatisfiable") == "DoNotSchedule" for c in spread),
        "a scheduling gate": spec.get("schedulingGates"),
        "a resource claim": spec.get("resourceClaims"),
        "a node's name": any(t.key == HOSTNAME and t.operator != "In" for t in tests),
    }
    return next((name for name, is_there in found.items() if is_there), None)
