"""A server's Service, and what leads to it from outside the cluster."""

from typing import Any

from gpufleet.extension.pods import own_labels
from gpufleet.kube.objects import Object, make, present
from gpufleet.model.cluster import Cluster, Workload
from gpufleet.spec.types.workloads import Expose, Served


def endpoints(
    cluster: Cluster, workload: Workload, port: int, *, timeout: int | None = None, path: str = "/"
) -> list[Object]:
    """`timeout` is the seconds that one request may take, where 30 or 60 are too few.

    Only `path`, and what lies below it, is exposed.
    """
    expose = workload.fields(Served).expose
    ports = [{"name": "http", "port": port, "targetPort": port}]
    spec = {"selector": own_labels(workload), "ports": ports}
    has_labels = cluster.stack.defaults.service_labels
    labels = workload.spec.labels | own_labels(workload) if has_labels else {}
    service = make("v1", "Service", workload.name, workload.namespace, labels=labels, spec=spec)
    if expose is None:
        return [service]
    if expose.gateway:
        return [service, _http_route(workload, expose, port, path, timeout)]
    is_timed = cluster.is_openshift and timeout
    notes = {"haproxy.router.openshift.io/timeout": f"{timeout}s"} if is_timed else {}
    if uses_ingress(cluster, expose):
        api, kind, body = "networking.k8s.io/v1", "Ingress", _ingress(workload, expose, path)
    else:
        api, kind, body = "route.openshift.io/v1", "Route", _route(workload, expose, path)
    return [
        service,
        make(api, kind, workload.name, workload.namespace, annotations=notes, spec=body),
    ]


def uses_ingress(cluster: Cluster, expose: Expose) -> bool:
    """A Route holds its certificate itself, so OpenShift makes such a one from an Ingress, with
    the same annotations (openshift/route-controller-manager pkg/route/ingress/ingress.go).
    """
    return not expose.gateway and bool(expose.tls or expose.class_name or not cluster.is_openshift)


def _route(workload: Workload, expose: Expose, path: str) -> dict[str, Any]:
    spec = {
        "host": expose.host,
        "path": None if path == "/" else path,
        "wildcardPolicy": "None",
        "to": {"kind": "Service", "name": workload.name},
        "port": {"targetPort": "http"},
        "tls": {"termination": "edge", "insecureEdgeTerminationPolicy": "Redirect"},
    }
    return present(spec)


def _ingress(workload: Workload, expose: Expose, path: str) -> dict[str, Any]:
    backend = {"service": {"name": workload.name, "port": {"name": "http"}}}
    paths = [{"path": path, "pathType": "Prefix", "backend": backend}]
    spec = {
        "ingressClassName": expose.class_name,
        "tls": [{"hosts": [expose.host], "secretName": expose.tls}] if expose.tls else None,
        "rules": [{"host": expose.host, "http": {"paths": paths}}],
    }
    return present(spec)


def _http_route(
    workload: Workload, expose: Expose, port: int, path: str, timeout: int | None
) -> Object:
    group, (namespace, name) = "gateway.networking.k8s.io", (expose.gateway or "").split("/")
    # With the server's defaults written out: these lists are atomic, so a diff would show them.
    backend = {"group": "", "kind": "Service", "name": workload.name, "port": port, "weight": 1}
    rule = {
        "matches": [{"path": {"type": "PathPrefix", "value": path}}],
        "backendRefs": [backend],
        "timeouts": {"request": f"{timeout}s"} if timeout else None,
    }
    spec = {
        "parentRefs": [{"group": group, "kind": "Gateway", "namespace": namespace, "name": name}],
        "hostnames": [expose.host] if expose.host else None,
        "rules": [present(rule)],
    }
    return make(f"{group}/v1", "HTTPRoute", workload.name, workload.namespace, spec=present(spec))
