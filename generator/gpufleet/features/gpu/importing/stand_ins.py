"""Imagines the nodes that a site's manifests are written for, and that the input lacks."""

import re
from collections import Counter
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from gpufleet.catalog.gpus import catalogue, find_gpu
from gpufleet.dumps.gpus import NodeGpus
from gpufleet.dumps.mistakes import DUMP_COMMAND
from gpufleet.extension.importing.draft import Draft, non_empty
from gpufleet.extension.importing.nodes import Card, Machine
from gpufleet.extension.importing.site import Site, name_of
from gpufleet.extension.importing.values import Data, commonest, flag, number, text_map, texts
from gpufleet.features.gpu import OPERATOR
from gpufleet.features.gpu.build.configs import UNLABELLED
from gpufleet.features.gpu.importing.configs import GpuConfigs, shares
from gpufleet.features.gpu.importing.mig_layouts import configured_layouts, device_filter
from gpufleet.features.nfd.importing import PoolRule, PoolRules
from gpufleet.findings import listing
from gpufleet.kube.kinds import kinds
from gpufleet.kube.objects import dig_map, text
from gpufleet.kube.selectors import by_labels, selects
from gpufleet.kube.sorting import natural_key
from gpufleet.model.cluster import WHOLE
from gpufleet.model.pools import MIG_DISABLED, MIG_LABEL, PLUGIN_LABEL
from gpufleet.spec import limits

# A file with more is a copy of upstream's list of all layouts, and says nothing of the site.
_MOST_MIG_CONFIGS = 8
_ASSUMED_CARD = "a100-sxm4-80gb"
# The policies that set up nodes' drivers and ports.
_POLICIES = [kind for kind in kinds("selects-nodes") if kind in kinds("retained")]


class _Sketch(Struct):
    name: str
    labels: dict[str, str] = {}
    selector: dict[str, str] = {}
    rule: PoolRule | None = None


def add_stand_ins(site: Site, draft: Draft) -> None:
    configs, rules = draft.recall(GpuConfigs), draft.recall(PoolRules)
    packages = {text(dumped.obj, "spec", "name") for dumped in site.of("Subscription")}
    is_installed = OPERATOR.key in draft.releases or packages & set(OPERATOR.names)
    if draft.machines:
        _add_absent_nodes(site, draft, rules, configs)
        return
    if not (is_installed or configs.maps or site.of(*_POLICIES)):
        return
    site.notes.ask(
        "The input holds no GPU node, so each pool's card, size and taints are guesses. Import "
        f"again with {DUMP_COMMAND}, or correct them."
    )
    sketches = [_Sketch(rule.name, dict(rule.labels), rule=rule) for rule in rules]
    sketches = sketches or _by_configs(configs)
    for kind in (kind for kind in _POLICIES if kind not in kinds("singleton")):
        selectors = {
            tuple(sorted(selector.items())): name_of(dumped)
            for dumped in site.of(kind)
            if (selector := text_map(dumped.obj, "spec", "nodeSelector"))
        }
        for items, name in selectors.items():
            if any(selects(by_labels(dict(items)), sketch.labels) for sketch in sketches):
                continue
            if len(selectors) == 1 and sketches:
                for sketch in sketches:
                    sketch.labels |= dict(items)
            else:
                sketches.append(_Sketch(name, dict(items), dict(items)))
    for sketch in sketches or [_Sketch("")]:
        draft.machines += _machines(sketch, configs, draft.fallback_card)


def _add_absent_nodes(site: Site, draft: Draft, rules: PoolRules, configs: GpuConfigs) -> None:
    """A node that is down, or a group that is empty now, must find its config when it is back."""
    present = {machine.name: machine for machine in draft.machines}
    usual = commonest(machine.card[0] for machine in draft.machines)
    card = next(machine.card for machine in draft.machines if machine.card[0] == usual)
    for rule in rules:
        absent = sorted(rule.nodes - present.keys(), key=natural_key)
        sibling = next((present[name] for name in sorted(rule.nodes) if name in present), None)
        if sibling and absent:
            site.notes.guess(f"The input lacks {listing(absent)}, taken to be like {sibling.name}.")
            draft.machines += [replace(sibling, name=name, is_real=False) for name in absent]
        elif not rule.is_used:
            made = _machines(_Sketch(rule.name, dict(rule.labels), rule=rule), configs, card)
            draft.machines += made
            site.notes.ask(
                f"NFD's rule {rule.name} matches no GPU node of the input. It becomes a pool whose "
                "card, size and taints are guesses: correct them."
            )
            label = rule.labels.get(MIG_LABEL, MIG_DISABLED)
            if label != MIG_DISABLED and not made[0].gpus.instances:
                site.notes.leave(f"MIG config {label} of rule {rule.name}: the input lacks it.")


def _built_in(label: str, card: Card | None = None) -> list[Data]:
    """mig-parted's `all-<profile>`, which fills every GPU. Cards differ in how many they hold."""
    name = label.removeprefix("all-").replace("gb.", "gb+")
    grids = [card[1].layout] if card else catalogue().mig_layouts.values()
    profile = next(filter(None, (grid and grid.profile(name) for grid in grids)), None)
    if not (profile and label.startswith("all-")):
        return []
    return [{"devices": "all", "mig-enabled": True, "mig-devices": {name: profile.max_instances}}]


def _by_configs(configs: GpuConfigs) -> list[_Sketch]:
    cutting = [name for name in configs.mig if any(e.get("mig-devices") for e in configs.mig[name])]
    sketches = []
    for key in configs.plugin:
        labels = {PLUGIN_LABEL: key} | ({MIG_LABEL: key} if key in cutting else {})
        if key != UNLABELLED:
            sketches.append(_Sketch(key, labels, {} if key == configs.default else dict(labels)))
    if len(cutting) <= _MOST_MIG_CONFIGS:
        others = [name for name in cutting if name not in configs.plugin]
        sketches += [_Sketch(name, {MIG_LABEL: name}, {MIG_LABEL: name}) for name in others]
    return sketches


def _machines(sketch: _Sketch, configs: GpuConfigs, given: Card | None) -> list[Machine]:
    label = sketch.labels.get(MIG_LABEL, "")
    entries = configs.mig.get(label) or _built_in(label)
    config = configs.plugin.get(sketch.labels.get(PLUGIN_LABEL, configs.default), {})
    card = _card(sketch, entries, given)
    indexes = [number(index) for entry in entries for index in texts(entry, "devices")]
    total = min(max(indexes, default=0) + 1, limits.GPUS_PER_NODE)
    layouts = configured_layouts(configs.mig.get(label) or _built_in(label, card), card[1], total)
    gpus = _advertising(layouts, config, configs.strategy)
    rule = sketch.rule
    machines = []
    for name in sorted(rule.nodes, key=natural_key) if rule and rule.nodes else [sketch.name]:
        machine = Machine(name, sketch.labels, gpus, card, (), {}, is_real=False)
        if rule:
            rule.mark(machine)
        else:
            machine.found_by = non_empty({"selector": sketch.selector}) or {"nodeCount": 1}
        machines.append(machine)
    return machines


def _advertising(layouts: list[dict[str, int]], config: Data, cluster_strategy: str) -> NodeGpus:
    devices = sum((Counter(layout or [WHOLE]) for layout in layouts), Counter[str]())
    strategy: Literal["none", "single", "mixed"] = "mixed" if any(layouts) else "none"
    wanted = cluster_strategy or text(config, "flags", "migStrategy")
    if strategy == "mixed" and wanted == "single" and len(devices) == 1:
        strategy = "single"
    mode, settings, listed = shares(config)
    offered_as = {key: WHOLE if strategy == "single" else key for key in devices}
    replicas = {key: listed[name] for key, name in offered_as.items() if name in listed}
    return NodeGpus(
        product=None,
        count=len(layouts),
        devices=dict(devices),
        strategy=strategy,
        invalid_mig=False,
        sharing=mode if replicas else None,
        replicas=replicas,
        renamed=flag(settings, "renameByDefault"),
        resources={},
    )


def _card(sketch: _Sketch, entries: list[Data], given: Card | None) -> Card:
    """The card that fits the MIG profiles and PCI ids, and that the names hint at most."""
    profiles = {name for entry in entries for name in dig_map(entry, "mig-devices")}
    ids = set(sketch.rule.devices if sketch.rule else ()).union(*map(device_filter, entries))
    named = [card for value in sketch.labels.values() if (card := find_gpu(value))]
    words = set(re.split(r"[^a-z0-9]+", " ".join([sketch.name, *sketch.labels.values()]).lower()))

    def fit(card: Card) -> tuple[int, ...]:
        gpu_id, gpu = card
        parts = gpu_id.split("-")
        return (
            len(profiles & {profile.name for profile in gpu.layout.profiles}) if gpu.layout else 0,
            not ids.isdisjoint(gpu.pci_device_ids),
            card in named,
            card == given,
            len(words.intersection(parts)) if parts[0] in words else 0,
            gpu_id == _ASSUMED_CARD,
        )

    return max(catalogue().models.items(), key=fit)
