"""A server's autoscaler."""

from tests.rules.tables import MONITORED, Case, load, patch, rule_tests, tenant, vllm
from tests.support.repo import spec

SCALED = spec(MONITORED, vllm("autoscale: {max: 4, prometheus: 'http://prometheus:9090'}"))
CASES = [
    Case(
        rule="autoscale-invalid",
        given=[SCALED],
        bad=load("replicas: 0"),
        good={},
        at="workloads.w.replicas",
        says="nothing would wake",
    ),
    Case(
        rule="autoscale-invalid",
        given=[SCALED],
        bad=load("replicas: 5"),
        good=load("replicas: 4"),
        at="workloads.w.autoscale.max",
        says="from 5 to 4",
    ),
    Case(
        rule="autoscale-invalid",
        given=[SCALED],
        bad=patch("ServiceMonitor", "remove"),
        good={},
        at="workloads.w.autoscale",
        says="nothing scrapes",
    ),
    Case(
        rule="autoscale-max-out-of-reach",
        given=[SCALED],
        bad=load("autoscale: {max: 9}"),
        good=load("autoscale: {max: 8}"),
        at="workloads.w.autoscale.max",
        says="pool p has room for 8",
    ),
    Case(
        rule="autoscale-max-out-of-reach",
        given=[SCALED, load("tenant: t")],
        bad=tenant("quota: {gpu: 3}"),
        good=tenant("quota: {gpu: 4}"),
        at="workloads.w.autoscale.max",
        says="its quota has room for 3",
    ),
    Case(
        rule="autoscale-max-out-of-reach",
        given=[SCALED, load("tenant: t"), tenant("guaranteed: {p: 2}")],
        bad=tenant("borrow: false"),
        good={},
        at="workloads.w.autoscale.max",
        says="its tenant's share has room for 2",
    ),
    Case(
        rule="monitor-without-labels",
        given=[SCALED],
        bad="monitoring: null",
        good={},
        at="workloads.w.autoscale",
        says="has no labels",
    ),
]

test_mistake, test_near_miss = rule_tests(CASES)
