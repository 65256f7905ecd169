"""Objects after `patches` and `manifests`: duplicates, forbidden kinds and misspelt fields."""

from tests.rules.tables import Case, app, carried, load, mpi, own_pod, patch, rule_tests
from tests.support.repo import OPENSHIFT

CASES = [
    Case(
        rule="field-invalid",
        given=[app()],
        bad=load("pod: {nodeSelecter: {a: b}}"),
        good=load("pod: {nodeSelector: {a: b}}"),
        at="workloads.w.pod",
        says="spec.template.spec.nodeSelecter: unknown field",
        fix='"nodeSelector"',
    ),
    Case(
        rule="field-invalid",
        given=[mpi()],
        bad=load("pod: {spec: {priorityClassName: a}}"),
        good=load("pod: {priorityClassName: a}"),
        at="workloads.w.pod",
        says="a pod's spec.spec",
    ),
    Case(
        rule="field-invalid",
        given=[],
        bad=patch("ClusterPolicy", "dcgm: {enabled: true}"),
        good=patch("ClusterPolicy", "spec: {dcgm: {enabled: true}}"),
        at="patches.x",
        says="no field dcgm at its top",
        fix="under `spec`",
    ),
    Case(
        rule="duplicate-object",
        given=[app()],
        bad=carried("v1", "Namespace", name="w", namespace=None),
        good=carried("v1", "Namespace", name="x", namespace=None),
        at="Namespace",
        says="Namespace w is defined twice",
    ),
    Case(
        rule="duplicate-object",
        given=[app("namespace: n, volumes: {b-c: {mountPath: /a, size: 1Gi}}", "a")],
        bad=app("namespace: n, volumes: {c: {mountPath: /a, size: 1Gi}}", "a-b"),
        good=app("namespace: m, volumes: {c: {mountPath: /a, size: 1Gi}}", "a-b"),
        at="workloads.a-b",
        says="n/a-b-c is defined twice",
    ),
    Case(
        rule="forbidden-object",
        given=[],
        bad=carried("v1", "Node", namespace=None),
        good=carried("v1", "ConfigMap"),
        at="Node",
        says="would delete the node",
    ),
    Case(
        rule="forbidden-object",
        given=[],
        bad=carried("v1", "ConfigMap", name="argocd-cm"),
        good=carried("v1", "ConfigMap", name="argocd-x"),
        at="ConfigMap",
        says="erase Argo CD's",
    ),
    Case(
        rule="forbidden-object",
        given=[],
        bad=carried("v1", "Namespace", name="kube-system", namespace=None),
        good=carried("v1", "Namespace", name="kubeflow", namespace=None),
        at="Namespace",
        says="another owner",
    ),
    Case(
        rule="forbidden-object",
        given=[OPENSHIFT],
        bad=carried("operators.coreos.com/v1", "OperatorGroup", namespace="openshift-nfd"),
        good=carried("operators.coreos.com/v1", "OperatorGroup", namespace="other"),
        at="OperatorGroup",
        says="is a second one",
    ),
    Case(
        rule="namespace-missing",
        given=[],
        bad=own_pod(namespace=None),
        good=carried("example.com/v1", "Widget", namespace=None),
        at="Pod",
        says="has no namespace",
    ),
    Case(
        rule="field-invalid",
        given=[],
        bad=carried("v1", "ConfigMap", "data: {a: 1}"),
        good=carried("v1", "ConfigMap", "data: {a: '1'}"),
        at="ConfigMap",
        says="data.a",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
