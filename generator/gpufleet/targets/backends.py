"""Finds a platform's back end: the `build` function of `targets/<name>/build.py`."""

from __future__ import annotations

import importlib
import pkgutil
from typing import Protocol, cast

from gpufleet import targets
from gpufleet.model.cluster import Cluster
from gpufleet.spec.repository import Repository
from gpufleet.targets.built import Built


class Backend(Protocol):
    def build(self, cluster: Cluster, repository: Repository) -> Built:
        """Never raises on a complete cluster, whatever rules it breaks."""


def _backend(name: str) -> Backend:
    return cast(Backend, importlib.import_module(f"{targets.__name__}.{name}.build"))


def backend_of(cluster: Cluster) -> Backend:
    """Imported on first use, so that no platform pays for another's libraries."""
    return _backend("kubernetes" if cluster.is_kube else cluster.spec.platform)


def load_backends() -> None:
    for module in pkgutil.iter_modules(targets.__path__):
        if module.ispkg:
            _backend(module.name)
