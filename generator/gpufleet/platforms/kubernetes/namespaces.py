"""The one component that owns every Namespace, quota and tenant binding."""

from gpufleet.extension.built import Component
from gpufleet.extension.descriptors import NAMESPACES
from gpufleet.kube.objects import RBAC, Object, binding, make
from gpufleet.model.cluster import Cluster, Tenant
from gpufleet.model.operators import Helm, Kustomize
from gpufleet.platforms.kubernetes.engines import engine_namespace

POD_SECURITY = "pod-security.kubernetes.io/enforce"


def is_foreign(cluster: Cluster, namespace: str) -> bool:
    """Whether a namespace belongs to someone else, so that we must never emit it."""
    others = {
        operator.namespace
        for operator in cluster.operators.values()
        if isinstance(operator.install, Kustomize)
        or not _is_installed_by_us(cluster, operator.namespace)
    }
    # A Git path brings its own Namespace, and a later spec may need its operator.
    others |= {path.namespace for path in cluster.stack.git.values()}
    reserved = {"default", engine_namespace(cluster), *others}
    return namespace in reserved or namespace.startswith("kube-")


def _is_installed_by_us(cluster: Cluster, namespace: str) -> bool:
    return any(op.installed and op.namespace == namespace for op in cluster.operators.values())


def namespaces(cluster: Cluster) -> Component:
    labels: dict[str, dict[str, str]] = {}
    for tenant in cluster.tenants.values():
        labels[tenant.name] = _security(cluster, privileged=tenant.spec.privileged)
    for workload in cluster.workloads.values():
        if workload.owns_namespace and workload.namespace not in labels:
            labels[workload.namespace] = _security(cluster, privileged=workload.needs_privilege)
    for operator in cluster.operators.values():
        if operator.installed:
            # Operands mount host paths. OpenShift derives the level from their SCCs.
            labels[operator.namespace] = (
                {} if cluster.is_openshift else {POD_SECURITY: "privileged"}
            )
    objects = [
        make("v1", "Namespace", name, labels=labels[name])
        for name in sorted(labels)
        if not is_foreign(cluster, name)
    ]
    for tenant in cluster.tenants.values():
        objects += _tenant_objects(tenant)
    for operator in cluster.operators.values():
        if operator.installed and isinstance(operator.install, Helm):
            objects += operator.install.namespace_objects(cluster)
    return Component(NAMESPACES, objects)


def _security(cluster: Cluster, *, privileged: bool) -> dict[str, str]:
    if not cluster.is_openshift:
        return {POD_SECURITY: "privileged" if privileged else "baseline"}
    if not privileged:
        return {}
    return {POD_SECURITY: "privileged", "security.openshift.io/scc.podSecurityLabelSync": "false"}


def _tenant_objects(tenant: Tenant) -> list[Object]:
    objects = []
    subjects = [
        {"apiGroup": RBAC, "kind": kind, "name": name}
        for kind, names in (("User", tenant.spec.users), ("Group", tenant.spec.groups))
        for name in names
    ]
    if subjects:
        objects.append(binding("gpufleet-edit", tenant.name, "edit", subjects))
    if tenant.quota is not None:
        hard = {f"requests.{name}": str(limit) for name, limit in sorted(tenant.quota.items())}
        objects.append(make("v1", "ResourceQuota", "gpus", tenant.name, spec={"hard": hard}))
    return objects
