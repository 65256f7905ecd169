"""A Node's GPUs, read back from what GPU Feature Discovery and the device plugin put on it.

NVIDIA/k8s-device-plugin internal/lm (labels) and internal/rm (resources).
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from gpufleet.catalog.gpus import Gpu, MigProfile, find_gpu, profile_memory_gb, similar_gpus
from gpufleet.kube.objects import dig_map
from gpufleet.kube.quantities import amount
from gpufleet.model.cluster import WHOLE, Pool
from gpufleet.model.membership import Probe
from gpufleet.model.pools import GPU_RESOURCE, POOL_LABEL, is_gpu_resource

_MIG = "nvidia.com/mig-"
_PRODUCT = re.compile(r"(.*?)(?:-MIG-(INVALID|[0-9][^A-Z]*?))?(-SHARED)?", re.DOTALL)
# NFD drops a label with a longer value, which a long card name with -MIG-... can be.
_LONGEST_LABEL = 63
# Signs of a card on a node whose driver has not come up, so that it has no other label yet.
_PRESENT = (
    "nvidia.com/gpu.present",
    *(f"feature.node.kubernetes.io/pci-{kind}10de.present" for kind in ("", "0300_", "0302_")),
)
# How clouds name the card on nodes that GPU Feature Discovery has not labelled.
_CARD_LABELS = (
    "cloud.google.com/gke-accelerator",
    "k8s.amazonaws.com/accelerator",
    "karpenter.k8s.aws/instance-gpu-name",
)
# GKE's own device plugin shares GPUs too ("GPU sharing strategies in GKE", in its manual).
_GKE_SHARES = "cloud.google.com/gke-max-shared-clients-per-gpu"
_GKE_SHARING = "cloud.google.com/gke-gpu-sharing-strategy"


class NodeGpus(Struct, frozen=True):
    # The card's product label without -MIG-... and -SHARED; None where the node lacks that label.
    product: str | None
    # Physical GPUs. None where the node does not tell, as under the `single` strategy.
    count: int | None
    # Whole GPUs under `gpu`, and MIG instances under their profile, before sharing.
    devices: dict[str, int]
    # `none` wherever no GPU is cut up, whatever the plugin's setting.
    strategy: Literal["none", "single", "mixed"]
    # The plugin found GPUs that break the rules of `single`, and offers none.
    invalid_mig: bool
    sharing: Literal["time-slicing", "mps"] | None
    # The shares of each device, for those keys of `devices` that are shared.
    replicas: dict[str, int]
    renamed: bool
    # The GPU resources that pods can get now.
    resources: dict[str, int]

    @property
    def instances(self) -> dict[str, int]:
        return {key: n for key, n in self.devices.items() if key != WHOLE}

    @property
    def is_labelled(self) -> bool:
        return bool(self.product) or self.strategy == "single"

    @property
    def unnamed_size(self) -> str | None:
        """Under `single` without a product label: `1g.24gb`, be it that or `1g.24gb+gfx`."""
        is_unnamed = self.strategy == "single" and not self.product
        return next(iter(self.instances), None) if is_unnamed else None

    def possible_profiles(self, card: Gpu) -> list[MigProfile]:
        """The card's profiles that `unnamed_size` can stand for."""
        if not (self.unnamed_size and card.layout):
            return []
        slices, _, memory = self.unnamed_size.removesuffix("gb").rpartition(".")
        sized = [
            profile
            for profile in card.layout.profiles
            # An instance has a little less memory than its name says.
            if slices == f"{profile.compute_slices}g"
            and abs(int(memory) / profile_memory_gb(profile.name) - 1) < 0.1
        ]
        mark = "-SHARED" if self.sharing and not self.renamed else ""
        dropped = [p for p in sized if len(f"{card.product}-MIG-{p.name}{mark}") > _LONGEST_LABEL]
        return dropped or sized

    def with_profile(self, name: str) -> NodeGpus:
        """For a node under `single`, whose devices are all of one kind."""
        replicas = {name: max(self.replicas.values())} if self.replicas else {}
        return replace(self, devices={name: sum(self.devices.values())}, replicas=replicas)


def node_resources(node: Mapping[str, Any], section: str = "allocatable") -> dict[str, int]:
    """A Node's extended resources. The kubelet keeps a withdrawn one at 0; those are left out."""
    amounts = dig_map(node, "status", section)
    return {name: n for name, value in amounts.items() if "/" in name and (n := _number(value))}


def present_resources(node: Mapping[str, Any]) -> dict[str, int]:
    """Every extended resource that a Node has, healthy or not.

    An unhealthy device leaves `allocatable` and stays in `capacity`. For some minutes, so does a
    resource of an earlier layout (kubernetes pkg/kubelet/cm/devicemanager/manager.go).
    """
    labels, offered = dig_map(node, "metadata", "labels"), node_resources(node)

    def is_gone(name: str) -> bool:
        if name in offered or not is_gpu_resource(name):
            return False
        stem = name.removesuffix(".shared")
        if stem in offered or f"{stem}.shared" in offered:
            return True
        if stem == GPU_RESOURCE:
            return labels.get(f"{stem}.replicas") == "0"
        return f"{GPU_RESOURCE}.count" in labels and f"{stem}.count" not in labels

    return {k: n for k, n in (offered | node_resources(node, "capacity")).items() if not is_gone(k)}


def node_gpus(node: Mapping[str, Any]) -> NodeGpus | None:
    """None for a node with no sign of an NVIDIA GPU."""
    labels: Mapping[str, str] = node["metadata"].get("labels", {})
    resources = {name: n for name, n in node_resources(node).items() if is_gpu_resource(name)}
    known = {name: n for name, n in present_resources(node).items() if is_gpu_resource(name)}
    label = labels.get(f"{GPU_RESOURCE}.product", "")
    if not (label or known or any(labels.get(key) == "true" for key in _PRESENT)):
        return None
    parts = _PRODUCT.fullmatch(label)
    product, single, marked_shared = parts.groups() if parts else (label, None, None)
    if not label:
        single = _single_without_product(labels)
    invalid = single == "INVALID"
    labelled = _number(labels.get(f"{GPU_RESOURCE}.count"))

    devices, replicas = {}, {}
    names = {name.removesuffix(".shared") for name in known}
    names |= {key[:-6] for key in labels if key.startswith(_MIG) and key.endswith(".count")}
    is_mixed = not single and bool(names - {GPU_RESOURCE})
    for name in [] if invalid else sorted(names | {GPU_RESOURCE}) if is_mixed else [GPU_RESOURCE]:
        offered = known.get(f"{name}.shared") or known.get(name, 0)
        # Beside MIG instances, `gpu.count` takes in the GPUs that are cut up.
        n = 0 if is_mixed and name == GPU_RESOURCE else _number(labels.get(f"{name}.count"))
        shares = _number(labels.get(f"{name}.replicas"))
        if not label:
            shares = shares or _number(labels.get(_GKE_SHARES))
        if not shares and n and (marked_shared or f"{name}.shared" in known):
            shares = offered // n
        key = _profile(single or (WHOLE if name == GPU_RESOURCE else name.removeprefix(_MIG)))
        if n := n or -(-offered // max(shares, 1)):
            devices[key] = n
            if shares > 1:
                replicas[key] = shares
    is_mps = labels.get(f"{GPU_RESOURCE}.sharing-strategy", labels.get(_GKE_SHARING)) == "mps"
    return NodeGpus(
        product=product or None,
        count=None if single else labelled or (None if is_mixed else devices.get(WHOLE)),
        devices=devices,
        strategy="single" if single else "mixed" if devices.keys() - {WHOLE} else "none",
        invalid_mig=invalid,
        sharing=("mps" if is_mps else "time-slicing") if replicas else None,
        replicas=replicas,
        renamed=any(name.endswith(".shared") for name in known),
        resources=resources,
    )


def _single_without_product(labels: Mapping[str, str]) -> str | None:
    """What follows -MIG- in the product label, short of an ending such as `+me`."""
    if labels.get("nvidia.com/mig.strategy") != "single":
        return None
    if labels.get(f"{GPU_RESOURCE}.count") == "0":
        return "INVALID"
    slices, used, mib = (
        _number(labels.get(f"{GPU_RESOURCE}.{key}")) for key in ("slices.gi", "slices.ci", "memory")
    )
    # Whole GPUs carry the strategy too, but have no slices.
    if not (slices and mib):
        return None
    part = f"{used}c." if 0 < used < slices else ""
    return f"{part}{slices}g.{-(-mib // 1024)}gb"


def cloud_card(labels: Mapping[str, str]) -> tuple[str, Gpu] | None:
    for key in _CARD_LABELS:
        if name := labels.get(key):
            similar = similar_gpus(name)
            return find_gpu(name) or (find_gpu(similar[0]) if len(similar) == 1 else None)
    return None


def node_probe(node: Mapping[str, Any], pools: Collection[Pool]) -> Probe:
    """What NFD sees of a Node, for `Membership.pool_of`."""
    labels, gpus = node["metadata"].get("labels", {}), node_gpus(node)
    own = {pool.gpu_id: pool.gpu for pool in pools}
    card = find_gpu(gpus.product, own) if gpus and gpus.product else cloud_card(labels)
    # NFD knows a card by its PCI id, before any driver has told its name.
    by_label = (p.gpu for p in pools if p.found_by == "card" and p.name == labels.get(POOL_LABEL))
    gpu = card[1] if card else next(by_label, None)
    return Probe(node["metadata"]["name"], None, frozenset(gpu.pci_device_ids if gpu else ()))


def _profile(name: str) -> str:
    """Labels and resources spell `1g.10gb+me` as `1g.10gb.me`."""
    return name.replace("gb.", "gb+", 1)


def _number(value: object) -> int:
    """The API server writes 1000 as `1k`."""
    return amount(str(value)) or 0
