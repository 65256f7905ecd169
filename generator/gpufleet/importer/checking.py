"""Runs a draft through the real pipeline, and takes out what cannot stay."""

from __future__ import annotations

from pathlib import Path

from gpufleet.extension.built import Chart
from gpufleet.extension.rules import Outcome
from gpufleet.findings import Place, listing
from gpufleet.importer.pools import Group
from gpufleet.importer.site import Draft, Site
from gpufleet.importer.values import Data, leaves, take
from gpufleet.importer.writing import spec_text
from gpufleet.kube.objects import copy, dig, dig_map, put
from gpufleet.model.pools import is_gpu_resource
from gpufleet.pipeline import Compiled, compile_cluster
from gpufleet.spec.formats import format_mistakes
from gpufleet.spec.repository import Repository
from gpufleet.spec.validation import dotted, schema_mistakes

# Each trial compiles the spec.
_MOST_TRIALS = 100
# The other kinds stay as the site has them, right or wrong: changing one reconfigures nodes.
_NEGOTIABLE = ("ClusterPolicy", "NodeFeatureDiscovery", "ConfigMap")
# The rule goes by fabrics, but a site's NicClusterPolicy can cover every node.
_PEERMEM = "peermem-without-nic-driver"
# Without these a pool or fabric would be another one.
_ESSENTIAL = ("pools", "fabrics")
_OPTIONAL_IN_POOLS = ("configName", "labels", "selector", "tolerate", "nodeOS", "driver")


class _OneFile(Repository):
    def __init__(self, text: str) -> None:
        super().__init__(Path())
        self._text = text

    def _read(self, path: str, at: Place, max_bytes: int) -> bytes:
        return self._text.encode()


def compile_text(text: str, file: str = "imported.yaml") -> Compiled:
    return compile_cluster(_OneFile(text), file)


def drop_invalid_keys(site: Site, draft: Draft) -> None:
    """Where the site's value is one that the key does not take, a patch then carries it."""
    for mistake in [*schema_mistakes(draft.spec), *format_mistakes(draft.spec)]:
        path = [step for step in mistake.path if isinstance(step, str)]
        is_optional = len(path) > 2 and path[2] in _OPTIONAL_IN_POOLS
        if (
            path
            and (path[0] not in _ESSENTIAL or is_optional)
            and take(draft.spec, *path) is not None
        ):
            site.notes.leave(f"The key {dotted(tuple(path))}. {mistake.message}.")


def _errors(spec: Data) -> set[tuple[str, str]]:
    findings = compile_text(spec_text(Draft(spec))).findings
    return {(f.rule, f.message) for f in findings if f.severity == "error"}


def settle(site: Site, draft: Draft) -> None:
    """Takes out each Helm value and patched setting that would break what the spec builds."""
    errors, trials = _errors(draft.spec), _MOST_TRIALS
    if any(rule == _PEERMEM for rule, _ in errors):
        put(draft.spec, ("ignore", _PEERMEM), "the site runs peermem with a NIC driver of its own")
        site.notes.guess("Every node with `peermem` has a NIC driver, also those on no fabric.")
        errors = _errors(draft.spec)
    pending: list[tuple[str, ...]] = [
        ("operators", key, "values") for key in draft.spec.get("operators", ())
    ]
    pending += [
        ("patches", name, "merge")
        for name, patch in draft.spec.get("patches", {}).items()
        if patch["target"]["kind"] in _NEGOTIABLE
    ]
    while errors and pending and (trials := trials - 1):
        path = pending.pop()
        value, trial = dig(draft.spec, *path), copy(draft.spec)
        take(trial, *path)
        if path[0] == "patches" and trial["patches"][path[1]].keys() == {"target"}:
            take(trial, "patches", path[1])
        left = _errors(trial) if trial != draft.spec else errors
        if isinstance(value, dict) and errors - left:
            pending += [(*path, key) for key in value]
        elif left < errors:
            rule, message = min(errors - left)
            site.notes.leave(f"{'.'.join(path[3:])}: {message} [{rule}].")
            draft.spec, errors = trial, left


def note_changed_resources(site: Site, outcome: Outcome, groups: list[Group]) -> None:
    """The last word: the spec must advertise what the nodes do."""
    for group in groups:
        ours = outcome.cluster.pools[group.name].advertised
        differing = {}
        for machine in group.machines if group.machines[0].is_real else ():
            theirs = {k: n for k, n in machine.resources.items() if is_gpu_resource(k) or k in ours}
            if theirs != ours:
                differing[machine.name] = theirs
        if differing:
            theirs = next(iter(differing.values()))
            changes = (
                f"{k} {theirs.get(k, 0)}, not {ours.get(k, 0)}"
                for k in ours | theirs
                if theirs.get(k) != ours.get(k)
            )
            site.notes.ask(
                f"Not as pool {group.name} says: {listing(differing, 3)} (now "
                f"{listing(changes, 3)}). Mend the nodes or the spec."
            )


def drop_own_values(draft: Draft) -> None:
    """Takes out the Helm values that gpufleet sets itself anyway."""
    plain: Data = copy(draft.spec)
    owners = [
        key for key, settings in plain.get("operators", {}).items() if settings.pop("values", None)
    ]
    outcome = compile_text(spec_text(Draft(plain))).outcome if owners else None
    charts = {c.name: c.source for c in outcome.built.components} if outcome else {}
    for key in owners:
        chart = charts.get("network-operator" if key == "sriov" else f"{key}-operator")
        ours = chart.values if isinstance(chart, Chart) else {}
        ours = dig_map(ours, "sriov-network-operator") if key == "sriov" else ours
        for path, value in list(leaves(draft.spec["operators"][key]["values"])):
            if value == {} or (value is not None and dig(ours, *path) == value):
                take(draft.spec, "operators", key, "values", *path)
