"""What a back end returns."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from msgspec import Struct

from gpufleet.extension.operands import DriverTag
from gpufleet.findings import Finding, KeyPath, Place
from gpufleet.kube.objects import Object, pod_templates
from gpufleet.model.demand import Demand
from gpufleet.model.queues import Queues

# Of the hash that ends the name of a job or a config.
HASH_LENGTH = 8


class Chart(Struct):
    """A Helm release, which each engine renders in its own way."""

    repo: str
    name: str
    version: str
    namespace: str
    values: dict[str, Any]
    wait: bool
    retained: bool
    owns_crds: bool


class GitSource(Struct):
    """A Kustomize folder in someone else's Git repository."""

    repo: str
    revision: str
    path: str
    # Kustomize's `images` entries and JSON 6902 `patches`, and another namespace if any.
    images: list[dict[str, str]]
    patches: list[dict[str, Any]]
    namespace: str | None


class Component(Struct):
    """One folder of a cluster's tree, and one unit of sync."""

    name: str
    objects: list[Object] = []
    # The components that must be ready first. Those that the cluster lacks are passed over.
    waits_for: tuple[str, ...] = ()
    source: Chart | GitSource | None = None
    installs_operator: bool = False
    # Only workloads take their objects with them when they are removed.
    cascades: bool = False
    # The part of the spec that it comes from.
    path: KeyPath = ()


class Edit(NamedTuple):
    # The key of the patch, or of the workload's `pod`.
    by: KeyPath
    # The keys and values that it added, changed or removed, with the keys that lead to them.
    terms: frozenset[str]


def edit_between(old: Object, new: Object, by: KeyPath) -> Edit:
    return Edit(by, frozenset(_changed_terms(old, new)))


def _changed_terms(old: Any, new: Any) -> Iterator[str]:
    """None stands for what is absent."""
    if old == new:
        return
    yield from (str(side) for side in (old, new) if not isinstance(side, dict | list | None))
    was, now = (side if isinstance(side, dict) else {} for side in (old, new))
    for key in was.keys() | now.keys():
        if was.get(key) != now.get(key):
            yield key
            yield from _changed_terms(was.get(key), now.get(key))
    before, after = (side if isinstance(side, list) else [] for side in (old, new))
    for gone, added in zip_longest(_without(before, after), _without(after, before)):
        # A container or a variable is known by its name, as a map's entry is by its key.
        yield from (str(e["name"]) for e in (gone, added) if isinstance(e, dict) and "name" in e)
        yield from _changed_terms(gone, added)


def _without(entries: list[Any], others: list[Any]) -> list[Any]:
    """Each of `others` cancels one equal entry, so that a repeated entry counts as a change."""
    left = Counter(map(repr, others))
    kept = []
    for entry in entries:
        left[text := repr(entry)] -= 1
        if left[text] < 0:
            kept.append(entry)
    return kept


class Origin(NamedTuple):
    """The part of the spec behind an object, and for a carried one its place in its own file."""

    path: KeyPath
    place: Place | None = None
    # What a workload's `pod` and the patches did to it, in order.
    edits: tuple[Edit, ...] = ()
    # For a name that ends in a hash of the content: the name without it.
    stem: str | None = None

    @property
    def patches(self) -> tuple[str, ...]:
        """The names of the patches that were applied to it, in order."""
        if not self.edits:
            return ()
        return tuple(str(edit.by[1]) for edit in self.edits if edit.by[0] == "patches")


class TracedObject(Object):
    """An object that carries its origin through every change that is made to it in place."""

    __slots__ = ("origin",)

    def __init__(self, obj: Object, origin: Origin) -> None:
        super().__init__(obj)
        self.origin = origin


def traced(obj: Object) -> TracedObject:
    assert isinstance(obj, TracedObject), "only the objects of a built cluster have an origin"
    return obj


class ImageUse(NamedTuple):
    """An image that the cluster pulls, by its public name."""

    # With its host.
    name: str
    # `:tag`, `@digest` or both.
    version: str
    origin: Origin
    driver: DriverTag | None


class ImageUses(Struct):
    uses: list[ImageUse] = []
    # Sentences about images that the objects do not tell.
    unknown: list[str] = []


class Built(Struct, dict=True):
    # In sync order, ending with `sync` and `bootstrap`. Empty outside Kubernetes.
    components: list[Component] = []
    # Files that are not objects, by their path in the cluster's folder.
    files: dict[str, str] = {}
    executables: set[str] = set()
    # What capacity places, and each namespace's quota.
    demands: list[Demand] = []
    quotas: dict[str, dict[str, int]] = {}
    queues: Queues | None = None
    findings: list[Finding] = []
    # With `airgap` only: the images as they were named before they moved to the mirror.
    mirrored: ImageUses | None = None
    _by_kind: dict[str, list[Object]] | None = None

    def objects(self, *kinds: str) -> Iterator[Object]:
        """The objects of these kinds, or all of them."""
        if (index := self._by_kind) is not None:
            found = [index[kind] for kind in kinds or ("",) if kind in index]
            if len(found) < 2:
                return iter(found[0] if found else ())
        every = chain.from_iterable(component.objects for component in self.components)
        return (obj for obj in every if obj["kind"] in kinds) if kinds else every

    def seal(self) -> None:
        """Says that no object will come, go or change its kind, so that they can be indexed."""
        index: dict[str, list[Object]] = {"": list(self.objects())}
        for obj in index[""]:
            index.setdefault(obj["kind"], []).append(obj)
        self._by_kind = index

    @cached_property
    def with_pods(self) -> list[Object]:
        """The objects that have a pod template. Only for after `seal`."""
        return [obj for obj in self.objects() if any(pod_templates(obj))]

    def of_workload(self, name: str) -> Component:
        return self._by_path["workloads", name]

    @cached_property
    def _by_path(self) -> dict[KeyPath, Component]:
        return {component.path: component for component in self.components}

    def origin(self, obj: Object) -> Origin:
        return obj.origin if type(obj) is TracedObject else traced(obj).origin
