"""How a feature tells the rest of gpufleet about itself.

No field has a default, so that nothing can be forgotten in silence.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any, Literal, NamedTuple

from gpufleet.findings import KeyPath
from gpufleet.kube.objects import Object
from gpufleet.model.cluster import Cluster, Workload
from gpufleet.spec import types
from gpufleet.spec.loading import WorkloadFields

# The modules that only some commands need. Each is imported when one of those runs.
Part = Literal["rules", "impacts", "drift", "importing"]


@dataclass(frozen=True, kw_only=True)
class Operator:
    # Its key under `operators` in a spec.
    key: str
    title: str
    # The names of its chart, its OLM package or its Git path, by which an install is recognised.
    names: tuple[str, ...]
    needed: Callable[[types.Spec], bool]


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


@dataclass(frozen=True, kw_only=True)
class WorkloadType:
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
    runs_on_slurm: bool


@dataclass(frozen=True, kw_only=True)
class Feature:
    package: str
    operators: tuple[Operator, ...]
    workload_types: tuple[WorkloadType, ...]
    parts: tuple[Part, ...]


@dataclass(frozen=True)
class Features:
    all: tuple[Feature, ...]

    @cached_property
    def operators(self) -> dict[str, Operator]:
        return {each.key: each for feature in self.all for each in feature.operators}

    @cached_property
    def workload_types(self) -> dict[str, WorkloadType]:
        return {each.name: each for feature in self.all for each in feature.workload_types}

    @cached_property
    def workload_fields(self) -> WorkloadFields:
        return {name: each.fields for name, each in self.workload_types.items()}

    def modules(self, part: Part) -> list[ModuleType]:
        """That part of each feature that has it."""
        packages = [feature.package for feature in self.all if part in feature.parts]
        return [importlib.import_module(f"{package}.{part}") for package in packages]
