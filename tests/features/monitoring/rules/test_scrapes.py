"""The exporter, its list and the monitors."""

from tests.rules.tables import (
    MONITORED,
    OLD_STACK,
    Case,
    carried,
    operator,
    patch,
    policy,
    rule_tests,
)
from tests.support.repo import OPENSHIFT

OWN_LIST = policy("dcgmExporter: {config: {name: own}}")


def monitor(keys):
    return policy(f"dcgmExporter: {{serviceMonitor: {{{keys}}}}}")


def metrics(line):
    return carried(
        "v1", "ConfigMap", f"data: {{dcgm-metrics.csv: '{line}'}}", namespace="gpu-operator"
    )


CASES = [
    Case(
        rule="unknown-alert",
        given=[MONITORED],
        bad="monitoring: {alerts: {GpuNodeMising: false}}",
        good="monitoring: {alerts: {GpuNodeMissing: false}}",
        at="monitoring.alerts.GpuNodeMising",
        says="no alert",
        fix='"GpuNodeMissing"',
    ),
    Case(
        rule="monitor-without-labels",
        given=["monitoring: {}"],
        bad={},
        good=MONITORED,
        at="monitoring",
        says="no labels",
    ),
    Case(
        rule="monitor-without-labels",
        given=[MONITORED],
        bad=patch("PrometheusRule", "metadata: {labels: null}", "gpufleet"),
        good={},
        at="patches.x",
        says="lacks the label release: kps",
    ),
    Case(
        rule="monitoring-gets-no-metrics",
        given=[MONITORED],
        bad=operator("gpu", "manage: none"),
        good=operator("gpu", "manage: config"),
        at="monitoring",
        says="needs the GPU Operator's exporter",
    ),
    Case(
        rule="monitoring-gets-no-metrics",
        given=[MONITORED],
        bad=monitor("enabled: false"),
        good=monitor("interval: 1m"),
        at="patches.x",
        says="turns off",
    ),
    Case(
        rule="monitoring-gets-no-metrics",
        given=[MONITORED],
        bad=monitor("honorLabels: true"),
        good={},
        at="patches.x",
        says="honorLabels",
    ),
    Case(
        rule="monitoring-gets-no-metrics",
        given=[MONITORED],
        bad=monitor("relabelings: []"),
        good={},
        at="patches.x",
        says="the label `node`",
    ),
    Case(
        rule="monitoring-gets-no-metrics",
        given=[MONITORED],
        bad=monitor("scrapeTimeout: 1m"),
        good=monitor("scrapeTimeout: 30s"),
        at="patches.x",
        says="above the interval",
    ),
    Case(
        rule="metric-list-invalid",
        given=[OWN_LIST],
        bad=metrics("DCGM_FI_DEV_GPU_TEMP, gauge, Hot, in C"),
        good=metrics("DCGM_FI_DEV_GPU_TEMP, gauge, Hot"),
        at="ConfigMap",
        says="4 fields",
    ),
    Case(
        rule="metric-list-invalid",
        given=[OWN_LIST],
        bad=metrics("DCGM_FI_DEV_GPU_TEMP, gage, Hot"),
        good=metrics("# A comment, with, many, commas"),
        at="ConfigMap",
        says="unknown type gage",
    ),
    Case(
        rule="metric-list-invalid",
        given=[
            OPENSHIFT,
            OWN_LIST,
            operator("gpu", "namespace: gpu-operator"),
            metrics("DCGM_EXP_XID_ERRORS_TOTAL, counter, Xids"),
        ],
        bad=OLD_STACK,
        good={},
        at="ConfigMap",
        says="does not know",
    ),
]

test_mistake, test_near_miss = rule_tests(CASES)
