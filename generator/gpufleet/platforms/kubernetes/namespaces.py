"""The one component that owns every Namespace, quota and tenant binding."""

from collections.abc import Iterator

from gpufleet.extension.built import Component
from gpufleet.extension.descriptors import NAMESPACES
from gpufleet.kube.objects import Object, binding, make
from gpufleet.model.cluster import Cluster, Tenant
from gpufleet.model.operators import Helm, Kustomize
from gpufleet.platforms.kubernetes.engines import engine_namespace

POD_SECURITY = "pod-security.kubernetes.io/enforce"


def is_reserved(cluster: Cluster, namespace: str) -> bool:
    return namespace in ("default", engine_namespace(cluster)) or namespace.startswith("kube-")


def _foreign(cluster: Cluster) -> set[str]:
    """The namespaces of operators that belong to someone else, so that we must never emit them."""
    operators = cluster.operators.values()
    ours = {op.namespace for op in operators if op.installed}
    # A Git path brings its own Namespace, and a later spec may need its operator.
    from_git = {op.namespace for op in operators if isinstance(op.install, Kustomize)}
    from_git |= {path.namespace for path in cluster.stack.git.values()}
    return from_git | ({op.namespace for op in operators} - ours)


def namespaces(cluster: Cluster) -> Component:
    labels: dict[str, dict[str, str]] = {}
    for tenant in cluster.tenants.values():
        labels[tenant.name] = _security(cluster, privileged=tenant.spec.privileged)
    for workload in cluster.workloads.values():
        if workload.owns_namespace and workload.namespace not in labels:
            labels[workload.namespace] = _security(cluster, privileged=workload.needs_privilege)
    installed = [operator for operator in cluster.operators.values() if operator.installed]
    for operator in installed:
        # Operands mount host paths. OpenShift derives the level from their SCCs.
        labels[operator.namespace] = {} if cluster.is_openshift else {POD_SECURITY: "privileged"}
    names = [name for name in labels.keys() - _foreign(cluster) if not is_reserved(cluster, name)]
    objects = [make("v1", "Namespace", name, labels=labels[name]) for name in sorted(names)]
    for tenant in cluster.tenants.values():
        objects += _tenant_objects(tenant)
    for operator in installed:
        if isinstance(operator.install, Helm):
            objects += operator.install.namespace_objects(cluster)
    return Component(NAMESPACES, objects)


def _security(cluster: Cluster, *, privileged: bool) -> dict[str, str]:
    if not cluster.is_openshift:
        return {POD_SECURITY: "privileged" if privileged else "baseline"}
    if not privileged:
        return {}
    return {POD_SECURITY: "privileged", "security.openshift.io/scc.podSecurityLabelSync": "false"}


def _tenant_objects(tenant: Tenant) -> Iterator[Object]:
    if tenant.subjects:
        yield binding("gpufleet-edit", tenant.name, "edit", tenant.subjects)
    if tenant.quota is not None:
        hard = {f"requests.{name}": str(limit) for name, limit in sorted(tenant.quota.items())}
        yield make("v1", "ResourceQuota", "gpus", tenant.name, spec={"hard": hard})
