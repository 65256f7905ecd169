"""The stack against the platform, and where each operator is installed from and to."""

import re
from collections.abc import Iterator

from gpufleet.extension.rules import Problem, checks_model, error
from gpufleet.extension.shared_rules import VERSION_NOT_SUPPORTED, VERSION_NOT_TESTED
from gpufleet.extension.versions import is_newer, is_older
from gpufleet.model.cluster import Cluster, version_tuple
from gpufleet.model.operators import Helm, Install, Kustomize, Olm, Subchart
from gpufleet.platforms.kubernetes.namespaces import is_reserved
from gpufleet.spec.fields import SUBDOMAIN

# The form of `repo` for each way to install. A subchart has no repository of its own.
_REPOS: dict[type, tuple[str, str]] = {
    Kustomize: (r"(?:https?|ssh)://.+|[^/:@]+@[^/:]+:.+", "a Git URL"),
    Olm: (SUBDOMAIN, "the name of a CatalogSource in openshift-marketplace"),
    Helm: (r"(?:https?|oci)://.+", "an https:// or oci:// chart repository"),
}

WRONG_REPO = error(
    "operator-repo-invalid",
    reason="`repo` is a CatalogSource's name under OLM, a chart repository under Helm, and a Git "
    "URL for the MPI operator.",
    fix="Give the kind of address that this operator is installed from.",
    source="gpufleet's spec format",
)
WRONG_NAMESPACE = error(
    "operator-namespace-unusable",
    reason="The operator cannot run in this namespace, or would not see its objects there.",
    fix="Remove `namespace`, or give the operator one of its own.",
    source="OLM's OperatorGroups; kubeflow/mpi-operator manifests/overlays/standalone/",
)


@checks_model(VERSION_NOT_SUPPORTED)
def version_is_the_platforms(cluster: Cluster) -> Iterator[Problem]:
    spec, name = cluster.spec, cluster.platform_title
    span = cluster.stack.platforms[spec.platform]
    is_same_major = version_tuple(spec.version)[0] == version_tuple(span[0])[0]
    if not is_same_major and not is_newer(spec.version, span):
        fix = f'Set `version` to that of {name} itself, such as "{span[1]}".'
        yield Problem(("version",), f"{spec.version} is not a version of {name}", fix)


@checks_model(VERSION_NOT_TESTED)
def version_goes_with_the_stack(cluster: Cluster) -> Iterator[Problem]:
    spec, span = cluster.spec, cluster.stack.platforms[cluster.spec.platform]
    known = f"stack {spec.stack} is for {cluster.platform_title} {span[0]} to {span[1]}"
    if is_newer(spec.version, span):
        fix = "See whether NVIDIA supports it by now. If so, `ignore` this, or use a newer stack."
        yield Problem(("version",), f"{known}, not {spec.version}", fix)
    # An older OpenShift's catalog lacks the operators, which is an error of its own.
    elif is_older(spec.version, span) and not cluster.is_openshift:
        yield Problem(("version",), f"{known}, not {spec.version}")


@checks_model(WRONG_REPO)
def repos_are_of_the_right_sort(cluster: Cluster) -> Iterator[Problem]:
    for key, operator in cluster.operators.items():
        if operator.installed and not isinstance(operator.install, Subchart):
            shape, sort = _REPOS[type(operator.install)]
            repo = getattr(cluster.spec.operators, key).repo
            if repo and not re.fullmatch(shape, repo):
                yield Problem(("operators", key, "repo"), f"this is not {sort}", f"Give {sort}.")


@checks_model(WRONG_NAMESPACE)
def namespaces_can_hold_their_operators(cluster: Cluster) -> Iterator[Problem]:
    for key, operator in cluster.operators.items():
        is_moved = operator.installed and getattr(cluster.spec.operators, key).namespace
        if is_moved and (reason := _why_unusable(cluster, operator.install, operator.namespace)):
            message = f"the {key} operator cannot be installed in {operator.namespace}: {reason}"
            yield Problem(("operators", key, "namespace"), message)


def _why_unusable(cluster: Cluster, install: Install, namespace: str) -> str | None:
    sharing = {key: op for key, op in cluster.operators.items() if op.namespace == namespace}
    if isinstance(install, Subchart) and install.parent not in sharing:
        home = cluster.operators[install.parent].namespace
        return f"it comes in the {install.parent} chart, in {home}"
    if isinstance(install, Olm) and namespace == "openshift-operators":
        return "OLM installs nothing where there are two OperatorGroups"
    from_git = [key for key, op in sharing.items() if isinstance(op.install, Kustomize)]
    if from_git and (len(sharing) > 1 or is_reserved(cluster, namespace)):
        title = cluster.features.operators[from_git[0]].title
        return f"the {title}'s Git path would take that Namespace from its owner"
    return None
