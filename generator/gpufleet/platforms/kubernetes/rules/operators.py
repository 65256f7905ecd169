"""The stack against the platform, and where each operator is installed from and to."""

from __future__ import annotations

import re
from collections.abc import Iterator

from gpufleet.extension.rules import Problem, checks_model, declare
from gpufleet.extension.shared_rules import (
    VERSION_NOT_SUPPORTED,
    VERSION_NOT_TESTED,
    WRONG_NAMESPACE,
    wrong_namespace,
)
from gpufleet.extension.versions import is_outside
from gpufleet.model.cluster import Cluster, version_tuple
from gpufleet.platforms.kubernetes.engines import engine_namespace
from gpufleet.spec import types
from gpufleet.spec.fields import SUBDOMAIN

_NAMES = {"openshift": "OpenShift", "kubernetes": "Kubernetes"}

WRONG_REPO = declare(
    "operator-repo-invalid",
    "error",
    reason="`repo` is a CatalogSource's name under OLM, a chart repository under Helm, and a Git "
    "URL for the MPI operator.",
    fix="Give the kind of address that this operator is installed from.",
    source="gpufleet's spec format",
)


def _settings(cluster: Cluster, key: str) -> types.Operator:
    settings: types.Operator = getattr(cluster.spec.operators, key)
    return settings


@checks_model(VERSION_NOT_SUPPORTED)
def version_is_the_platforms(cluster: Cluster) -> Iterator[Problem]:
    spec, name = cluster.spec, _NAMES[cluster.spec.platform]
    span = cluster.stack.platforms[spec.platform]
    if version_tuple(spec.version)[0] != version_tuple(span[0])[0]:
        fix = f'Set `version` to that of {name} itself, such as "{span[1]}".'
        yield Problem(("version",), f"{spec.version} is not a version of {name}", fix)


@checks_model(VERSION_NOT_TESTED, on=("kubernetes",))
def version_goes_with_the_stack(cluster: Cluster) -> Iterator[Problem]:
    spec, span = cluster.spec, cluster.stack.platforms["kubernetes"]
    if is_outside(spec.version, span):
        message = f"stack {spec.stack} is for Kubernetes {span[0]} to {span[1]}, not {spec.version}"
        yield Problem(("version",), message)


@checks_model(WRONG_REPO)
def repos_are_of_the_right_sort(cluster: Cluster) -> Iterator[Problem]:
    for key in filter(cluster.installs, cluster.operators):
        if key in cluster.stack.git:
            shape, sort = r"(?:https?|ssh)://.+|[^/:@]+@[^/:]+:.+", "a Git URL"
        elif cluster.is_openshift:
            shape, sort = SUBDOMAIN, "the name of a CatalogSource in openshift-marketplace"
        elif key not in cluster.stack.charts:
            continue
        else:
            shape, sort = r"(?:https?|oci)://.+", "an https:// or oci:// chart repository"
        if (repo := _settings(cluster, key).repo) and not re.fullmatch(shape, repo):
            yield Problem(("operators", key, "repo"), f"this is not {sort}", f"Give {sort}.")


@checks_model(WRONG_NAMESPACE)
def namespaces_can_hold_their_operators(cluster: Cluster) -> Iterator[Problem]:
    for key, operator in cluster.operators.items():
        if operator.installed and (reason := _unusable(cluster, key, operator.namespace)):
            yield wrong_namespace(cluster, key, reason)


def _unusable(cluster: Cluster, key: str, namespace: str) -> str | None:
    git = cluster.stack.git
    if not _settings(cluster, key).namespace:
        return None
    if cluster.is_openshift and key not in git and namespace == "openshift-operators":
        return "OLM installs nothing where there are two OperatorGroups"
    sharing = [other for other, op in cluster.operators.items() if op.namespace == namespace]
    from_git = [cluster.features.operators[other].title for other in sharing if other in git]
    if from_git and (len(sharing) > 1 or is_reserved(cluster, namespace)):
        return f"the {from_git[0]}'s Git path would take that Namespace from its owner"
    return None


def is_reserved(cluster: Cluster, namespace: str) -> bool:
    return namespace in ("default", engine_namespace(cluster)) or namespace.startswith("kube-")
