"""The rules and the dashboard as objects, and what monitoring adds to other components."""

from collections.abc import Iterable, Iterator

from gpufleet.extension.built import Built
from gpufleet.features.monitoring import alerts, exporter, series
from gpufleet.features.monitoring.dashboard import LABEL, dashboard
from gpufleet.features.vllm import scaling
from gpufleet.features.vllm.build import startup_seconds
from gpufleet.features.vllm.fields import VllmFields
from gpufleet.kube.objects import Object, make, put
from gpufleet.markdown import code, codes
from gpufleet.model.cluster import Cluster
from gpufleet.spec.types import Monitoring

# The Prometheus operator refuses a file of rules that is over half a MiB
# (prometheus-operator/prometheus-operator pkg/operator/rules.go).
_RULES_PER_OBJECT = 1000
_WATCHED = "openshift.io/cluster-monitoring"
# The GPU Operator labels this one itself (NVIDIA/gpu-operator controllers/state_manager.go).
_LABELLED_NAMESPACE = "nvidia-gpu-operator"


def settings(cluster: Cluster) -> Monitoring | None:
    return cluster.spec.monitoring if cluster.configures("gpu") else None


def _rule_object(
    wanted: Monitoring, name: str, namespace: str, rules: list[series.Rule]
) -> list[Object]:
    spec = {"groups": [{"name": name, "rules": rules}]}
    api, kind = "monitoring.coreos.com/v1", "PrometheusRule"
    return [make(api, kind, name, namespace, labels=wanted.labels, spec=spec)] if rules else []


def _turned_on(wanted: Monitoring, offered: Iterable[alerts.Alert]) -> list[series.Rule]:
    return [alert.rule() for alert in offered if wanted.alerts.get(alert.name, True)]


def objects(cluster: Cluster) -> list[Object]:
    """In the operator's namespace: on OpenShift, rules elsewhere see no GPU's or node's series."""
    if not (wanted := settings(cluster)):
        return []
    home, found = cluster.operators["gpu"].namespace, []
    for pool in cluster.pools.values():
        rules = list(series.pool_rules(pool))
        for part, start in enumerate(range(0, len(rules), _RULES_PER_OBJECT)):
            name = f"gpufleet-pool-{pool.name}" + f".{part}" * bool(part)
            found += _rule_object(wanted, name, home, rules[start : start + _RULES_PER_OBJECT])
    offered = [*alerts.HARDWARE, *alerts.NODES]
    if any(not fabric.is_efa for fabric in cluster.fabrics.values()):
        offered.append(alerts.rail_down(is_openshift=cluster.is_openshift))
    rules = [*series.gpu_rules(cluster), *_turned_on(wanted, offered)]
    labels, data = wanted.labels | {LABEL: "1"}, {"gpufleet.json": dashboard()}
    return [
        *found,
        *_rule_object(wanted, "gpufleet", home, rules),
        make("v1", "ConfigMap", "gpufleet-dashboard", home, labels=labels, data=data),
    ]


def amend(cluster: Cluster, built: Built) -> None:
    if not (wanted := settings(cluster)):
        return
    (component,) = [each for each in built.components if each.name == "gpu-policy"]
    exporter.set_up(cluster, component.objects[0], wanted.labels)
    component.objects.append(exporter.metrics_map(cluster))
    for namespace in built.objects("Namespace") if _needs_a_label(cluster) else ():
        if namespace["metadata"]["name"] == cluster.operators["gpu"].namespace:
            put(namespace, ("metadata", "labels", _WATCHED), "true")
    for workload in cluster.workloads_of(VllmFields):
        labels, startup = scaling.series(workload, ""), startup_seconds(cluster, workload)
        offered = alerts.server_alerts(workload.name, labels, startup) if workload.pods else ()
        own = _rule_object(wanted, workload.name, workload.namespace, _turned_on(wanted, offered))
        built.of_workload(workload.name).objects += own


def _needs_a_label(cluster: Cluster) -> bool:
    return cluster.is_openshift and cluster.operators["gpu"].namespace != _LABELLED_NAMESPACE


def prerequisites(cluster: Cluster, built: Built) -> Iterator[str]:
    if not settings(cluster):
        return
    if _needs_a_label(cluster) and not cluster.installs("gpu"):
        yield f"The label `{_WATCHED}=true` on the GPU Operator's namespace."
    if cluster.is_openshift:
        yield f"For the dashboard, a Grafana that loads the ConfigMaps labelled {code(LABEL)}."
        return
    yield (
        "kube-prometheus-stack, or else the Prometheus operator with kube-state-metrics, "
        f"node_exporter and a Grafana that loads the ConfigMaps labelled {code(LABEL)}."
    )
    pools = filter(series.goes_by_labels, cluster.pools.values())
    if keys := dict.fromkeys(key for pool in pools for key in pool.selector):
        allowed = codes([f"nodes=[{','.join(keys)}]"])
        yield f"{allowed} in kube-state-metrics' `metricLabelsAllowlist`, to tell the pools' nodes."
