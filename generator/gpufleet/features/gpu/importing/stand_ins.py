"""Without a node dump, imagines the nodes that a site's manifests are written for."""

import re
from collections import Counter
from typing import Literal

from msgspec import Struct

from gpufleet.catalog.gpus import catalogue, find_gpu
from gpufleet.dumps.gpus import NodeGpus
from gpufleet.dumps.mistakes import DUMP_COMMAND
from gpufleet.extension.importing.draft import Draft, non_empty
from gpufleet.extension.importing.nodes import Card, Machine
from gpufleet.extension.importing.site import Site, name_of
from gpufleet.extension.importing.values import Data, flag, number, text_map, texts
from gpufleet.features.gpu import OPERATOR
from gpufleet.features.gpu.build.configs import UNLABELLED
from gpufleet.features.gpu.importing.configs import GpuConfigs, shares
from gpufleet.features.gpu.importing.mig_layouts import configured_layouts, device_filter
from gpufleet.features.nfd.importing import PoolRule, PoolRules
from gpufleet.kube.kinds import kinds
from gpufleet.kube.objects import dig_map, text
from gpufleet.kube.selectors import by_labels, selects
from gpufleet.kube.sorting import natural_key
from gpufleet.model.cluster import WHOLE
from gpufleet.model.pools import MIG_LABEL, PLUGIN_LABEL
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
    if draft.machines or not (is_installed or configs.maps or site.of(*_POLICIES)):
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
    entries = configs.mig.get(sketch.labels.get(MIG_LABEL, ""), [])
    config = configs.plugin.get(sketch.labels.get(PLUGIN_LABEL, configs.default), {})
    card = _card(sketch, entries, given)
    indexes = [number(index) for entry in entries for index in texts(entry, "devices")]
    total = min(max(indexes, default=0) + 1, limits.GPUS_PER_NODE)
    layouts = configured_layouts(entries, card[1], total)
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
