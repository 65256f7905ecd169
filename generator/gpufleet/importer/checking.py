"""Runs a draft through the real pipeline, and takes out what cannot stay."""

from collections.abc import Mapping
from pathlib import Path

from gpufleet.extension.built import Chart
from gpufleet.extension.importing.draft import Draft, DraftPool
from gpufleet.extension.importing.site import Site
from gpufleet.extension.importing.steps import KindPatching
from gpufleet.extension.importing.values import Data, leaves, take
from gpufleet.extension.rules import Outcome
from gpufleet.features import FEATURES
from gpufleet.findings import Place, listing
from gpufleet.kube.objects import copy, dig, put
from gpufleet.model.pools import is_gpu_resource
from gpufleet.pipeline import Compiled, compile_clusters
from gpufleet.spec.formats import format_mistakes
from gpufleet.spec.repository import Repository
from gpufleet.spec.validation import dotted, schema_mistakes
from gpufleet.yamltext import dump

# Each trial compiles the spec.
_MOST_TRIALS = 100
# Without these a pool or fabric would be another one.
_ESSENTIAL = ("pools", "fabrics")
_OPTIONAL_IN_POOLS = ("configName", "labels", "selector", "taints", "tolerate", "nodeOS", "driver")


class _OneFile(Repository):
    def __init__(self, text: str) -> None:
        super().__init__(Path())
        self._text = text

    def _read(self, path: str, at: Place, max_bytes: int) -> bytes:
        return self._text.encode()


def compile_text(text: str, file: str = "imported.yaml") -> Compiled:
    return compile_clusters(_OneFile(text), [file])[0]


def drop_invalid_keys(site: Site, draft: Draft) -> None:
    """Where the site's value is one that the key does not take, a patch then carries it."""
    for mistake in [*schema_mistakes(draft.spec), *format_mistakes(draft.spec)]:
        path = [step for step in mistake.path if isinstance(step, str)]
        is_optional = len(path) > 2 and path[2] in _OPTIONAL_IN_POOLS
        can_go = path and (path[0] not in _ESSENTIAL or is_optional)
        if can_go and take(draft.spec, *path) is not None:
            site.notes.leave(f"The key {dotted(tuple(path))}. {mistake.message}.")


def _errors(spec: Data) -> set[tuple[str, str]]:
    findings = compile_text(dump(spec)).findings
    return {(f.rule, f.message) for f in findings if f.severity == "error"}


def ignore_rules(site: Site, draft: Draft, ignorable: Mapping[str, tuple[str, str]]) -> None:
    for rule in sorted(ignorable.keys() & {rule for rule, _ in _errors(draft.spec)}):
        reason, note = ignorable[rule]
        put(draft.spec, ("ignore", rule), reason)
        site.notes.guess(note)


def drop_refused_settings(site: Site, draft: Draft, patching: Mapping[str, KindPatching]) -> None:
    """Takes out each Helm value and patched setting that would break what the spec builds."""
    errors, trials = _errors(draft.spec), _MOST_TRIALS
    pending: list[tuple[str, ...]] = [
        ("operators", key, "values") for key in draft.spec.get("operators", ())
    ]
    pending += [
        ("patches", name, "merge")
        for name, patch in draft.spec.get("patches", {}).items()
        if patching[patch["target"]["kind"]].negotiable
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


def note_changed_resources(site: Site, outcome: Outcome, pools: list[DraftPool]) -> None:
    """The last word: the spec must advertise what the nodes do."""
    for pool in pools:
        ours = outcome.cluster.pools[pool.name].advertised
        differing = {}
        for machine in pool.machines if pool.machines[0].is_real else ():
            theirs = {k: n for k, n in machine.resources.items() if is_gpu_resource(k) or k in ours}
            if theirs != ours:
                differing[machine.name] = theirs
        if differing:
            theirs = next(iter(differing.values()))
            changed = [k for k in ours | theirs if theirs.get(k) != ours.get(k)]
            changes = [f"{k} {theirs.get(k, 0)}, not {ours.get(k, 0)}" for k in changed]
            site.notes.ask(
                f"Not as pool {pool.name} says: {listing(differing, 3)} (now "
                f"{listing(changes, 3)}). Mend the nodes or the spec."
            )


def drop_own_values(draft: Draft) -> None:
    """Takes out the Helm values that gpufleet sets itself anyway."""
    plain: Data = copy(draft.spec)
    operators = plain.get("operators", {})
    owners = [key for key, settings in operators.items() if settings.pop("values", None)]
    outcome = compile_text(dump(plain)).outcome if owners else None
    sources = [component.source for component in outcome.built.components] if outcome else []
    charts = [source for source in sources if isinstance(source, Chart)]
    for key in owners:
        names = FEATURES.operators[key].names
        # Without a chart of its own, it is a dependency in another's.
        found = [chart.values for chart in charts if chart.name in names]
        found += [chart.values[name] for chart in charts for name in names if name in chart.values]
        ours = found[0] if found else {}
        for path, value in list(leaves(draft.spec["operators"][key]["values"])):
            if value == {} or (value is not None and dig(ours, *path) == value):
                take(draft.spec, "operators", key, "values", *path)
