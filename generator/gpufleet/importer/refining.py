"""Says a finished draft in newer or fewer words, wherever that changes nothing on the site."""

from collections.abc import Iterator
from typing import NamedTuple

from gpufleet.catalog.machines import machine_catalogue
from gpufleet.catalog.stacks import stacks
from gpufleet.extension.built import Chart
from gpufleet.extension.importing.draft import Draft
from gpufleet.extension.importing.nodes import machine_id
from gpufleet.extension.importing.site import Site
from gpufleet.extension.importing.values import Data, leaves, take
from gpufleet.importer.checking import compile_text
from gpufleet.kube.merging import merge_patch
from gpufleet.kube.objects import copy, dig, dig_map
from gpufleet.model.pools import DRIVER_LABEL, FABRIC_LABEL
from gpufleet.yamltext import dump

# Each trial compiles the spec.
_MOST_TRIALS = 60
_IMPLIED = (("driver", "perPool"), ("driver", "preinstalled"), ("toolkit", "preinstalled"))


class _Result(NamedTuple):
    errors: set[str]
    # The objects and charts: all of them, and those that take the place of the site's.
    everything: list[object]
    seen: list[object]


class _Trials:
    def __init__(self, site: Site, draft: Draft) -> None:
        self._draft, self._left = draft, _MOST_TRIALS
        self._site, self._kinds = site, {each.theirs.obj["kind"] for each in draft.counterparts}
        self._current = self._result(draft.spec)

    def _result(self, spec: Data) -> _Result | None:
        compiled = compile_text(dump(spec))
        if compiled.outcome is None:
            return None
        built = compiled.outcome.built
        charts = {str(c.path[1]): c.source for c in built.components if isinstance(c.source, Chart)}
        objects = list(built.objects())
        kinds = {
            kind
            for kind in {o["kind"] for o in objects}
            if kind in self._kinds or self._site.of(kind)
        }
        seen: list[object] = [obj for obj in objects if obj["kind"] in kinds]
        seen += [chart for key, chart in charts.items() if key in self._draft.releases]
        errors = {each.rule for each in compiled.findings if each.severity == "error"}
        return _Result(errors, [*objects, *charts.values()], seen)

    def accepts(self, spec: Data, *, as_far_as_seen: bool = False) -> bool:
        """Makes it the draft's spec, if it builds the same."""
        self._left -= 1
        now = self._current
        result = self._result(spec) if now and self._left >= 0 else None
        if not (now and result and result.errors <= now.errors):
            return False
        is_same = result.seen == now.seen if as_far_as_seen else result.everything == now.everything
        if is_same:
            self._draft.spec, self._current = spec, result
        return is_same


def refine(site: Site, draft: Draft) -> None:
    trials = _Trials(site, draft)
    any(trials.accepts(spec, as_far_as_seen=True) for spec in _on_newest_stack(draft))
    for pool in draft.pools:
        found = {machine_id(machine) for machine in pool.machines}
        if len(found) == 1 and (machine := found.pop()):
            any(map(trials.accepts, _with_machine(draft.spec, pool.name, machine)))
    for path in list(_maybe_implied(draft)):
        trial = copy(draft.spec)
        take(trial, *path)
        trials.accepts(trial)


def _on_newest_stack(draft: Draft) -> Iterator[Data]:
    """Of the same operators, so that only defaults differ."""
    same = (name for name, each in stacks().items() if each.packages == draft.stack.packages)
    if (newest := next(same)) != draft.spec["stack"]:
        moved = draft.spec | {"stack": newest}
        yield moved
        if not dig(moved, "driver", "perPool"):
            yield merge_patch(moved, {"driver": {"perPool": False}}, keep_nulls=True)


def _with_machine(spec: Data, name: str, machine: str) -> Iterator[Data]:
    pool = spec["pools"][name]
    rest = {key: value for key, value in pool.items() if key not in ("gpu", "gpusPerNode")}
    if machine_catalogue().machines[machine].gpus == pool["gpusPerNode"]:
        for extra in ({}, {"migReboot": False}) if "mig" in pool else ({},):
            yield spec | {"pools": spec["pools"] | {name: {"machine": machine, **rest, **extra}}}


def _maybe_implied(draft: Draft) -> Iterator[tuple[str, ...]]:
    spec = draft.spec
    yield from (path for path in _IMPLIED if dig(spec, *path))
    if not draft.stack.defaults.from_distribution:
        return
    for name, pool in spec["pools"].items():
        labels = dig_map(pool, "labels").keys() & {FABRIC_LABEL, DRIVER_LABEL}
        yield from (("pools", name, "labels", key) for key in sorted(labels))
    yield from (("patches", name) for name in spec.get("patches", ()))
    for key, settings in spec.get("operators", {}).items():
        values = leaves(settings["values"]) if settings.get("values") else ()
        yield from (("operators", key, "values", *path) for path, _ in values)
