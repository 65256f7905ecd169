"""A Deployment, with the Service and the Route or Ingress that lead to it."""

from typing import Any

from gpufleet.extension.pods import own_labels, top_object
from gpufleet.kube.objects import Object, make, present
from gpufleet.model.cluster import Cluster, Workload
from gpufleet.spec.types import Served


def deployment(workload: Workload, pod: dict[str, Any], *, holds_claim: bool) -> Object:
    # A surge pod would wait for a GPU that only the old pod can free, or for its volume.
    rolling = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": "25%"}}
    spec = {
        "replicas": workload.pods,
        "strategy": {"type": "Recreate"} if holds_claim else rolling,
        "selector": {"matchLabels": own_labels(workload)},
        "template": pod,
    }
    return top_object("apps/v1", "Deployment", workload, spec)


def endpoints(
    cluster: Cluster, workload: Workload, port: int, *, timeout: int | None = None
) -> list[Object]:
    """`timeout` is the seconds that one request may take, where 30 or 60 are too few."""
    name, namespace, expose = workload.name, workload.namespace, workload.fields(Served).expose
    ports = [{"name": "http", "port": port, "targetPort": port}]
    spec: dict[str, Any] = {"selector": own_labels(workload), "ports": ports}
    objects = [make("v1", "Service", name, namespace, spec=spec)]
    if expose and cluster.is_openshift:
        spec = {
            "host": expose.host,
            "wildcardPolicy": "None",
            "to": {"kind": "Service", "name": name},
            "port": {"targetPort": "http"},
            "tls": {"termination": "edge", "insecureEdgeTerminationPolicy": "Redirect"},
        }
        notes = {"haproxy.router.openshift.io/timeout": f"{timeout}s"} if timeout else {}
        api = "route.openshift.io/v1"
        objects.append(make(api, "Route", name, namespace, annotations=notes, spec=present(spec)))
    elif expose:
        backend = {"service": {"name": name, "port": {"name": "http"}}}
        paths = [{"path": "/", "pathType": "Prefix", "backend": backend}]
        spec = {"rules": [{"host": expose.host, "http": {"paths": paths}}]}
        objects.append(make("networking.k8s.io/v1", "Ingress", name, namespace, spec=spec))
    return objects
