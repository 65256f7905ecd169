"""What a Node object says of itself. Any part of a dump may be missing or of the wrong type."""

from collections.abc import Iterable
from typing import BinaryIO

from gpufleet.dumps.gpus import node_gpus, node_resources
from gpufleet.dumps.mistakes import DUMP_COMMAND, stop
from gpufleet.dumps.reading import parse_objects
from gpufleet.findings import Place, listing
from gpufleet.kube.objects import Object, dig, dig_map, dig_maps
from gpufleet.kube.sorting import natural_key
from gpufleet.model.pools import MOFED_WAIT_LABEL
from gpufleet.spec import limits
from gpufleet.spec.reader import decode


class LiveNode:
    def __init__(self, obj: Object) -> None:
        self.obj = obj
        self.name: str = obj["metadata"]["name"]
        self.labels: dict[str, str] = dig_map(obj, "metadata", "labels")
        self.annotations: dict[str, str] = dig_map(obj, "metadata", "annotations")
        ready = [c for c in dig_maps(obj, "status", "conditions") if c.get("type") == "Ready"]
        # The Ready condition, if it is there and is not true.
        self.unready = next((c for c in ready if str(c.get("status")) != "True"), None)
        self.cordoned = dig(obj, "spec", "unschedulable") is True
        self.taints = dig_maps(obj, "spec", "taints")
        # Extended resources. An unhealthy device is in `capacity` alone.
        self.allocatable = node_resources(obj)
        self.capacity = self.allocatable | node_resources(obj, "capacity")
        self.gpus = node_gpus(obj)

    @property
    def waits_for_nic_driver(self) -> bool:
        # Mellanox/network-operator controllers/nicclusterpolicy_controller.go
        return self.labels.get(MOFED_WAIT_LABEL) == "true"


def live_nodes(objects: Iterable[Object]) -> list[LiveNode]:
    """In the order of their names, `n2` before `n10`. Of two with one name, the later counts."""
    by_name = {obj["metadata"]["name"]: obj for obj in objects}
    return [LiveNode(by_name[name]) for name in sorted(by_name, key=natural_key)]


def read_nodes(stream: BinaryIO, name: str) -> list[Object]:
    """The Nodes in a dump. Other objects may stand beside them, but not in their place."""
    data = stream.read(limits.INPUT_BYTES + 1)
    found = parse_objects(data, name)
    nodes = [obj for obj, _ in found if (obj["apiVersion"], obj["kind"]) == ("v1", "Node")]
    fix = f"Dump the nodes, as in {DUMP_COMMAND}."
    if found and not nodes:
        kinds = listing(dict.fromkeys(obj["kind"] for obj, _ in found), 3)
        raise stop(found[0].place, f"this holds no Node, only {kinds}", fix)
    # Unlike an empty list, this is what a failed kubectl leaves.
    if not found and not decode(data, name).strip():
        raise stop(Place(name), "the dump is empty", fix)
    return nodes
