"""The whole way: derive keys, build that draft, patch what still differs, check the result."""

import re
import textwrap
from typing import NamedTuple

from gpufleet.dumps.mistakes import DUMP_COMMAND
from gpufleet.dumps.reading import Dump
from gpufleet.extension.importing.draft import Draft
from gpufleet.extension.importing.nodes import Card
from gpufleet.extension.importing.site import Notes, Site, where
from gpufleet.extension.importing.steps import Importing
from gpufleet.features import FEATURES
from gpufleet.findings import Finding, GpufleetError, listing
from gpufleet.importer import checking
from gpufleet.importer.machines import describe_platform, find_machines
from gpufleet.importer.patches import COMMON_KINDS, add_patches
from gpufleet.importer.refining import refine
from gpufleet.importer.releases import find_releases
from gpufleet.output.commented_yaml import WIDTH, commented_yaml
from gpufleet.yamltext import dump as as_yaml

_ORDER = (
    *("apiVersion", "platform", "version", "stack", "distribution", "nodeOS"),
    *("pools", "gpuModels", "fabrics", "driver", "toolkit", "nicDriver", "proxy", "pullSecrets"),
    *("operators", "ignore", "patches"),
)
_FOR_ONE_LINE = re.compile(r"[^ -~\xa1-\ud7ff\ue000-\ufefe]|[\u2028\u2029]")


class Imported(NamedTuple):
    text: str
    notes: Notes
    # What `check` says of `text`.
    findings: list[Finding]
    pools: int
    nodes: int


def import_cluster(dump: Dump, card: Card | None = None) -> Imported:
    """`card` stands in wherever the input names none, or tells too little of an unknown one."""
    features: list[Importing] = [module.IMPORTING for module in FEATURES.modules("importing")]
    site = Site(dump)
    draft = Draft({"apiVersion": "gpufleet/v1"}, card, find_releases(site, dump.others, features))
    for step in (step for feature in features for step in feature.read):
        step(site, draft)
    is_suggested = any(feature.suggests_openshift(site, draft) for feature in features)
    describe_platform(site, draft, is_openshift_suggested=is_suggested)
    draft.machines = find_machines(site, draft)
    for step in (step for feature in features for step in feature.nodes):
        step(site, draft)
    if not draft.machines:
        raise _nothing_found(dump)
    for step in (step for feature in features for step in feature.describe):
        step(site, draft)
    checking.drop_invalid_keys(site, draft)
    checking.drop_own_values(draft)
    _patch(site, draft, features)
    refine(site, draft)
    if variables := re.findall(r"\$\{[^}\n]{1,80}\}", as_yaml(draft.spec)):
        unfilled = listing(dict.fromkeys(variables))
        site.notes.ask(f"Fill in {unfilled}: gpufleet substitutes nothing.")
    site.notes.ask("Add `gitops` with this repository's URL, unless you apply the tree by hand.")
    site.note_unused()
    written = spec_text(draft, site.notes)
    findings = checking.compile_text(written).findings
    nodes = sum(machine.is_real for machine in draft.machines)
    return Imported(written, site.notes, findings, len(draft.pools), nodes)


def _patch(site: Site, draft: Draft, features: list[Importing]) -> None:
    if outcome := checking.compile_text(as_yaml(draft.spec)).outcome:
        patching = COMMON_KINDS | {k: how for each in features for k, how in each.kinds.items()}
        add_patches(site, draft, outcome.built, patching)
        for step in (step for feature in features for step in feature.patch):
            step(site, draft, outcome)
        ignorable = {rule: why for each in features for rule, why in each.ignorable.items()}
        checking.ignore_rules(site, draft, ignorable)
        checking.drop_refused_settings(site, draft, patching)
        checking.note_changed_resources(site, outcome, draft.pools)


def _nothing_found(dump: Dump) -> GpufleetError:
    if any(dumped.obj["kind"] == "Node" for dumped in dump.objects):
        message = "none of the nodes has an NVIDIA GPU, by its labels or resources"
    elif dump.others and not dump.objects:
        place = where(dump.others[0].place)
        message = f"{place}: this is neither Kubernetes objects nor GPU Operator values"
    else:
        message = "the input holds no GPU node, and none of the GPU Operator's settings"
        if kinds := sorted({dumped.obj["kind"] for dumped in dump.objects}):
            message += f", only the kinds {listing(kinds)}"
    fix = f"Give a GPU cluster's nodes, from {DUMP_COMMAND}, its ClusterPolicy or its Helm values."
    return GpufleetError(message, fix)


def spec_text(draft: Draft, notes: Notes) -> str:
    lines = [
        "# Imported from a running cluster. Check it with `gpufleet plan --live` before you sync."
    ]
    for title, entries in notes.sections().items():
        lines += ["#", f"# {title}:"]
        for entry in entries:
            lines += textwrap.wrap(
                _FOR_ONE_LINE.sub("?", entry[:5000]),
                WIDTH,
                initial_indent="# - ",
                subsequent_indent="#   ",
                break_long_words=False,
                break_on_hyphens=False,
            )
    ordered = {key: draft.spec[key] for key in sorted(draft.spec, key=_ORDER.index)}
    return "\n".join([*lines, commented_yaml(ordered, draft.comments)])
