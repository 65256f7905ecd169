"""What a Node object says of itself. Any part of a dump may be missing or of the wrong type."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import BinaryIO

from gpufleet.dumps.gpus import NodeGpus, node_gpus, node_resources
from gpufleet.dumps.mistakes import DUMP_COMMAND, stop
from gpufleet.dumps.reading import parse_objects
from gpufleet.findings import Place, listing
from gpufleet.kube.objects import Object, dig, dig_map, dig_maps
from gpufleet.kube.sorting import natural_key
from gpufleet.model.pools import MOFED_WAIT_LABEL
from gpufleet.spec import limits
from gpufleet.spec.reader import decode


@dataclass(frozen=True)
class LiveNode:
    obj: Object
    name: str
    labels: dict[str, str]
    annotations: dict[str, str]
    # The Ready condition, if it is there and is not true.
    unready: Object | None
    cordoned: bool
    taints: list[Object]
    # Extended resources. An unhealthy device is in `capacity` alone.
    allocatable: dict[str, int]
    capacity: dict[str, int]
    gpus: NodeGpus | None

    @property
    def waits_for_nic_driver(self) -> bool:
        # Mellanox/network-operator controllers/nicclusterpolicy_controller.go
        return self.labels.get(MOFED_WAIT_LABEL) == "true"


def live_nodes(objects: Iterable[Object]) -> list[LiveNode]:
    """In the order of their names, `n2` before `n10`. Of two with one name, the later counts."""
    by_name = {obj["metadata"]["name"]: obj for obj in objects}
    return [_live_node(by_name[name]) for name in sorted(by_name, key=natural_key)]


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


def _live_node(obj: Object) -> LiveNode:
    ready = [c for c in dig_maps(obj, "status", "conditions") if c.get("type") == "Ready"]
    allocatable = node_resources(obj)
    return LiveNode(
        obj=obj,
        name=obj["metadata"]["name"],
        labels=dig_map(obj, "metadata", "labels"),
        annotations=dig_map(obj, "metadata", "annotations"),
        unready=next((c for c in ready if str(c.get("status")) != "True"), None),
        cordoned=dig(obj, "spec", "unschedulable") is True,
        taints=list(dig_maps(obj, "spec", "taints")),
        allocatable=allocatable,
        capacity=allocatable | node_resources(obj, "capacity"),
        gpus=node_gpus(obj),
    )
