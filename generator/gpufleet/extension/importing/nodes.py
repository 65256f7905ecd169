"""The site's GPU nodes, and which of them each of its policies acts on."""

import re

from msgspec import Struct

from gpufleet.catalog.distributions import image_name
from gpufleet.catalog.gpus import Gpu
from gpufleet.catalog.machines import find_machine, machine_of_product
from gpufleet.dumps.gpus import NodeGpus
from gpufleet.dumps.reading import Dumped
from gpufleet.extension.importing.values import Data
from gpufleet.kube.objects import text
from gpufleet.kube.selectors import INSTANCE_TYPE, by_labels, selects

# By `osImage`: the id in /etc/os-release, and the version as driver images' tags have it.
_SYSTEMS = (
    (r"Ubuntu ([0-9]+\.[0-9]+)", "ubuntu"),
    (r"Red Hat Enterprise Linux ([0-9]+)", "rhel"),
    (r"Rocky Linux ([0-9]+)", "rocky"),
    (r"Debian GNU/Linux ([0-9]+)", "debian"),
    (r"Amazon Linux (2023)", "al"),
    (r"Amazon Linux ([0-9]+)", "amzn"),
    (r"Bottlerocket()", "bottlerocket"),
    (r"Talos()", "talos"),
    (r"Container-Optimized OS()", "cos"),
)
_OS_RELEASE = "feature.node.kubernetes.io/system-os_release"

Card = tuple[str, Gpu]


class Machine(Struct):
    name: str
    labels: dict[str, str]
    gpus: NodeGpus
    card: Card
    taints: tuple[str, ...]
    # Every extended resource, healthy or not.
    resources: dict[str, int]
    info: Data = {}
    # False for one that stands in for nodes which the input does not hold.
    is_real: bool = True
    # The keys that find it, where they are not `nodes`, and its pool's `labels`.
    found_by: Data = {}
    extra_labels: dict[str, str] = {}
    # Those of its taints that a rule of the site's sets, which the pool's rule then replaces.
    ruled_taints: tuple[str, ...] = ()
    is_in_maintenance: bool = False
    # The name of the NVIDIADriver that it tries as a canary.
    canary: str = ""


class NodeSelection(Struct, eq=False):
    dumped: Dumped
    # The names of the machines.
    members: frozenset[str]
    # None where it selects no node.
    selector: dict[str, str] | None = None
    # The names of our objects that it stands for.
    ours: list[str] = []


def offered_as(machine: Machine, resource_name: str) -> str | None:
    """The resource of this name on a node, with its prefix."""
    return next((name for name in machine.resources if name.endswith(f"/{resource_name}")), None)


def select_nodes(
    dumped: Dumped, machines: list[Machine], selector: dict[str, str], resource_name: str = ""
) -> NodeSelection:
    selected = [m for m in machines if selects(by_labels(selector), m.labels)]
    offering = [m for m in selected or machines if resource_name and offered_as(m, resource_name)]
    # A node that has another value of a selected label is not meant, whatever it offers.
    members = [m for m in offering if all(m.labels.get(k, v) == v for k, v in selector.items())]
    if selected and (selector or not offering):
        # A wide selector also takes in nodes without such a port. A node like those that have the
        # resource has only lost it.
        cards = {machine.card[0] for machine in offering or selected}
        members = [machine for machine in selected if machine.card[0] in cards]
    return NodeSelection(dumped, frozenset(m.name for m in members), selector if selected else None)


def node_os(labels: dict[str, str], info: Data) -> str:
    for pattern, system in _SYSTEMS:
        if match := re.match(pattern, text(info, "osImage")):
            return system + match[1]
    system, version = (labels.get(f"{_OS_RELEASE}.{key}", "") for key in ("ID", "VERSION_ID"))
    tag = (system + version.lstrip("v")) or text(info, "osImage").partition(" ")[0].lower()
    return (image_name(tag) or tag) if re.fullmatch(r"[a-z][-a-z]*[0-9.]*", tag) else ""


def machine_id(machine: Machine) -> str | None:
    """The catalogue's machine that a node's labels tell, if that has the node's card."""
    found = find_machine(machine.labels.get(INSTANCE_TYPE, ""))
    if found and found[1].gpu == machine.card[0]:
        return found[0]
    return machine_of_product(machine.labels.get("nvidia.com/gpu.machine", ""), machine.card[0])
