"""Imports NFD's install, and NodeFeatureRules that give GPU nodes their configs' labels."""

import re

from msgspec import Struct

from gpufleet.dumps.reading import Dumped
from gpufleet.extension.importing.differences import difference
from gpufleet.extension.importing.draft import Counterpart, Draft
from gpufleet.extension.importing.installs import operator_settings
from gpufleet.extension.importing.nodes import Machine
from gpufleet.extension.importing.site import Site, name_of
from gpufleet.extension.importing.steps import Importing, KindPatching
from gpufleet.extension.importing.values import Data, new_name, take, text_map
from gpufleet.extension.rules import Outcome
from gpufleet.features.nfd import OPERATOR
from gpufleet.kube.label_rules import read_rule
from gpufleet.kube.merging import without_nulls
from gpufleet.kube.objects import describe, dig, dig_map, dig_maps, put, text
from gpufleet.model.patterns import found_in, pattern_flaw
from gpufleet.model.pools import DRIVER_LABEL, MAINTENANCE, MIG_LABEL, PLUGIN_LABEL, POOL_LABEL
from gpufleet.yamltext import dump

_OURS = (POOL_LABEL, PLUGIN_LABEL, MIG_LABEL)


class PoolRule(Struct):
    """A rule that finds its nodes in one of the ways that a pool can."""

    name: str
    labels: dict[str, str]
    nodes: frozenset[str]
    pattern: str
    devices: frozenset[str]
    # Whether it leaves alone the nodes that an earlier rule has labelled.
    yields: bool
    taints: tuple[str, ...]
    # Whether it labels some machine.
    is_used: bool = False

    def add_labels(self, machine: Machine) -> None:
        self.is_used = True
        machine.extra_labels |= {k: v for k, v in self.labels.items() if k not in _OURS}
        machine.ruled_taints = tuple(dict.fromkeys([*machine.ruled_taints, *self.taints]))

    def mark(self, machine: Machine) -> None:
        self.add_labels(machine)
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
        has_card = not self.devices.isdisjoint(machine.card[1].pci_device_ids)
        return has_card or machine.name in self.nodes


class PoolRules(list[PoolRule]):
    """The rules of the one object that ours can replace."""


def _label_machines(site: Site, draft: Draft) -> None:
    taken = PoolRules()
    for dumped in site.of("NodeFeatureRule"):
        every = dig_maps(dumped.obj, "spec", "rules")
        written = [rule for rule in every if not _marks_single_nodes(draft, rule)]
        is_marking = written != every
        ours = [rule for rule in written if dig_map(rule, "labels").keys() & _OURS]
        rules = [rule for each in ours if (rule := _understood(each))]
        if len(rules) == len(written) and (rules or is_marking) and not taken:
            site.use(dumped)
            draft.counterparts.append(Counterpart(dumped))
            taken += rules
        elif ours:
            site.use(dumped)
            site.notes.ask(
                f"{describe(dumped.obj)} sets labels that gpufleet's rule sets too, and the later "
                "name wins. Take those labels out of it after the first sync."
            )
    draft.remember(taken)
    for machine in draft.machines:
        matching = [rule for rule in taken if rule.matches(machine)]
        if matching:
            matching[0].mark(machine)
        for rule in (rule for rule in matching[1:] if not rule.yields):
            rule.add_labels(machine)


def _marks_single_nodes(draft: Draft, written: Data) -> bool:
    """Whether it is a rule for `maintenance` or a canary, whose nodes it then marks."""
    rule = read_rule(written)
    canary = rule.labels.get(DRIVER_LABEL, "") if len(rule.labels) == 1 and not rule.taints else ""
    is_repair = rule.taints == (MAINTENANCE,) and not rule.labels
    is_plain = rule.names and not (rule.condition or rule.effects)
    if not (is_plain and (is_repair or canary.startswith("canary-"))):
        return False
    for machine in (each for each in draft.machines if each.name in (rule.names or ())):
        machine.is_in_maintenance |= is_repair
        machine.canary = canary or machine.canary
    return True


def _understood(written: Data) -> PoolRule | None:
    rule = read_rule(written)
    features = {text(term, "feature") for term in dig_maps(written, "matchFeatures")}
    if (
        written.keys() - {"name", "labels", "taints", "matchFeatures"}
        or len(features - {"rule.matched"}) > 1
    ):
        return None
    names, devices = rule.names or frozenset(), rule.devices or frozenset()
    pattern = "|".join(sorted(rule.patterns or ()))
    if sum(map(bool, (names, pattern, devices))) != 1 or (pattern and pattern_flaw(pattern)):
        return None
    labels = text_map(written, "labels")
    taints = tuple(map(str, rule.taints))
    return PoolRule(
        text(written, "name"), labels, names, pattern, devices, bool(rule.unless), taints
    )


def _describe_install(site: Site, draft: Draft) -> None:
    namespace = site.usual_namespace("NodeFeatureDiscovery")
    draft.set_operator(OPERATOR.key, operator_settings(site, draft, OPERATOR, namespace))
    draft.counterparts += map(Counterpart, site.of("NodeFeatureDiscovery")[:1])


def _operand_patch(site: Site, draft: Draft, dumped: Dumped, own: Data) -> Data:
    theirs = without_nulls(site.spec_of(dumped))
    source = take(theirs, "workerConfig", "configData")
    if take(theirs, "operand", "image"):
        site.notes.leave("The image of NFD's operand: its operator supplies the one that suits it.")
    take(theirs, "operand", "imagePullPolicy")
    take(theirs, "operand", "servicePort")
    patch = difference(theirs, own, {}, exact=False)
    config = without_nulls(site.embedded(source, dumped.place, "NFD's worker config"))
    if config and config != site.embedded(dig(own, "workerConfig", "configData"), dumped.place, ""):
        put(patch, ("workerConfig", "configData"), dump(config))
    return patch


def _spare_the_sites_rules(site: Site, draft: Draft, outcome: Outcome) -> None:
    """Ours must not overwrite an object of its name that it does not stand for."""
    theirs = site.of("NodeFeatureRule")
    replaced = [each.theirs for each in draft.counterparts]
    names = {name_of(dumped) for dumped in theirs if dumped not in replaced}
    for ours in outcome.built.objects("NodeFeatureRule"):
        name = ours["metadata"]["name"]
        if name in names and len(names) == len(theirs):
            merge = {"metadata": {"name": new_name(name, names)}}
            why = "the site has other rules under its usual name"
            draft.add_patch("rule-name", {"kind": ours["kind"]}, {"merge": merge}, why)


IMPORTING = Importing(
    values_files={},
    read=(),
    suggests_openshift=lambda site, draft: bool(site.of("NodeFeatureDiscovery")),
    nodes=(_label_machines,),
    describe=(_describe_install,),
    kinds={
        "NodeFeatureDiscovery": KindPatching(_operand_patch, only_if_there=False, negotiable=True),
        # The pools give its rules, so only its name and labels are the site's.
        "NodeFeatureRule": KindPatching(lambda *_: {}, only_if_there=False, negotiable=False),
    },
    patch=(_spare_the_sites_rules,),
    ignorable={
        "taint-not-set": (
            "the site's own rule sets these taints already",
            "NFD runs with `master.enableTaints` on.",
        )
    },
)
