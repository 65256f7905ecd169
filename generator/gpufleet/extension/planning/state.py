"""A Kubernetes cluster's objects and operators at one time, wherever they were read from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from msgspec import Struct

from gpufleet.extension.planning.nodes import NodeView
from gpufleet.extension.versions import release_line
from gpufleet.kube.kinds import groups
from gpufleet.kube.objects import Object, dig, dig_map, identity
from gpufleet.kube.selector_index import SelectorIndex
from gpufleet.kube.selectors import Match, Selector
from gpufleet.model.cluster import Cluster

Identity = tuple[str, str, str, str]


def kind_of(key: Identity) -> str:
    """The kind, with its group where it only shares the name of one that a plan knows."""
    group, kind, _, _ = key
    return kind if groups("common-name").get(kind, group) == group else f"{kind}.{group}"


class Install(Struct, frozen=True):
    key: str
    title: str
    # `version`, `repo`, `namespace`, `name`, and `values` or what else its kind of install has.
    settings: dict[str, Any]
    # The object that installs it, then its sources. None for one that is applied by hand.
    objects: tuple[Object, ...] = ()

    @property
    def values(self) -> dict[str, Any]:
        return dig_map(self.settings, "values")

    @property
    def line(self) -> tuple[int, ...]:
        """`v26.7.1` as (26, 7). Empty for a channel such as `stable`."""
        version = self.settings.get("channel") or self.settings.get("version")
        return release_line(str(version)) or ()


class State(Struct, dict=True):
    objects: dict[Identity, Object] = {}
    # The component of each object. A dump has none.
    components: dict[Identity, str] = {}
    # The cluster's folder, where a chart that is applied by hand has its values.
    files: Mapping[str, bytes] = {}
    cluster: Cluster | None = None

    @cached_property
    def _by_kind(self) -> dict[str, list[Object]]:
        kinds: dict[str, list[Object]] = {}
        for key, obj in self.objects.items():
            kinds.setdefault(kind_of(key), []).append(obj)
        return kinds

    def of(self, *kinds: str) -> list[Object]:
        return [obj for kind in kinds for obj in self._by_kind.get(kind, ())]

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], list[Object]]:
        names: dict[tuple[str, str], list[Object]] = {}
        for key, obj in self.objects.items():
            names.setdefault((kind_of(key), obj["metadata"]["name"]), []).append(obj)
        return names

    @cached_property
    def _indexes(self) -> dict[str, SelectorIndex[Object]]:
        return {}

    def selecting(
        self, kind: str, read: Callable[[Any], Selector], view: NodeView
    ) -> Iterator[tuple[Object, Match]]:
        """Those of a kind that may take these nodes. `read` reads that kind's `nodeSelector`."""
        if kind not in self._indexes:
            entries = ((obj, read(dig(obj, "spec", "nodeSelector"))) for obj in self.of(kind))
            self._indexes[kind] = SelectorIndex(entries)
        return self._indexes[kind].matching(view.labels, view.known)

    def named(self, kind: str, name: object, namespace: object = None) -> Object | None:
        """The one in `namespace` if there is one, else any of that name."""
        found = self._by_name.get((kind, name), []) if isinstance(name, str) else []
        return min(found, key=lambda o: o["metadata"].get("namespace") != namespace, default=None)

    def plus(self, objects: Iterable[Object]) -> State:
        """With other objects after its own."""
        added = {identity(obj): obj for obj in objects if identity(obj) not in self.objects}
        return State(self.objects | added, self.components, self.files, self.cluster)
