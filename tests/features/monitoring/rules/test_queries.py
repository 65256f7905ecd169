"""Queries that can never give a result."""

from tests.rules.tables import MIG, MONITORED, Case, carried, patch, rule_tests
from tests.support.repo import OPENSHIFT


def alert(query, namespace="default"):
    (obj,) = rules = carried("monitoring.coreos.com/v1", "PrometheusRule", namespace=namespace)
    obj["metadata"]["labels"] = {"release": "kps"}
    obj["spec"] = {"groups": [{"name": "own", "rules": [{"alert": "Own", "expr": query}]}]}
    return rules


CASES = [
    Case(
        rule="alert-cannot-fire",
        given=[alert("DCGM_FI_DEV_ECC_DBE_VOL_TOTAL > 0")],
        bad={},
        good=MONITORED,
        at="PrometheusRule",
        says="does not publish",
    ),
    Case(
        rule="alert-cannot-fire",
        given=[MONITORED],
        bad=patch(
            "ConfigMap",
            "data: {dcgm-metrics.csv: 'DCGM_FI_DEV_GPU_TEMP, gauge, Hot'}",
            "dcgm-metrics",
        ),
        good={},
        at="patches.x",
        says="gpufleet reads DCGM_",
    ),
    Case(
        rule="alert-cannot-fire",
        given=[],
        bad=alert("rate(DCGM_FI_DEV_XID_ERRORS[5m]) > 0"),
        good=alert("DCGM_FI_DEV_XID_ERRORS > 0"),
        at="PrometheusRule",
        says="last code",
    ),
    Case(
        rule="alert-cannot-fire",
        given=[],
        bad=alert('kube_node_status_allocatable{resource="nvidia.com/gpu"} < 8'),
        good=alert('kube_node_status_allocatable{resource="nvidia_com_gpu"} < 8'),
        at="PrometheusRule",
        says="nvidia_com_gpu",
    ),
    Case(
        rule="alert-cannot-fire",
        given=[alert("DCGM_FI_DEV_GPU_UTIL == 0")],
        bad=MIG,
        good={},
        at="PrometheusRule",
        says="MIG instances do not have",
    ),
    Case(
        rule="alert-cannot-fire",
        given=[],
        bad=alert("max by (Hostname) (DCGM_FI_DEV_GPU_TEMP)"),
        good=alert("max by (hostname) (DCGM_FI_DEV_GPU_TEMP)"),
        at="PrometheusRule",
        says="calls hostname",
    ),
    Case(
        rule="alert-cannot-fire",
        given=[OPENSHIFT],
        bad=alert("DCGM_FI_DEV_GPU_TEMP > 90"),
        good=alert("DCGM_FI_DEV_GPU_TEMP > 90", "nvidia-gpu-operator"),
        at="PrometheusRule",
        says="outside the namespace",
    ),
]

test_mistake, test_near_miss = rule_tests(CASES)
