"""Names in one object that lead to no other."""

from tests.rules.tables import Case, app, carried, patch, rule_tests
from tests.support.repo import OPENSHIFT

CASES = [
    Case(
        rule="dangling-reference",
        given=[OPENSHIFT, app("port: 80, expose: {}")],
        bad=patch("Service", "remove"),
        good=patch("Route", "remove"),
        at="patches.x",
        says="Route w/w needs the Service w/w",
    ),
    Case(
        rule="reference-not-in-tree",
        given=[app("pod: {volumes: [{name: v, configMap: {name: own}}]}")],
        bad={},
        good=carried("v1", "ConfigMap", namespace="w"),
        at="workloads.w.pod",
        says="ConfigMap w/own",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
