"""What the site's nodes tell: its platform and version, and each machine with GPUs."""

import math
import re

import msgspec

from gpufleet.catalog.gpus import Gpu, find_gpu, with_memory
from gpufleet.catalog.stacks import OPENSHIFT_LAG
from gpufleet.dumps.gpus import NodeGpus, cloud_card, node_gpus, present_resources
from gpufleet.dumps.mistakes import stop
from gpufleet.dumps.reading import Dumped
from gpufleet.extension.importing.draft import Draft
from gpufleet.extension.importing.nodes import Card, Machine, node_os
from gpufleet.extension.importing.site import Site, labels_of, name_of, namespace_of
from gpufleet.extension.importing.values import commonest, new_name, number
from gpufleet.findings import count, listing
from gpufleet.kube.objects import dig_map, dig_maps, put, text
from gpufleet.kube.sorting import natural_key
from gpufleet.kube.taints import Taint
from gpufleet.model.pools import DRIVER_LABEL, MAINTENANCE
from gpufleet.spec.fields import DISTRIBUTION_MARKS

# Set by Kubernetes and autoscalers for a while, and not by the site.
_PASSING_TAINT = re.compile(
    r"node\.(?:cloudprovider\.)?kubernetes\.io/|karpenter\.sh/|.*ClusterAutoscaler$|UpdateInProgress$"
)
_QUERY = "`nvidia-smi --query-gpu=name,pci.device_id,memory.total,compute_cap --format=csv`"
_TOO_LONG = "MIG strategy single can make nvidia.com/gpu.product too long for a label"
_NAME_IT = "Import again with --gpu and the card, which `nvidia-smi -L` prints."
_DUMP_LATER = (
    "Dump the nodes once the driver and GPU Feature Discovery run. If they advertise "
    "nvidia.com/gpu already, name the card with --gpu; `nvidia-smi -L` prints it."
)
_ASSUMED = {"openshift": "4.20", "kubernetes": "1.34"}
_LABEL_MARKS = {
    "microk8s.io/cluster": "microk8s",
    "kubernetes.azure.com/cluster": "aks",
    "kubernetes.azure.com/agentpool": "aks",
    "eks.amazonaws.com/nodegroup": "eks",
}
_OPENSHIFT_LABEL = "node.openshift.io/os_id"


def find_machines(site: Site, draft: Draft) -> list[Machine]:
    fallback = draft.fallback_card
    machines, plain, unnamed, without_product, automatic = [], [], [], [], []
    cards: dict[str, Card] = {}
    for dumped in sorted(site.of("Node"), key=lambda dumped: natural_key(name_of(dumped))):
        site.use(dumped)
        gpus = node_gpus(dumped.obj)
        if gpus is None:
            plain.append(name_of(dumped))
            continue
        if labels_of(dumped).get("eks.amazonaws.com/compute-type") == "auto":
            automatic.append(dumped)
            continue
        if gpus.product and gpus.product not in cards:
            cards[gpus.product] = _card(site, draft, dumped, gpus)
        card = cards[gpus.product] if gpus.product else cloud_card(labels_of(dumped)) or fallback
        if card and gpus.product:
            card = with_memory(card, number(labels_of(dumped), "nvidia.com/gpu.memory"))
        if card is None and gpus.is_labelled:
            without_product.append(dumped)
            continue
        if card is None or not (gpus.devices or gpus.count or gpus.invalid_mig):
            unnamed.append(dumped)
            continue
        resources = present_resources(dumped.obj)
        info = dig_map(dumped.obj, "status", "nodeInfo")
        name, labels = name_of(dumped), labels_of(dumped)
        machines.append(
            _machine(Machine(name, labels, gpus, card, _taints(dumped), resources, info))
        )
    if automatic and not machines:
        message = (
            f"node {name_of(automatic[0])} is in EKS Auto Mode, which gpufleet does not support"
        )
        raise stop(
            automatic[0].place, message, "Use managed node groups or Karpenter for GPU nodes."
        )
    if automatic:
        names = listing(map(name_of, automatic), 3)
        site.notes.leave(f"The nodes of EKS Auto Mode, which gpufleet does not support: {names}.")
    if without_product and not machines:
        message = f"node {name_of(without_product[0])} does not name its card: {_TOO_LONG}"
        raise stop(without_product[0].place, message, _NAME_IT)
    if without_product:
        site.notes.ask(
            "These nodes do not name their card, and are in no pool: "
            f"{listing(map(name_of, without_product))}. {_TOO_LONG}. {_NAME_IT}"
        )
    if unnamed and not machines:
        name = name_of(unnamed[0])
        message = f"node {name} has NVIDIA devices, but does not say which or how many"
        raise stop(unnamed[0].place, message, _DUMP_LATER)
    if unnamed:
        site.notes.ask(
            f"Add these nodes to a pool: {listing(map(name_of, unnamed))}. They have NVIDIA "
            "devices, but do not say which or how many, as when the driver is down."
        )
    if plain:
        site.notes.leave(f"{count(len(plain), 'node')} without GPUs: {listing(plain, 3)}.")
    return machines


def _machine(found: Machine) -> Machine:
    """A repair or a canary does not set a node apart from its pool."""
    found.is_in_maintenance = str(MAINTENANCE) in found.taints
    found.taints = tuple(taint for taint in found.taints if taint != str(MAINTENANCE))
    if found.labels.get(DRIVER_LABEL, "").startswith("canary-"):
        found.canary = found.labels[DRIVER_LABEL]
        found.labels = {key: value for key, value in found.labels.items() if key != DRIVER_LABEL}
    return found


def _taints(node: Dumped) -> tuple[str, ...]:
    taints = map(Taint.read, dig_maps(node.obj, "spec", "taints"))
    return tuple(sorted({str(taint) for taint in taints if not _PASSING_TAINT.match(taint.key)}))


def _card(site: Site, draft: Draft, node: Dumped, gpus: NodeGpus) -> Card:
    product = gpus.product or ""
    labels = labels_of(node)
    # Drivers before 465 leave the maker out of the name.
    if card := find_gpu(product) or find_gpu(f"NVIDIA-{product}"):
        return card
    memory = math.ceil(number(labels, "nvidia.com/gpu.memory") / 1024)
    major, minor = (text(labels, f"nvidia.com/gpu.compute.{part}") for part in ("major", "minor"))
    model = {
        "name": product,
        "pci_device_ids": ["0000"],
        "memory_gb": memory,
        "compute_capability": f"{major}.{minor}",
    }
    try:
        gpu = msgspec.convert(model, Gpu) if gpus.strategy == "none" else None
    except msgspec.ValidationError:
        gpu = None
    if gpu is None and (fallback := draft.fallback_card):
        site.notes.guess(f"{product} is not in the catalogue, and is taken for {fallback[0]}.")
        return fallback
    if gpu is None:
        message = f'node {name_of(node)} has a card that the catalogue lacks: "{product}"'
        fix = (
            "Name a like card with --gpu (`gpufleet explain gpus` lists them), then describe the "
            f"real one under `gpuModels` in the spec. {_QUERY} prints its facts."
        )
        raise stop(node.place, message, fix)
    gpu_id = new_name(re.sub(r"(?i)^(nvidia|tesla)-", "", product), draft.spec.get("gpuModels", ()))
    put(draft.spec, ("gpuModels", gpu_id), model)
    draft.comments["gpuModels", gpu_id, "pci_device_ids"] = "a placeholder"
    site.notes.guess(
        f"{product} is not in the catalogue, so `gpuModels` describes it from node labels. "
        f"They lack its PCI id, which {_QUERY} prints."
    )
    return gpu_id, gpu


def describe_platform(site: Site, draft: Draft, *, is_openshift_suggested: bool) -> None:
    nodes = site.of("Node")
    kubelets = [text(node.obj, "status", "nodeInfo", "kubeletVersion") for node in nodes]
    # Midway through an upgrade, manifests must suit the oldest node.
    minors = [int(m[1]) for k in kubelets if (m := re.match(r"v?1\.([0-9]{1,2})\b", k))]
    minor = min(minors, default=0)
    if minor:
        is_openshift = any(map(_runs_openshift, nodes))
    else:
        is_openshift = is_openshift_suggested or _is_written_for_openshift(site)
    platform = "openshift" if is_openshift else "kubernetes"
    if minor > OPENSHIFT_LAG:
        version = f"4.{minor - OPENSHIFT_LAG}" if is_openshift else f"1.{minor}"
    else:
        version = _ASSUMED[platform]
        draft.comments["version",] = "a guess"
        site.notes.guess(f"The platform and version, {platform} {version}: no node tells them.")
    draft.spec |= {"platform": platform, "version": version}
    marks = [name for k in kubelets for mark, name in DISTRIBUTION_MARKS.items() if mark in k]
    marks += [
        name for node in nodes for key, name in _LABEL_MARKS.items() if key in labels_of(node)
    ]
    systems = (node_os(labels_of(n), dig_map(n.obj, "status", "nodeInfo")) for n in nodes)
    marks += [system for system in systems if system == "talos"]
    if not is_openshift and (distribution := commonest(marks)):
        draft.spec["distribution"] = distribution


def _runs_openshift(node: Dumped) -> bool:
    system = text(node.obj, "status", "nodeInfo", "osImage")
    return _OPENSHIFT_LABEL in labels_of(node) or "Linux CoreOS" in system


def _is_written_for_openshift(site: Site) -> bool:
    return bool(site.of("Subscription")) or any(
        namespace_of(dumped).startswith("openshift-") or _OPENSHIFT_LABEL in labels_of(dumped)
        for dumped in site.of("Node", "ConfigMap")
    )
