"""The whole way: derive keys, build that draft, patch what still differs, check the result."""

from __future__ import annotations

import re
from dataclasses import dataclass

from gpufleet.dumps import Dump
from gpufleet.dumps.mistakes import DUMP_COMMAND
from gpufleet.findings import Finding, GpufleetError, listing
from gpufleet.importer import checking
from gpufleet.importer.drivers import describe_gpu_stack, describe_nic_driver, driver_claims
from gpufleet.importer.fabrics import add_existing_fabrics, make_fabrics
from gpufleet.importer.gpu_configs import find_configs
from gpufleet.importer.gpu_policy import find_policy
from gpufleet.importer.label_rules import apply_label_rules, find_label_rules
from gpufleet.importer.machines import Card, find_machines
from gpufleet.importer.operators import Installs
from gpufleet.importer.patches import Patcher
from gpufleet.importer.platforms import describe_platform
from gpufleet.importer.pools import make_pools
from gpufleet.importer.rails import find_rails
from gpufleet.importer.releases import find_releases
from gpufleet.importer.site import Draft, Notes, Site
from gpufleet.importer.stand_ins import stand_ins
from gpufleet.importer.values import said
from gpufleet.importer.writing import spec_text
from gpufleet.kube.objects import text

_GPU_KINDS = ("NVIDIADriver", "NicClusterPolicy", "SriovNetworkNodePolicy")


@dataclass(frozen=True)
class Imported:
    text: str
    notes: Notes
    # What `check` says of `text`.
    findings: list[Finding]
    pools: int
    nodes: int


def import_cluster(dump: Dump, card: Card | None = None) -> Imported:
    """`card` stands in wherever the input names none, or one that the catalogue lacks."""
    site, draft = Site(dump), Draft({"apiVersion": "gpufleet/v1"})
    releases = find_releases(site, dump.others)
    policy = find_policy(site, releases.get("gpu"))
    configs = find_configs(site, policy)
    describe_platform(site, draft, policy, releases)

    rules = find_label_rules(site, draft)
    machines = find_machines(site, draft, card)
    apply_label_rules(rules, machines)
    if not machines:
        packages = (text(dumped.obj, "spec", "name") for dumped in site.of("Subscription"))
        is_subscribed = any(name.startswith("gpu-operator") for name in packages)
        if not (
            policy.dumped
            or configs.maps
            or "gpu" in releases
            or is_subscribed
            or site.of(*_GPU_KINDS)
        ):
            raise _nothing_found(dump)
        machines = stand_ins(site, configs, rules, card)

    nic_policy = next(iter(site.of("NicClusterPolicy")), None)
    rails = find_rails(site, nic_policy, machines)
    drivers = driver_claims(site, policy, machines)
    claims = [*drivers, *(ports.claim for rail in rails for ports in rail.ports)]
    groups = make_pools(site, draft, machines, configs, claims)
    make_fabrics(site, draft, rails, groups)
    add_existing_fabrics(site, draft, rails, groups, nic_policy)
    describe_gpu_stack(site, draft, policy, groups, drivers)
    if rails:
        describe_nic_driver(draft, site.spec_of(nic_policy))
    installs = Installs(site, draft, policy, releases)
    installs.describe_gpu(configs)
    installs.describe_network(nic_policy, rails, groups)
    checking.drop_invalid_keys(site, draft)
    checking.drop_own_values(draft)

    if outcome := checking.compile_text(spec_text(draft)).outcome:
        patches = Patcher(site, draft, outcome).patches(policy, configs, groups, claims)
        draft.spec |= said({"patches": patches})
        checking.settle(site, draft)
        checking.note_changed_resources(site, outcome, groups)
    if variables := re.findall(r"\$\{[^}\n]{1,80}\}", spec_text(draft)):
        site.notes.ask(
            f"Fill in {listing(dict.fromkeys(variables))}: gpufleet substitutes nothing."
        )
    site.notes.ask("Add `gitops` with this repository's URL, unless you apply the tree by hand.")
    site.note_unused()
    written = spec_text(draft, site.notes)
    findings = checking.compile_text(written).findings
    return Imported(written, site.notes, findings, len(groups), sum(m.is_real for m in machines))


def _nothing_found(dump: Dump) -> GpufleetError:
    if any(dumped.obj["kind"] == "Node" for dumped in dump.objects):
        message = "none of the nodes has an NVIDIA GPU, by its labels or resources"
    elif dump.others and not dump.objects:
        place = dump.others[0].place
        message = (
            f"{place.file}:{place.line}: this is neither Kubernetes objects nor GPU Operator values"
        )
    else:
        message = "the input holds no GPU node, and none of the GPU Operator's settings"
        if kinds := sorted({dumped.obj["kind"] for dumped in dump.objects}):
            message += f", only the kinds {listing(kinds)}"
    fix = f"Give a GPU cluster's nodes, from {DUMP_COMMAND}, its ClusterPolicy or its Helm values."
    return GpufleetError(message, fix)
