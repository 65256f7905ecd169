"""Autoscalers, monitors and Services that users add."""

from tests.rules.tables import ARGOCD, Case, app, carried, load, patch, rule_tests

OURS = "gpufleet.io/workload: w"


def autoscaler(target):
    keys = f"spec: {{maxReplicas: 4, scaleTargetRef: {{kind: Deployment, name: {target}}}}}"
    return carried("autoscaling/v2", "HorizontalPodAutoscaler", keys, namespace="w")


def monitor(kind, labels, port="http", namespace="w"):
    endpoints = "endpoints" if kind == "ServiceMonitor" else "podMetricsEndpoints"
    keys = f"spec: {{selector: {{matchLabels: {{{labels}}}}}, {endpoints}: [{{port: {port}}}]}}"
    return carried("monitoring.coreos.com/v1", kind, keys, namespace=namespace)


CASES = [
    Case(
        rule="autoscaler-fights-replicas",
        given=[
            ARGOCD,
            app(),
            autoscaler("w"),
        ],
        bad={},
        good=patch("Deployment", "spec: {replicas: null}"),
        at="HorizontalPodAutoscaler",
        says="has `replicas: 1`",
    ),
    Case(
        rule="autoscaler-fights-replicas",
        given=[
            app(),
            carried(
                "keda.sh/v1alpha1",
                "ScaledObject",
                "spec: {scaleTargetRef: {name: w}}",
                namespace="w",
            ),
        ],
        bad={},
        good=patch("Deployment", "spec: {replicas: null}"),
        at="ScaledObject",
        says="scales Deployment w/w",
    ),
    Case(
        rule="reference-not-in-tree",
        given=[app(), patch("Deployment", "spec: {replicas: null}")],
        bad=autoscaler("web"),
        good=autoscaler("w"),
        at="HorizontalPodAutoscaler",
        says="Deployment w/web",
    ),
    Case(
        rule="selector-matches-nothing",
        given=[
            app("port: 80"),
            monitor("ServiceMonitor", OURS),
        ],
        bad={},
        good=patch("Service", "metadata: {labels: {gpufleet.io/workload: w}}"),
        at="ServiceMonitor",
        says="only pods have these labels",
        fix="PodMonitor",
    ),
    Case(
        rule="selector-matches-nothing",
        given=[app("port: 80")],
        bad=monitor("PodMonitor", "app: w"),
        good=monitor("PodMonitor", OURS),
        at="PodMonitor",
        says="selects no pod in w",
    ),
    Case(
        rule="selector-matches-nothing",
        given=[app("port: 80")],
        bad=monitor("PodMonitor", OURS, port="metrics"),
        good=monitor("PodMonitor", OURS),
        at="PodMonitor",
        says="the port metrics",
        fix="http",
    ),
    Case(
        rule="selector-matches-nothing",
        given=[app("port: 80")],
        bad=patch("Service", "spec: {selector: {app: w}}"),
        good=[patch("Service", "spec: {selector: {app: w}}"), load("labels: {app: w}")],
        at="patches.x",
        says="selects no pod",
    ),
    Case(
        rule="selector-matches-nothing",
        given=[app()],
        bad=monitor("ServiceMonitor", "app: x"),
        good=monitor("ServiceMonitor", "app: x", namespace="gpu-operator"),
        at="ServiceMonitor",
        says="selects no Service in w",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
