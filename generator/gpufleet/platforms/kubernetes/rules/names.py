"""Names that gpufleet derives from users' names. Nothing is ever cut short."""

from __future__ import annotations

import re
from collections.abc import Iterator

from gpufleet.extension.built import HASH_LENGTH
from gpufleet.extension.rules import Outcome, Problem, checks_model, checks_outcome, declare
from gpufleet.features.containers.fields import DeploymentFields
from gpufleet.findings import KeyPath
from gpufleet.model.cluster import Cluster, Workload
from gpufleet.platforms.kubernetes.engines import BOOTSTRAP, SYNC, engine_namespace, unit_name
from gpufleet.spec.types import Served

LABEL_LENGTH = 63
# Open MPI 4 copies a host name, up to its first digit, into 50 bytes.
MPI_NAME_LENGTH = 40
_HASH = HASH_LENGTH + 1

TOO_LONG = declare(
    "name-too-long",
    "error",
    reason="A derived name also serves as a label's value, a volume's name or a host name, which "
    "hold 63 characters. Open MPI 4 fails on an MPIJob's name of over 40.",
    fix="Use a shorter name.",
    source="Kubernetes' rules for names; open-mpi/ompi orte/mca/regx/fwd/",
)
UNUSABLE = declare(
    "name-not-a-host-name",
    "error",
    reason="A Service's name must start with a letter, and Open MPI 4 reads the digits in a host "
    "name as a number that must fit an int.",
    fix="Start the name with a letter, and keep its numbers under ten digits.",
    source="kubeflow/mpi-operator pkg/apis/kubeflow/validation/validation.go",
)
NAMESPACE_TAKEN = declare(
    "namespace-taken",
    "error",
    reason="A tenant, and a workload without `tenant` or `namespace`, gets a new namespace of its "
    "name. In someone else's, its Pod Security level, quota and edit rights would be wrong.",
    fix="Choose another name.",
    source="gpufleet's spec format",
)


def _too_long(path: KeyPath, what: str, length: int, most: int) -> Iterator[Problem]:
    if length > most:
        message = f"{what} would have {length} characters, and may have {most}"
        yield Problem(path, message, f"Shorten the name by {length - most}.")


def _workload_names(cluster: Cluster, load: Workload) -> Iterator[Problem]:
    kind, length = load.spec.type, len(load.name)
    if kind == "mpi":
        what = "with its hash, the MPIJob's name"
        yield from _too_long(load.path, what, length + _HASH, MPI_NAME_LENGTH)
    elif kind == "job":
        yield from _too_long(
            load.path, "with its hash, the Job's name", length + _HASH, LABEL_LENGTH
        )
    elif (
        cluster.is_openshift
        and isinstance(load.spec, Served)
        and load.spec.expose
        and not load.spec.expose.host
    ):
        host = f"{load.name}-{load.namespace}"
        for problem in _too_long(load.path, f"the host name {host}", len(host), LABEL_LENGTH):
            yield problem._replace(fix="Set `expose.host`, or use a shorter name.")


@checks_model(TOO_LONG)
def derived_names_fit(cluster: Cluster) -> Iterator[Problem]:
    for load in cluster.workloads.values():
        yield from _workload_names(cluster, load)
    for pool in cluster.pools.values() if cluster.spec.driver.per_pool else ():
        if pool.spec.driver is not None:
            # The operator labels each node with the name of its NVIDIADriver.
            name = f"pool-{pool.name}"
            yield from _too_long(pool.path, f"the NVIDIADriver {name}", len(name), LABEL_LENGTH)


@checks_outcome(TOO_LONG)
def sync_names_fit(outcome: Outcome) -> Iterator[Problem]:
    """Both engines label what they apply with the name of its unit."""
    cluster, gitops = outcome.cluster, outcome.cluster.spec.gitops
    if gitops is None:
        return
    kind = "Kustomization" if gitops.engine == "flux" else "Application"
    components = [c for c in outcome.built.components if c.name not in (SYNC, BOOTSTRAP)]
    fixed = [unit_name(cluster, component) for component in components if not component.cascades]
    fixed += [
        o["metadata"]["name"]
        for c in components
        if c.source
        for o in c.objects
        if o["kind"] == kind
    ]
    longest = max(fixed, key=len, default="")
    if len(longest) > LABEL_LENGTH:
        yield from _too_long(("name",), f"the {kind} {longest}", len(longest), LABEL_LENGTH)
        return
    for component in components:
        name = unit_name(cluster, component)
        if len(name) > LABEL_LENGTH and not outcome.is_refused(component.path, TOO_LONG):
            yield from _too_long(component.path, f"the {kind} {name}", len(name), LABEL_LENGTH)


@checks_model(UNUSABLE)
def service_names_are_host_names(cluster: Cluster) -> Iterator[Problem]:
    for load in cluster.workloads.values():
        has_service = load.spec.type in ("mpi", "stable-diffusion") or (
            isinstance(load.spec, DeploymentFields) and load.spec.port
        )
        if has_service and load.name[0].isdigit():
            yield Problem(load.path, f"the Service of {load.name} cannot start with a digit")
        elif load.spec.type == "mpi" and re.search("[0-9]{10}", load.name):
            yield Problem(load.path, f"Open MPI cannot read the number in {load.name}")


def _owner(cluster: Cluster, namespace: str) -> str | None:
    operators = {operator.namespace: key for key, operator in cluster.operators.items()}
    if key := ({"mpi-operator": "mpi"} | operators).get(namespace):
        return f"the {key} operator"
    if namespace == engine_namespace(cluster):
        return "the sync engine"
    is_openshifts = cluster.is_openshift and f"{namespace}-".startswith("openshift-")
    if namespace == "default" or namespace.startswith("kube-") or is_openshifts:
        return "the platform"
    return None


@checks_model(NAMESPACE_TAKEN)
def new_namespaces_are_new(cluster: Cluster) -> Iterator[Problem]:
    for tenant in cluster.tenants.values():
        if owner := _owner(cluster, tenant.name):
            yield Problem(tenant.path, f"the namespace {tenant.name} belongs to {owner}")
    for load in cluster.workloads.values():
        is_tenants = load.name in cluster.tenants
        owner = f"tenant {load.name}" if is_tenants else _owner(cluster, load.name)
        if owner and load.owns_namespace:
            key = "tenant" if is_tenants else "namespace"
            fix = f"Rename the workload or, to run it there, add `{key}: {load.name}`."
            yield Problem(load.path, f"the namespace {load.name} belongs to {owner}", fix)
