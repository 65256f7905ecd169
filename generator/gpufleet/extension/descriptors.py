"""How a feature tells the rest of gpufleet about itself.

No field has a default, so that nothing can be forgotten in silence.
"""

import importlib
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from graphlib import TopologicalSorter
from types import ModuleType
from typing import Annotated, Any, Literal, NamedTuple, cast

import msgspec
from msgspec import Struct

from gpufleet.catalog.stacks import Stack
from gpufleet.extension.built import Built
from gpufleet.extension.operands import Operands
from gpufleet.findings import KeyPath
from gpufleet.kube.objects import Object
from gpufleet.model.cluster import Cluster, Workload
from gpufleet.model.operators import Install
from gpufleet.spec import types
from gpufleet.spec.fields import doc
from gpufleet.spec.loading import FeatureFields

# The modules that only some commands need. Each is imported when one of those runs.
Part = Literal["rules", "impacts", "drift", "importing", "explaining", "verifying"]
# When a feature may change what others have built: before the patches, after them, or once the
# objects are final, when only what `capacity` reads of them may change.
Stage = Literal["built", "patched", "final"]
# The component that comes first, and that no feature owns.
NAMESPACES = "namespaces"


class Operator(Struct, frozen=True, kw_only=True):
    # Its key under `operators` in a spec.
    key: str
    title: str
    # The names of its chart, its OLM package or its Git path, by which an install is recognised.
    names: tuple[str, ...]
    needed: Callable[[types.Spec], bool]
    # The keys under `operators.<key>`, and their description in the spec's reference.
    settings: type[types.Operator]
    description: str
    # None where the stack cannot install it on this platform. Its feature's rules then say so.
    install: Callable[[types.Spec, Stack], Install | None]
    # As in a FeatureComponent, for the component that installs it.
    waits_for: tuple[str, ...]
    after: tuple[str, ...]
    # Whether its driver needs the package mirror's files. None if it runs no driver.
    compiles_driver: Callable[[Cluster], bool] | None

    @property
    def component(self) -> str:
        return f"{re.sub('(?=[A-Z])', '-', self.key).lower()}-operator"


class FeatureComponent(Struct, frozen=True, kw_only=True):
    """A folder of objects that a feature adds to a cluster's tree, unless it builds none."""

    name: str
    build: Callable[[Cluster], list[Object]]
    # The part of the spec that findings about its objects point at.
    path: KeyPath
    # The components that must be ready first. They become Flux's `dependsOn`.
    waits_for: tuple[str, ...]
    # The components that it only follows. Argo CD's sync waves come from both lists.
    after: tuple[str, ...]
    # Which workloads wait for it.
    awaited_by: Literal["all", "on-fabric", "none"]
    # The kinds whose names end in a hash of their content, since an edit would go unnoticed.
    hashed_kinds: tuple[str, ...]
    # Given its objects in a cluster that says nothing: those that go into the Kustomize base.
    base: Callable[[list[Object]], list[Object]]


class CustomResource(Struct, frozen=True, kw_only=True):
    """A kind that a feature's operator reads, and that needs more than to be written out."""

    group: str
    kind: str
    # A Lua script for Argo CD.
    health_check: str | None
    # The images that it names outside pod templates.
    operands: Callable[[Cluster, Built, Object], Operands] | None
    # Where it names a ConfigMap that has a hash, and whether that map must outlive its removal.
    config_maps: dict[tuple[str, ...], Literal["pruned", "retained"]]


class MissingKey(NamedTuple):
    key: str
    fix: str
    # The key that needs it, if it is not the workload as a whole.
    needed_by: KeyPath = ()


class Download(NamedTuple):
    """A file that a pod fetches when it starts."""

    # Such as `model`.
    what: str
    # The key that gives its URL, below the workload.
    key: KeyPath
    url: str
    # For a copy of a known public file: that file's version and URL.
    copy_of: tuple[str, str] | None


class SlurmLaunch(NamedTuple):
    """How a batch script starts the workload's command."""

    tasks_per_node: int
    # Lines of Bash that come before the user's variables, which so beat them.
    lines: list[str]
    # The words that stand before the command.
    prefix: list[str]


class WorkloadType(Struct, frozen=True, kw_only=True):
    name: str
    # Its keys. The functions that follow, up to `build`, are given an instance of this class.
    fields: type[types.Workload]
    # How many pods hold its GPUs.
    pods: Callable[[Any], int]
    missing_keys: Callable[[Any], Iterable[MissingKey]]
    # Whether it gets a Service of its own name, from gpufleet or from its operator.
    has_service: Callable[[Any], bool]
    # The claims that it makes beside those of `volumes`, by the key that describes each.
    claims: Callable[[Any], dict[str, types.Storage]]
    downloads: Callable[[Any], Iterable[Download]]
    # What it needs that gpufleet cannot set up, as phrases for the cluster's README.
    prerequisites: Callable[[Any], Iterable[str]]
    build: Callable[[Cluster, Workload], list[Object]]
    # The key of the operator that runs it.
    operator: str | None
    # Whether its pods work as one, and so exchange data through the fabric and /dev/shm.
    is_distributed: bool
    # What it needs root for, as Linux capabilities.
    capabilities: tuple[str, ...]
    # None if it does not run on Slurm.
    slurm_launch: Callable[[Workload], SlurmLaunch] | None


class Feature(Struct, frozen=True, kw_only=True):
    package: str
    operators: tuple[Operator, ...]
    components: tuple[FeatureComponent, ...]
    custom_resources: tuple[CustomResource, ...]
    workload_types: tuple[WorkloadType, ...]
    # What a cluster needs that gpufleet cannot set up, as sentences for its README.
    prerequisites: Callable[[Cluster, Built], Iterable[str]] | None
    amendments: Mapping[Stage, Callable[[Cluster, Built], None]]
    parts: tuple[Part, ...]


class Features(Struct, frozen=True, dict=True):
    all: tuple[Feature, ...]

    @cached_property
    def operators(self) -> dict[str, Operator]:
        return {each.key: each for feature in self.all for each in feature.operators}

    @cached_property
    def workload_types(self) -> dict[str, WorkloadType]:
        return {each.name: each for feature in self.all for each in feature.workload_types}

    @cached_property
    def components(self) -> dict[str, FeatureComponent]:
        return {each.name: each for feature in self.all for each in feature.components}

    @cached_property
    def custom_resources(self) -> dict[str, CustomResource]:
        return {each.kind: each for feature in self.all for each in feature.custom_resources}

    @cached_property
    def depths(self) -> dict[str, int]:
        """How long a chain of components comes before each.

        It counts those that a cluster lacks too, so that a change to a spec moves no component.
        """
        earlier = {op.component: op.waits_for + op.after for op in self.operators.values()}
        earlier |= {name: each.waits_for + each.after for name, each in self.components.items()}
        depths = {NAMESPACES: 0}
        for name in TopologicalSorter(earlier).static_order():
            if name != NAMESPACES:
                depths[name] = 1 + max(depths[other] for other in (NAMESPACES, *earlier[name]))
        return depths

    @cached_property
    def fields(self) -> FeatureFields:
        keys = [
            (key, cast(Any, Annotated)[each.settings, doc(each.description)], each.settings())
            for key, each in self.operators.items()
        ]
        operators = msgspec.defstruct("Operators", keys, bases=(types.Operators,))
        workloads = {name: each.fields for name, each in self.workload_types.items()}
        return FeatureFields(cast(type[types.Operators], operators), workloads)

    def amend(self, stage: Stage, cluster: Cluster, built: Built) -> None:
        for feature in self.all:
            if amendment := feature.amendments.get(stage):
                amendment(cluster, built)

    def modules(self, part: Part) -> list[ModuleType]:
        """That part of each feature that has it."""
        packages = [feature.package for feature in self.all if part in feature.parts]
        return [importlib.import_module(f"{package}.{part}") for package in packages]
