"""Which operators a spec needs, where they run, and who installs them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from gpufleet.catalog.stacks import stacks
from gpufleet.model.cluster import Operator
from gpufleet.spec import types

if TYPE_CHECKING:
    from gpufleet.extension.descriptors import Features

# Where the SR-IOV operator's own chart is usually installed.
STANDALONE = "sriov-network-operator"


def resolve_operators(spec: types.Spec, features: Features) -> dict[str, Operator]:
    if spec.stack is None:
        return {}
    stack = stacks()[spec.stack]
    is_openshift = spec.platform == "openshift"
    operators: dict[str, Operator] = {}
    for key in (key for key, each in features.operators.items() if each.needed(spec)):
        settings: types.Operator = getattr(spec.operators, key)
        installed = settings.manage == "all"
        if key == "mpi":
            namespace = stack.git["mpi"].namespace
        elif is_openshift:
            namespace = stack.packages[key].namespace
        elif key == "sriov":
            namespace = STANDALONE if _is_standalone(spec) else operators["network"].namespace
            installed = installed and operators["network"].installed
        else:
            namespace = stack.charts[key].namespace
        configured = settings.manage != "none"
        operators[key] = Operator(key, settings.namespace or namespace, installed, configured)
    return operators


def vf_prefix(spec: types.Spec) -> str:
    """The prefix of SR-IOV resources: NVIDIA's chart changes it, and no other install does."""
    if spec.platform == "openshift":
        return "openshift.io"
    default = "openshift.io" if _is_standalone(spec) else "nvidia.com"
    return spec.operators.sriov.resource_prefix or default


def _is_standalone(spec: types.Spec) -> bool:
    """Whether someone else's SR-IOV operator runs beside the network chart that we install."""
    return spec.operators.sriov.manage != "all" and spec.operators.network.manage == "all"
