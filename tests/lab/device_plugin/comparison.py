"""A rendered cluster: what gpufleet says of each pool's nodes, beside what the programs say."""

import json
import math
import re
from functools import cached_property
from itertools import islice

from gpufleet.extension.node_matching import PRODUCT_LABEL, product_suffix
from gpufleet.model.cluster import EFA_RESOURCE
from tests.lab.device_plugin.machine import Machine
from tests.lab.device_plugin.rendered import set_up
from tests.support.nodes import gfd_labels, node_list, predicted_nodes

# NFD drops a label with a longer value (node-feature-discovery pkg/apis/nfd/validate/validate.go).
LONGEST = 63
# The GPU Operator sets this one.
_PRESENT = "nvidia.com/gpu.present"
# What GFD says of the driver, the host and an instance's engines, and other tests do not assume.
_UNREAD = re.compile(
    r"/(cuda\.(?!driver-version\.full)|gfd\.|vgpu\.|gpu\.machine|gpu\.mode)"
    r"|\.(engines|slices|multiprocessors)"
)


class Site:
    """The programs run on first use, so a control can spoil `objects` before that."""

    def __init__(self, rig, repo, name="c", names=None):
        self.rig, self.repo, self.name = rig, repo, name
        self.objects = repo.objects(name)
        compiled = repo.compiled(name)
        self.pools = compiled.outcome.cluster.pools
        nodes = iter(predicted_nodes(compiled, names))
        self.nodes = {
            name: list(islice(nodes, len((names or {}).get(name, ())) or pool.node_count))
            for name, pool in self.pools.items()
        }

    def setup(self, name):
        pool = self.pools[name]
        new = Machine(pool.gpu, pool.driver.version, [[]] * pool.spec.gpus_per_node)
        return set_up(self.objects, self.nodes[name][0]["metadata"]["labels"], new)

    @cached_property
    def resources(self):
        return {name: self.rig.resources(self.setup(name)) for name in self.pools}

    @cached_property
    def labels(self):
        return {name: self.rig.labels(self.setup(name)) for name in self.pools}

    def capacity(self):
        """By pool, the GPU resources that `gpufleet capacity` gives each node."""
        report = json.loads(self.repo.run("capacity", self.name, "--format", "json").stdout)
        predicted = {}
        for name, pool in report["clusters"][self.name]["pools"].items():
            nics = {EFA_RESOURCE, *(port.network.resource for port in self.pools[name].ports)}
            predicted[name] = {key: n for key, n in pool["perNode"].items() if key not in nics}
        return predicted

    def wrong_amounts(self):
        return _differences(self.capacity(), {p: amounts(r) for p, r in self.resources.items()})

    def wrong_limits(self):
        """Compares the resources of which a container can have only one."""
        predicted = {
            name: {
                o.resource
                for o in pool.offers
                if o.sharing and not pool.spec.sharing.allow_multiple
            }
            for name, pool in self.pools.items()
        }
        found = {
            name: {key for key, resource in resources.items() if resource.one_at_most}
            for name, resources in self.resources.items()
        }
        return _differences(predicted, found)

    def wrong_labels(self):
        predicted = {name: _comparable(gfd_labels(pool)) for name, pool in self.pools.items()}
        return _differences(predicted, {p: _comparable(own) for p, own in self.labels.items()})

    def wrong_products(self):
        """Compares the product label that `check` and `capacity` hold selectors against."""
        predicted = {name: p.gpu.product + product_suffix(p) for name, p in self.pools.items()}
        return _differences(predicted, {p: own[PRODUCT_LABEL] for p, own in self.labels.items()})

    def drift(self):
        arguments = ["--nodes", self._dump(), "--format", "json"]
        return json.loads(self.repo.run("drift", self.name, *arguments, status=None).stdout)[
            "drift"
        ]

    def unnamed(self):
        """The pools whose product label NFD drops."""
        return {name for name, own in self.labels.items() if len(own[PRODUCT_LABEL]) > LONGEST}

    def mig_config(self):
        """A file with the MIG manager's ConfigMap."""
        maps = [obj for obj in self.objects if obj["kind"] == "ConfigMap"]
        (found,) = [obj for obj in maps if "mig-configs" in str(obj["data"])]
        self.repo.write("mig.json", json.dumps(found))
        return self.repo.root / "mig.json"

    def wrong_imports(self, empty_repo, *more):
        """Compares each pool with the one that `import` makes of its nodes, given `more`."""
        empty_repo.run("import", self._dump(), *more, "-o", empty_repo.root / "clusters" / "c.yaml")
        imported = empty_repo.compiled().outcome.cluster.pools.values()
        by_node = {node: _use(pool) for pool in imported for node in pool.nodes}
        found = {name: by_node.get(own[0]["metadata"]["name"]) for name, own in self.nodes.items()}
        return _differences({name: _use(pool) for name, pool in self.pools.items()}, found)

    def _dump(self):
        """The nodes, with the programs' labels and resources in place of the predicted ones."""
        live = [self._live(name, node) for name, nodes in self.nodes.items() for node in nodes]
        self.repo.write("nodes.json", json.dumps(node_list(live)))
        return self.repo.root / "nodes.json"

    def _live(self, name, node):
        pool = self.pools[name]
        replaced = gfd_labels(pool).keys() - {_PRESENT} | {o.resource for o in pool.offers}

        def kept(values):
            return {key: value for key, value in values.items() if key not in replaced}

        labels = {key: value for key, value in self.labels[name].items() if len(value) <= LONGEST}
        offered = {key: str(n) for key, n in amounts(self.resources[name]).items()}
        resources = kept(node["status"]["capacity"]) | offered
        return node | {
            "metadata": node["metadata"] | {"labels": kept(node["metadata"]["labels"]) | labels},
            "status": node["status"] | {"capacity": resources, "allocatable": resources},
        }


def amounts(resources):
    return {key: resource.healthy for key, resource in resources.items()}


def _use(pool):
    return pool.gpu_id, pool.offers


def _differences(predicted, found):
    assert predicted and predicted.keys() == found.keys()
    return {
        pool: {"predicted": predicted[pool], "found": found[pool]}
        for pool in predicted
        if predicted[pool] != found[pool]
    }


def _comparable(labels):
    """Memory is in whole GiB, since gpufleet knows only the nominal size of a MIG instance."""
    return {
        key: math.floor(int(value) / 1024 + 0.5) if key.endswith(".memory") else value
        for key, value in labels.items()
        if key != _PRESENT and not _UNREAD.search(key)
    }
