"""The scrape of a server's metrics, and KEDA's objects that scale it by them."""

from collections.abc import Iterator
from typing import Any

from gpufleet.extension.built import Built
from gpufleet.extension.pods import own_labels
from gpufleet.features.vllm.fields import Autoscale, VllmFields
from gpufleet.kube.objects import RBAC, Object, make
from gpufleet.markdown import code, codes
from gpufleet.model.cluster import Cluster, Workload

_KEDA = "keda.sh/v1alpha1"
# This port serves one project's series to whoever may read that project's pods.
_THANOS = "https://thanos-querier.openshift-monitoring.svc:9092"


def series(workload: Workload, name: str) -> str:
    """Prometheus adds both labels to what a ServiceMonitor finds."""
    return f'{name}{{namespace="{workload.namespace}",service="{workload.name}"}}'


def is_scraped(cluster: Cluster, workload: Workload) -> bool:
    return bool(cluster.spec.monitoring or workload.fields(VllmFields).autoscale)


def objects(cluster: Cluster, workload: Workload) -> list[Object]:
    if not is_scraped(cluster, workload):
        return []
    labels = cluster.spec.monitoring.labels if cluster.spec.monitoring else {}
    spec = {
        "selector": {"matchLabels": own_labels(workload)},
        "endpoints": [{"port": "http", "interval": "30s"}],
    }
    api, name, namespace = "monitoring.coreos.com/v1", workload.name, workload.namespace
    monitor = make(api, "ServiceMonitor", name, namespace, labels=labels, spec=spec)
    autoscale = workload.fields(VllmFields).autoscale
    return [monitor, *(_scaler(workload, autoscale) if autoscale else ())]


def _scaler(workload: Workload, autoscale: Autoscale) -> Iterator[Object]:
    # Waiting requests alone are 0 whenever there are enough replicas.
    counts = (f"sum({series(workload, f'vllm:num_requests_{s}')})" for s in ("running", "waiting"))
    metadata = {
        "serverAddress": autoscale.prometheus or _THANOS,
        "query": " + ".join(counts),
        "threshold": str(autoscale.requests),
        # Otherwise a missing scrape reads as no load.
        "ignoreNullValues": "false",
    }
    trigger: dict[str, Any] = {"type": "prometheus", "metadata": metadata}
    if not autoscale.prometheus:
        login = f"{workload.name}-autoscaler"
        metadata |= {"namespace": workload.namespace, "authModes": "bearer"}
        trigger["authenticationRef"] = {"name": login}
        yield from _login(login, workload.namespace)
    # A replica takes minutes to start, so it is given up late.
    patience = {"behavior": {"scaleDown": {"stabilizationWindowSeconds": 900}}}
    spec = {
        "scaleTargetRef": {"name": workload.name},
        "minReplicaCount": workload.pods,
        "maxReplicaCount": autoscale.max,
        "advanced": {"horizontalPodAutoscalerConfig": patience},
        "triggers": [trigger],
    }
    yield make(_KEDA, "ScaledObject", workload.name, workload.namespace, spec=spec)


def _login(name: str, namespace: str) -> Iterator[Object]:
    """Thanos checks the right to get pods.metrics.k8s.io (openshift/cluster-monitoring-operator
    assets/thanos-querier/kube-rbac-proxy-secret.yaml).
    """
    yield make("v1", "ServiceAccount", name, namespace)
    notes = {"kubernetes.io/service-account.name": name}
    kind = "kubernetes.io/service-account-token"
    yield make("v1", "Secret", name, namespace, annotations=notes, type=kind)
    rule = {"apiGroups": ["metrics.k8s.io"], "resources": ["pods"], "verbs": ["get"]}
    yield make(f"{RBAC}/v1", "Role", name, namespace, rules=[rule])
    role = {"apiGroup": RBAC, "kind": "Role", "name": name}
    subject = {"kind": "ServiceAccount", "name": name, "namespace": namespace}
    yield make(f"{RBAC}/v1", "RoleBinding", name, namespace, roleRef=role, subjects=[subject])
    keys = {"bearerToken": "token", "ca": "service-ca.crt"}
    secrets = [{"parameter": use, "name": name, "key": key} for use, key in keys.items()]
    yield make(_KEDA, "TriggerAuthentication", name, namespace, spec={"secretTargetRef": secrets})


def prerequisites(cluster: Cluster, built: Built) -> Iterator[str]:
    servers = cluster.workloads_of(VllmFields)
    if servers and cluster.spec.driver.preinstalled:
        yield "Driver 580 or newer, for vLLM."
    scaled = {w.name: each for w in servers if (each := w.fields(VllmFields).autoscale)}
    if scaled:
        yield f"KEDA 2.20 or newer, which scales {codes(scaled)}."
    if urls := [each.prometheus for each in scaled.values() if each.prometheus]:
        yield f"The Prometheus at {codes(dict.fromkeys(urls))}, with the Prometheus operator."
    if cluster.is_openshift and any(is_scraped(cluster, each) for each in servers):
        yield (
            f"User-workload monitoring, for vLLM's metrics: {code('enableUserWorkload: true')} in "
            "the ConfigMap `openshift-monitoring/cluster-monitoring-config`."
        )
