"""Each platform's back end, and every rule."""

import importlib
import pkgutil
from functools import cache

from gpufleet.extension.built import Built
from gpufleet.features import FEATURES
from gpufleet.findings import RULES, Rule
from gpufleet.model.cluster import Cluster
from gpufleet.spec.repository import Repository

_BACKENDS = ("kubernetes", "slurm", "workstation")


def build(cluster: Cluster, repository: Repository) -> Built:
    """Never raises on a complete cluster, whatever rules it breaks."""
    # Imported on first use, so that no platform pays for another's libraries.
    name = "kubernetes" if cluster.is_kube else cluster.spec.platform
    built: Built = importlib.import_module(f"{__package__}.{name}.build").build(cluster, repository)
    return built


@cache
def load_rules() -> None:
    """Importing a rule declares it. A folder of rules is imported whole, so that none is missed."""
    own = [f"{__package__}.rules", *(f"{__package__}.{name}.rules" for name in _BACKENDS)]
    for package in [*FEATURES.modules("rules"), *map(importlib.import_module, own)]:
        for module in pkgutil.iter_modules(getattr(package, "__path__", ())):
            importlib.import_module(f"{package.__name__}.{module.name}")


def all_rules() -> dict[str, Rule]:
    """Every rule by id, with those that the back ends declare."""
    load_rules()
    for name in _BACKENDS:
        importlib.import_module(f"{__package__}.{name}.build")
    return dict(sorted(RULES.items()))
