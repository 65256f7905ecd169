"""NodeFeatureRules that do what gpufleet's own does: give GPU nodes their configs' labels."""

from __future__ import annotations

import re
from dataclasses import dataclass

from gpufleet.importer.machines import Machine
from gpufleet.importer.site import Counterpart, Draft, Site
from gpufleet.importer.values import Data, text_map, texts
from gpufleet.kube.objects import describe, dig_map, dig_maps, text
from gpufleet.model.patterns import found_in, pattern_flaw
from gpufleet.model.pools import MIG_LABEL, PLUGIN_LABEL, POOL_LABEL

_OURS = (POOL_LABEL, PLUGIN_LABEL, MIG_LABEL)


@dataclass
class LabelRule:
    name: str
    labels: dict[str, str]
    nodes: frozenset[str] = frozenset()
    pattern: str = ""
    devices: frozenset[str] = frozenset()

    def mark(self, machine: Machine) -> None:
        machine.extra_labels |= {k: v for k, v in self.labels.items() if k not in _OURS}
        pool = {POOL_LABEL: self.labels[POOL_LABEL]} if POOL_LABEL in self.labels else {}
        machine.labels = pool | machine.extra_labels | machine.labels
        if self.pattern:
            anchored = re.fullmatch(r"\^\(\?:(.*)\)\$", self.pattern)
            whole = anchored[1] if anchored else f".*(?:{self.pattern}).*"
            machine.found_by = {"nodePattern": whole}
        elif self.devices:
            machine.found_by = {"nodeCount": 1}

    def matches(self, machine: Machine) -> bool:
        if self.pattern:
            return found_in(self.pattern, machine.name)
        return machine.name in self.nodes or not self.devices.isdisjoint(
            machine.card[1].pci_device_ids
        )


def find_label_rules(site: Site, draft: Draft) -> list[LabelRule]:
    """The rules of the one object that ours can replace."""
    taken: list[LabelRule] = []
    for dumped in site.of("NodeFeatureRule"):
        written = dig_maps(dumped.obj, "spec", "rules")
        ours = [rule for rule in written if dig_map(rule, "labels").keys() & _OURS]
        rules = [rule for each in ours if (rule := _understood(each))]
        if rules and len(rules) == len(written) and not taken:
            site.use(dumped)
            draft.counterparts.append(Counterpart(dumped))
            taken = rules
        elif ours:
            site.use(dumped)
            site.notes.ask(
                f"{describe(dumped.obj)} sets labels that gpufleet's rule sets too, and the later "
                "name wins. Take those labels out of it after the first sync."
            )
    return taken


def apply_label_rules(rules: list[LabelRule], machines: list[Machine]) -> None:
    for machine in machines:
        if rule := next((rule for rule in rules if rule.matches(machine)), None):
            rule.mark(machine)


def _understood(written: Data) -> LabelRule | None:
    rule = LabelRule(text(written, "name"), text_map(written, "labels"))
    if written.keys() - {"name", "labels", "matchFeatures"}:
        return None
    for term in dig_maps(written, "matchFeatures"):
        feature, tests = text(term, "feature"), dig_map(term, "matchExpressions")
        key = {"system.name": "nodename", "pci.device": "device"}.get(feature, "")
        operator, values = text(tests, key, "op"), texts(tests, key, "value")
        if (key, operator) == ("nodename", "In"):
            rule.nodes = frozenset(values)
        elif (key, operator) == ("device", "In"):
            rule.devices = frozenset(values)
        elif (key, operator) == ("nodename", "InRegexp"):
            rule.pattern = "|".join(values)
            if pattern_flaw(rule.pattern):
                return None
        elif feature != "rule.matched":
            return None
    return rule if sum(map(bool, (rule.nodes, rule.pattern, rule.devices))) == 1 else None
