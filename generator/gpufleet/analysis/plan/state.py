"""A Kubernetes cluster's objects at one time, wherever they were read from."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from gpufleet.analysis.plan import kustomization
from gpufleet.analysis.plan.fields import embedded
from gpufleet.analysis.plan.model import Snapshot
from gpufleet.extension.built import HASH_LENGTH
from gpufleet.kube.objects import Object, dig, dig_map, identity
from gpufleet.model.cluster import Cluster
from gpufleet.output.overlays import KUSTOMIZATION

Identity = tuple[str, str, str, str]
_HASH = re.compile(rf"-[0-9a-f]{{{HASH_LENGTH}}}$")
# Other projects have kinds of these names too.
_GROUPS = {
    "Application": "argoproj.io",
    "ClusterPolicy": "nvidia.com",
    "IPPool": "nv-ipam.nvidia.com",
    "Job": "batch",
    "Service": "",
    "Subscription": "operators.coreos.com",
}


def kind_of(key: Identity) -> str:
    """The kind, with its group where it only shares the name of one that a plan knows."""
    group, kind, _, _ = key
    return kind if _GROUPS.get(kind, group) == group else f"{kind}.{group}"


def stem(name: str) -> str:
    """A name without its content hash."""
    return _HASH.sub("", name)


@dataclass
class State:
    objects: dict[Identity, Object] = field(default_factory=dict)
    # The component of each object. A dump has none.
    components: dict[Identity, str] = field(default_factory=dict)
    # The cluster's folder, where a chart that is applied by hand has its values.
    files: Mapping[str, bytes] = field(default_factory=dict)
    cluster: Cluster | None = None

    @cached_property
    def _by_kind(self) -> dict[str, list[Object]]:
        kinds: dict[str, list[Object]] = {}
        for key, obj in self.objects.items():
            kinds.setdefault(kind_of(key), []).append(obj)
        return kinds

    def of(self, *kinds: str) -> list[Object]:
        return [obj for kind in kinds for obj in self._by_kind.get(kind, ())]

    def named(self, kind: str, name: object, namespace: object = None) -> Object | None:
        """The one in `namespace` if there is one, else any of that name."""
        found = [obj for obj in self.of(kind) if obj["metadata"]["name"] == name]
        found.sort(key=lambda obj: obj["metadata"].get("namespace") != namespace)
        return found[0] if found else None

    @cached_property
    def gpu_policy(self) -> Object | None:
        """The ClusterPolicy that counts."""
        policies = self.of("ClusterPolicy")
        return min(policies, key=lambda p: dig(p, "status", "state") == "ignored", default=None)

    @property
    def gpu_spec(self) -> dict[str, Any]:
        return dig_map(self.gpu_policy, "spec")

    def gpu_map(self, name: object) -> Object | None:
        """A ConfigMap that a policy names."""
        return self.named("ConfigMap", name, dig(self.gpu_policy, "status", "namespace"))

    def config(self, name: object, key: object) -> Any:
        """One parsed file of such a map."""
        if (cache_key := (str(name), str(key))) not in self._configs:
            self._configs[cache_key] = embedded(dig(self.gpu_map(name), "data", str(key)))
        return self._configs[cache_key]

    @cached_property
    def _configs(self) -> dict[tuple[str, str], Any]:
        return {}

    def plus(self, objects: Iterable[Object]) -> State:
        """With other objects after its own."""
        added = {identity(obj): obj for obj in objects if identity(obj) not in self.objects}
        return State(self.objects | added, self.components, self.files, self.cluster)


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
