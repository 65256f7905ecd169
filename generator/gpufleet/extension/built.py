"""What a back end returns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from gpufleet.findings import Finding, KeyPath, Place
from gpufleet.kube.objects import Object
from gpufleet.model.capacity import Demand

# Of the hash that ends the name of a job or a config.
HASH_LENGTH = 8
DriverSuffix = Literal["gpu", "gpu-precompiled", "nic", "nic-precompiled"]


@dataclass
class Chart:
    """A Helm release, which each engine renders in its own way."""

    repo: str
    name: str
    version: str
    namespace: str
    values: dict[str, Any]
    # False for a chart whose DaemonSet would let one sick node fail the release.
    wait: bool = True
    # True for a chart whose delete hook takes running things with it.
    retained: bool = False


@dataclass
class GitSource:
    """A Kustomize folder in someone else's Git repository."""

    repo: str
    revision: str
    path: str
    # Kustomize's `images` entries and JSON 6902 `patches`, and another namespace if any.
    images: list[dict[str, str]] = field(default_factory=list)
    patches: list[dict[str, Any]] = field(default_factory=list)
    namespace: str | None = None


@dataclass
class Component:
    """One folder of a cluster's tree, and one unit of sync."""

    name: str
    objects: list[Object] = field(default_factory=list)
    # The components that must come first. Those that the cluster lacks are passed over.
    after: tuple[str, ...] = ()
    source: Chart | GitSource | None = None
    installs_operator: bool = False
    # Only workloads take their objects with them when they are removed.
    cascades: bool = False
    # The part of the spec that it comes from.
    path: KeyPath = ()


class Origin(NamedTuple):
    """The part of the spec behind an object, and for a carried one its place in its own file."""

    path: KeyPath
    place: Place | None = None
    # The names of the patches that changed it, in order.
    patches: tuple[str, ...] = ()
    # For a name that ends in a hash of the content: the name without it.
    stem: str | None = None


class ImageUse(NamedTuple):
    """An image that the cluster pulls, by its public name."""

    # With its host.
    name: str
    # `:tag`, `@digest` or both.
    version: str
    origin: Origin
    # For a driver: how its operator completes the tag, and the pools whose nodes run it.
    suffix: DriverSuffix | None = None
    pools: tuple[str, ...] = ()


@dataclass
class ImageUses:
    uses: list[ImageUse] = field(default_factory=list)
    # Sentences about images that the objects do not tell.
    unknown: list[str] = field(default_factory=list)


@dataclass
class Built:
    # In sync order, ending with `sync` and `bootstrap`. Empty outside Kubernetes.
    components: list[Component] = field(default_factory=list)
    # Files that are not objects, by their path in the cluster's folder.
    files: dict[str, str] = field(default_factory=dict)
    executables: set[str] = field(default_factory=set)
    # What capacity places, and each namespace's quota.
    demands: list[Demand] = field(default_factory=list)
    quotas: dict[str, dict[str, int]] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    # By id(): objects are changed in place, and are not hashable.
    origins: dict[int, Origin] = field(default_factory=dict)
    # With `airgap` only: the images as they were named before they moved to the mirror.
    mirrored: ImageUses | None = None

    def objects(self, *kinds: str) -> Iterator[Object]:
        """The objects of these kinds, or all of them."""
        for component in self.components:
            for obj in component.objects:
                if not kinds or obj["kind"] in kinds:
                    yield obj

    def origin(self, obj: Object) -> Origin:
        return self.origins[id(obj)]
