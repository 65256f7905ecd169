"""Reads a cluster's objects from its compiled spec, or from its committed overlays."""

import re
from collections.abc import Mapping

from gpufleet.analysis.plan import kustomization
from gpufleet.extension.built import HASH_LENGTH
from gpufleet.extension.planning.changes import Snapshot
from gpufleet.extension.planning.state import State
from gpufleet.kube.objects import Object, identity
from gpufleet.output.overlays import KUSTOMIZATION

_HASH = re.compile(rf"-[0-9a-f]{{{HASH_LENGTH}}}$")


def stem(name: str) -> str:
    """A name without its content hash."""
    return _HASH.sub("", name)


def compiled_state(snapshot: Snapshot) -> State:
    components = snapshot.built.components if snapshot.built else []
    return _state(snapshot, {component.name: component.objects for component in components})


def committed_state(
    snapshot: Snapshot, overlays: Mapping[str, bytes], alike: Snapshot | None = None
) -> State:
    """`overlays` has files by their path below overlays/. Raises `Unbuildable`.

    `alike` is a compiled cluster on the same bases. A component with its files is not read again.
    """
    known = {}
    if alike and alike.built:
        edited = {
            f.partition("/")[0] for f, data in alike.files.items() if snapshot.files.get(f) != data
        }
        known = {
            component.name: component.objects
            for component in alike.built.components
            if component.name not in edited and f"{component.name}/{KUSTOMIZATION}" in alike.files
        }
    folders = [file.partition("/") for file in snapshot.files]
    built = {
        name: known.get(name) or kustomization.build(overlays, f"{snapshot.name}/{name}")
        for name, _, rest in folders
        if rest == KUSTOMIZATION
    }
    return _state(snapshot, built)


def _state(snapshot: Snapshot, components: Mapping[str, list[Object]]) -> State:
    state = State(files=snapshot.files, cluster=snapshot.cluster)
    for name, objects in components.items():
        for obj in objects:
            state.objects[identity(obj)] = obj
            state.components[identity(obj)] = name
    return state
