"""The stack against the platform, and where each operator is installed from and to."""

from __future__ import annotations

import re
from collections.abc import Iterator

from gpufleet.catalog.stacks import VersionSpan
from gpufleet.extension.rules import Problem, checks_model, declare
from gpufleet.model.cluster import Cluster, version_tuple
from gpufleet.platforms.kubernetes.engines import engine_namespace
from gpufleet.spec import types
from gpufleet.spec.fields import SUBDOMAIN

_SUPPORT = "NVIDIA/cloud-native-docs gpu-operator/platform-support.rst"
_NAMES = {"openshift": "OpenShift", "kubernetes": "Kubernetes"}
# The first chart that can leave the ClusterPolicy to us.
_FIRST_CHART = (26, 7)

NOT_SUPPORTED = declare(
    "version-not-supported",
    "error",
    reason="OpenShift's catalog holds an operator only for the versions that its bundle declares, "
    "and a chart before 26.7 always makes a ClusterPolicy of its own.",
    fix="Use a `stack` and operator versions that go with the platform's `version`.",
    source="NVIDIA/gpu-operator and Mellanox/network-operator bundle/metadata/annotations.yaml",
)
NOT_TESTED = declare(
    "version-not-tested",
    "warning",
    reason="NVIDIA does not list this Kubernetes version for the stack, or the operator is not of "
    "the line that gpufleet builds and checks the policy for.",
    fix="Use versions that go with the stack.",
    source=_SUPPORT,
)
WRONG_REPO = declare(
    "operator-repo-invalid",
    "error",
    reason="`repo` is a CatalogSource's name under OLM, a chart repository under Helm, and a Git "
    "URL for the MPI operator.",
    fix="Give the kind of address that this operator is installed from.",
    source="gpufleet's spec format",
)
WRONG_NAMESPACE = declare(
    "operator-namespace-unusable",
    "error",
    reason="The operator cannot run in this namespace, or would not see its objects there.",
    fix="Remove `namespace`, or give the operator one of its own.",
    source="OLM's OperatorGroups; kubeflow/mpi-operator manifests/overlays/standalone/",
)


def _settings(cluster: Cluster, key: str) -> types.Operator:
    settings: types.Operator = getattr(cluster.spec.operators, key)
    return settings


def _is_within(version: str | None, span: VersionSpan) -> bool:
    return version_tuple(span[0]) <= version_tuple(version) <= version_tuple(span[1])


def _line(version: str | None) -> tuple[int, ...] | None:
    """The release line of a version or a channel such as v26.7; None for `stable`."""
    match = re.match(r"v?([0-9]{1,9})\.([0-9]{1,9})", version or "")
    return (int(match[1]), int(match[2])) if match else None


def _is_stacks_own(cluster: Cluster, key: str) -> bool:
    pins = ("version", "channel", "repo")
    return cluster.installs(key) and not any(cluster.source.has("operators", key, p) for p in pins)


@checks_model(NOT_SUPPORTED)
def stack_runs_on_the_platform(cluster: Cluster) -> Iterator[Problem]:
    spec, name = cluster.spec, _NAMES[cluster.spec.platform]
    span = cluster.stack.platforms[spec.platform]
    network = cluster.stack.packages["network"].openshift
    if version_tuple(spec.version)[0] != version_tuple(span[0])[0]:
        fix = f'Set `version` to that of {name} itself, such as "{span[1]}".'
        yield Problem(("version",), f"{spec.version} is not a version of {name}", fix)
    elif not cluster.is_openshift:
        return
    elif _is_stacks_own(cluster, "gpu") and not _is_within(spec.version, span):
        message = f"stack {spec.stack} is for {name} {span[0]} to {span[1]}, not {spec.version}"
        yield Problem(("version",), message)
    elif network and _is_stacks_own(cluster, "network") and not _is_within(spec.version, network):
        message = (
            f"the stack's Network Operator is for {name} {network[0]} to {network[1]}, "
            f"not {spec.version}"
        )
        fix = "Set `operators.network.channel` to one that your catalog has."
        yield Problem(("version",), message, fix)


@checks_model(NOT_SUPPORTED)
def operator_versions_can_be_installed(cluster: Cluster) -> Iterator[Problem]:
    for key in filter(cluster.installs, ("gpu", "network")):
        settings: types.PackagedOperator = getattr(cluster.spec.operators, key)
        line, path = _line(settings.version), ("operators", key, "version")
        channel = settings.channel or cluster.stack.packages[key].channel
        if line and cluster.is_openshift and line > (_line(channel) or line):
            fix = "Set `channel` to the version's own line."
            yield Problem(path, f"channel {channel} has no version {settings.version}", fix)
        elif line and not cluster.is_openshift and key == "gpu" and line < _FIRST_CHART:
            yield Problem(path, f"chart {settings.version} would make a second ClusterPolicy")


@checks_model(NOT_TESTED)
def versions_go_with_the_stack(cluster: Cluster) -> Iterator[Problem]:
    spec, gpu = cluster.spec, cluster.spec.operators.gpu
    span = cluster.stack.platforms[spec.platform]
    is_kubernetes = not cluster.is_openshift and version_tuple(spec.version)[0] == 1
    if is_kubernetes and not _is_within(spec.version, span):
        message = f"stack {spec.stack} is for Kubernetes {span[0]} to {span[1]}, not {spec.version}"
        yield Problem(("version",), message)
    key, pin = ("channel", gpu.channel) if cluster.is_openshift else ("version", gpu.version)
    line = _line(pin) if cluster.installs("gpu") else None
    if line and line != _line(spec.stack) and (cluster.is_openshift or line >= _FIRST_CHART):
        yield Problem(("operators", "gpu", key), f"{pin} is not of the stack's line, {spec.stack}")


@checks_model(WRONG_REPO)
def repos_are_of_the_right_sort(cluster: Cluster) -> Iterator[Problem]:
    for key in filter(cluster.installs, cluster.operators):
        if key == "mpi":
            shape, sort = r"(?:https?|ssh)://.+|[^/:@]+@[^/:]+:.+", "a Git URL"
        elif cluster.is_openshift:
            shape, sort = SUBDOMAIN, "the name of a CatalogSource in openshift-marketplace"
        elif key == "sriov":
            continue
        else:
            shape, sort = r"(?:https?|oci)://.+", "an https:// or oci:// chart repository"
        if (repo := _settings(cluster, key).repo) and not re.fullmatch(shape, repo):
            yield Problem(("operators", key, "repo"), f"this is not {sort}", f"Give {sort}.")


@checks_model(WRONG_NAMESPACE)
def namespaces_can_hold_their_operators(cluster: Cluster) -> Iterator[Problem]:
    for key, operator in cluster.operators.items():
        if operator.installed and (reason := _unusable(cluster, key, operator.namespace)):
            message = f"the {key} operator cannot be installed in {operator.namespace}: {reason}"
            yield Problem(("operators", key, "namespace"), message)


def _unusable(cluster: Cluster, key: str, namespace: str) -> str | None:
    if not _settings(cluster, key).namespace:
        return None
    sharing = {other for other, op in cluster.operators.items() if op.namespace == namespace}
    if key == "sriov" and not cluster.is_openshift and "network" not in sharing:
        return f"it comes in the network chart, in {cluster.operators['network'].namespace}"
    if cluster.is_openshift and key != "mpi" and namespace == "openshift-operators":
        return "OLM installs nothing where there are two OperatorGroups"
    is_owned = namespace in ("default", engine_namespace(cluster)) or namespace.startswith("kube-")
    if "mpi" in sharing and (len(sharing) > 1 or is_owned):
        return "the MPI operator's Git path would take that Namespace from its owner"
    return None
