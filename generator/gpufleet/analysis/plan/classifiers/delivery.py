"""Argo CD's and Flux's own objects. The charts in them are the operators' classifier's."""

from collections.abc import Iterator

from gpufleet.analysis.plan.pruning import UNIT_KINDS, own_objects, units
from gpufleet.extension.planning.changes import Change, Impact
from gpufleet.extension.planning.comparison import Comparison, change
from gpufleet.extension.planning.edits import Edit, edits, in_words, look_up
from gpufleet.kube.kinds import kinds
from gpufleet.kube.objects import Object, describe, dig, dig_map, identity
from gpufleet.kube.releases import application_sources
from gpufleet.platforms.kubernetes.engines import BOOTSTRAP, SYNC

# How and when things are synced, and not what.
_SCHEDULE = dict.fromkeys(
    (
        *("project", "syncPolicy", "ignoreDifferences", "revisionHistoryLimit", "info"),
        *("interval", "retryInterval", "timeout", "dependsOn", "wait", "suspend", "secretRef"),
        *("healthChecks", "healthCheckExprs", "prune", "deletionPolicy", "install", "upgrade"),
        *("maxHistory", "driftDetection", "layerSelector", "certSecretRef"),
        *("sourceRepos", "destinations", "clusterResourceWhitelist"),
    ),
    True,
) | {"syncPolicy.syncOptions": False, "upgrade.force": False, "upgrade.remediation": False}
_IN_RELEASE = (
    *("source", "destination.namespace", "chart", "chartRef", "values", "valuesFrom", "url", "ref"),
    *("releaseName", "postRenderers", "images", "patches", "targetNamespace"),
)
_TRANSFORMS = (
    *("kustomize", "plugin", "patches", "images", "components", "postBuild"),
    *("targetNamespace", "namePrefix", "nameSuffix"),
)
_ELSEWHERE = "The engine will sync something else, or to another place, which a plan cannot see."


def changes(c: Comparison) -> Iterator[Change]:
    installs = {
        identity(obj)
        for side in c.all_installs
        for install in side
        for obj in install.objects
        if obj["kind"] != "Subscription"
    }
    ours = [obj for state in (c.before, c.after) for obj in own_objects(state, *kinds("engine"))]
    keys = dict.fromkeys([*map(identity, ours), *sorted(installs)])
    components = set(c.before.components.values())
    synced = {identity(unit) for name, unit in units(c.before).items() if name in components}
    moved = list(_moved(c))
    found: dict[tuple[Impact, str], list[Object]] = {}
    for key in keys:
        old, new = c.before.objects.get(key), c.after.objects.get(key)
        # The removal of one that synced something else is for the general classifier.
        if new or key in installs or key in synced or (old and old["kind"] not in UNIT_KINDS):
            c.claim([old, new])
        for edit in edits(old.get("spec"), new.get("spec")) if old and new else ():
            if new and not (key in installs and edit.under(*_IN_RELEASE)):
                is_quiet = look_up(edit, _SCHEDULE, False) and not _resumes(edit)
                impact: Impact = "none" if is_quiet else "unknown"
                found.setdefault((impact, _in_words(edit)), []).append(new)
    yield from moved
    yield from _transformed(c)
    for impact in ("unknown", "none"):
        alike = {words: objects for (each, words), objects in found.items() if each == impact}
        if alike and not moved:
            objects = [obj for some in alike.values() for obj in some]
            groups, reason = (c.groups, _ELSEWHERE) if impact == "unknown" else ([], "")
            if any(c.after.components.get(identity(obj)) == BOOTSTRAP for obj in objects):
                reason = f"{reason} Apply {BOOTSTRAP}/ again by hand.".strip()
            yield change(f"gitops: {in_words(alike)}", impact, groups, reason, objects)


def _resumes(edit: Edit) -> bool:
    """Whatever was committed while syncing or pruning was off then takes effect."""
    if edit.under("syncPolicy.automated.enabled"):
        return edit.old is False
    is_on = edit.under("prune", "syncPolicy.automated") and edit.new is not None and not edit.old
    return bool(is_on or (edit.under("suspend") and edit.old))


def _transformed(c: Comparison) -> Iterator[Change]:
    """Components that the engine edits once more, so that the cluster gets other objects."""
    for name, unit in units(c.after).items():
        settings = [dig_map(unit, "spec"), *application_sources(unit)]
        if not (keys := [key for key in _TRANSFORMS if any(each.get(key) for each in settings)]):
            continue
        old, new = (
            [obj for key, obj in state.objects.items() if state.components.get(key) == name]
            for state in (c.before, c.after)
        )
        if old != new and not c.is_live:
            reason = "A plan does not apply that, so the cluster may get other objects than it saw."
            summary = f"{name}/ changes, and {describe(unit)} has {in_words(keys)}"
            yield change(summary, "unknown", c.groups, reason, [unit])


def _in_words(edit: Edit) -> str:
    """A path differs for each component, and holds the cluster's name."""
    return "the path changes" if edit.path[-1:] == ("path",) else str(edit)


def _moved(c: Comparison) -> Iterator[Change]:
    """Components that go on under another Application or Kustomization, or under none."""
    if c.is_live:
        return
    old = units(c.before)
    new = {name: unit for name, unit in units(c.after).items() if identity(unit) not in c.left}
    lives = set(c.after.components.values())
    lost = [
        unit
        for name, unit in old.items()
        if name in lives and (name not in new or identity(new[name]) != identity(unit))
    ]
    if lost:
        reason = "The old engine may delete the workloads before the new one takes them over."
        summary = f"gitops: {_engine(old)} to {_engine(new)}"
        if _engine(old) == _engine(new):
            summary = f"gitops: {in_words(u['metadata']['name'] for u in lost)} no longer syncs"
        yield change(summary, "unknown", c.groups, reason, lost)
    elif new and c.before.objects and not old:
        reason = f"Apply {BOOTSTRAP}/ by hand, and the engine takes the objects over."
        yield change(f"gitops: no engine to {_engine(new)}", "none", (), reason)


def _engine(all_units: dict[str, Object]) -> str:
    root = all_units.get(SYNC) or next(iter(all_units.values()), None)
    if root is None:
        return "no engine"
    name = "Argo CD" if root["kind"] == "Application" else "Flux"
    return f"{name} in {dig(root, 'metadata', 'namespace')}"
