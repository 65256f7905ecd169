"""Which of the objects that leave Git the engine deletes, and which stay on the cluster."""

import posixpath

from gpufleet.extension.planning.state import Identity, State
from gpufleet.kube.kinds import kinds
from gpufleet.kube.objects import Object, dig, dig_map, identity
from gpufleet.kube.releases import application_sources
from gpufleet.platforms.kubernetes import argocd, flux
from gpufleet.platforms.kubernetes.engines import BOOTSTRAP, SYNC

UNIT_KINDS = kinds("sync-unit")


def own_objects(state: State, *of_kinds: str) -> list[Object]:
    """The engine's objects that gpufleet wrote, and not a user's manifests."""
    objects = state.of(*of_kinds)
    return [obj for obj in objects if state.components.get(identity(obj)) in (SYNC, BOOTSTRAP)]


def units(state: State) -> dict[str, Object]:
    """The Application or Kustomization that syncs each component."""
    return {
        posixpath.basename(str(source.get("path") or dig(unit, "spec", "path"))): unit
        for unit in own_objects(state, *UNIT_KINDS)
        for source in application_sources(unit)
    }


def left_behind(before: State, after: State) -> list[Identity]:
    old, new = units(before), units(after)

    def is_deleted(key: Identity) -> bool:
        obj, component = before.objects[key], before.components[key]
        if component in new:
            return _prunes(new[component]) and not is_kept(obj, "Prune=false")
        unit = old.get(component)
        if unit is None or not _cascades(unit) or is_kept(obj, "Delete=false"):
            return False
        # A root whose folder is gone fails to sync, and so prunes nothing.
        return SYNC in new and _prunes(new[SYNC]) and not is_kept(unit, "Prune=false")

    return [key for key in before.objects if key not in after.objects and not is_deleted(key)]


def is_kept(obj: Object, option: str) -> bool:
    annotations = dig_map(obj, "metadata", "annotations")
    options = [word.strip() for word in str(annotations.get(argocd.OPTIONS)).split(",")]
    return option in options or annotations.get(flux.PRUNE) == "disabled"


def _prunes(unit: Object) -> bool:
    return bool(dig(unit, "spec", "prune") or dig(unit, "spec", "syncPolicy", "automated", "prune"))


def _cascades(unit: Object) -> bool:
    if unit["kind"] == "Application":
        finalizer = argocd.CASCADE.partition("/")[0]
        return finalizer in str(dig(unit, "metadata", "finalizers"))
    policy = dig(unit, "spec", "deletionPolicy") or "MirrorPrune"
    return _prunes(unit) if policy == "MirrorPrune" else policy != "Orphan"
