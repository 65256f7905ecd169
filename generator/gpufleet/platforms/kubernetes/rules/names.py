"""Names that gpufleet derives from users' names. Nothing is ever cut short."""

from collections.abc import Iterator

from gpufleet.extension.rules import Outcome, Problem, checks_model, checks_outcome, error
from gpufleet.extension.shared_rules import LABEL_LENGTH, NAME_TOO_LONG, NOT_A_HOST_NAME, too_long
from gpufleet.model.cluster import Cluster
from gpufleet.platforms.kubernetes.engines import BOOTSTRAP, SYNC, engine_namespace, unit_name
from gpufleet.platforms.kubernetes.namespaces import is_reserved
from gpufleet.spec.types.workloads import Served

NAMESPACE_TAKEN = error(
    "namespace-taken",
    reason="A tenant, and a workload without `tenant` or `namespace`, gets a new namespace of its "
    "name. In someone else's, its Pod Security level, quota and edit rights would be wrong.",
    fix="Choose another name.",
    source="gpufleet's spec format",
)


@checks_model(NAME_TOO_LONG, on=("openshift",))
def route_hosts_fit(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads_of(Served):
        if (expose := workload.fields(Served).expose) and not (expose.host or expose.gateway):
            host = f"{workload.name}-{workload.namespace}"
            what = f"the host name {host}"
            for problem in too_long(workload.path, what, len(host), LABEL_LENGTH):
                yield problem._replace(fix="Set `expose.host`, or use a shorter name.")


@checks_outcome(NAME_TOO_LONG)
def sync_names_fit(outcome: Outcome) -> Iterator[Problem]:
    """Both engines label what they apply with the name of its unit."""
    cluster, gitops = outcome.cluster, outcome.cluster.spec.gitops
    if gitops is None:
        return
    kind = "Kustomization" if gitops.engine == "flux" else "Application"
    components = [c for c in outcome.built.components if c.name not in (SYNC, BOOTSTRAP)]
    fixed = [unit_name(cluster, component) for component in components if not component.cascades]
    upstream = [obj for component in components if component.source for obj in component.objects]
    fixed += [obj["metadata"]["name"] for obj in upstream if obj["kind"] == kind]
    longest = max(fixed, key=len, default="")
    if len(longest) > LABEL_LENGTH:
        yield from too_long(("name",), f"the {kind} {longest}", len(longest), LABEL_LENGTH)
        return
    for component in components:
        name = unit_name(cluster, component)
        if len(name) > LABEL_LENGTH and not outcome.is_refused(component.path, NAME_TOO_LONG):
            yield from too_long(component.path, f"the {kind} {name}", len(name), LABEL_LENGTH)


@checks_model(NOT_A_HOST_NAME)
def service_names_are_host_names(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads.values():
        if workload.type.has_service(workload.spec) and workload.name[0].isdigit():
            message = f"the Service of {workload.name} cannot start with a digit"
            yield Problem(workload.path, message)


def _owner(cluster: Cluster, namespace: str) -> str | None:
    operators = {operator.namespace: key for key, operator in cluster.operators.items()}
    # A Git path brings its own Namespace, whenever its operator comes to be needed.
    reserved = {path.namespace: key for key, path in cluster.stack.git.items()}
    if key := (reserved | operators).get(namespace):
        return f"the {key} operator"
    if namespace == engine_namespace(cluster):
        return "the sync engine"
    is_openshifts = cluster.is_openshift and f"{namespace}-".startswith("openshift-")
    return "the platform" if is_openshifts or is_reserved(cluster, namespace) else None


@checks_model(NAMESPACE_TAKEN)
def new_namespaces_are_new(cluster: Cluster) -> Iterator[Problem]:
    for tenant in cluster.tenants.values():
        if owner := _owner(cluster, tenant.name):
            yield Problem(tenant.path, f"the namespace {tenant.name} belongs to {owner}")
    for workload in cluster.workloads.values():
        is_tenants = workload.name in cluster.tenants
        owner = f"tenant {workload.name}" if is_tenants else _owner(cluster, workload.name)
        if owner and workload.owns_namespace:
            key = "tenant" if is_tenants else "namespace"
            fix = f"Rename the workload or, to run it there, add `{key}: {workload.name}`."
            yield Problem(workload.path, f"the namespace {workload.name} belongs to {owner}", fix)
