"""Patches that undo what keeps a sync, an upgrade or a deletion from doing harm."""

from tests.rules.tables import ARGOCD, FLUX, Case, app, load, patch, rule_tests
from tests.support.repo import OPENSHIFT

CASES = [
    Case(
        rule="gpu-policy-broken",
        given=[OPENSHIFT],
        bad=patch("OperatorGroup", "spec: {targetNamespaces: null}", "openshift-nfd"),
        good=patch("OperatorGroup", "spec: {upgradeStrategy: Default}"),
        at="patches.x",
        says="no targetNamespaces",
    ),
    Case(
        rule="job-reruns-for-ever",
        given=[app(), load("type: job"), patch("Job", "spec: {ttlSecondsAfterFinished: 60}")],
        bad=FLUX,
        good={},
        at="patches.x",
        says="would run again",
    ),
    Case(
        rule="safeguard-removed",
        given=[ARGOCD],
        bad=patch("ClusterPolicy", "metadata: {annotations: null}"),
        good=patch("ClusterPolicy", "metadata: {annotations: {a: b}}"),
        at="patches.x",
        says="once it leaves Git",
    ),
    Case(
        rule="safeguard-removed",
        given=[ARGOCD, app()],
        bad=patch(
            "Application", "metadata: {finalizers: [resources-finalizer.argocd.argoproj.io]}"
        ),
        good=patch(
            "Application",
            "metadata: {finalizers: [resources-finalizer.argocd.argoproj.io]}",
            "c-workload-*",
        ),
        at="patches.x",
        says="take its objects with it",
    ),
    Case(
        rule="safeguard-removed",
        given=[ARGOCD],
        bad=patch("Application", "spec: {syncPolicy: {retry: {limit: -1}}}", "c-gpu-operator"),
        good=patch("Application", "spec: {syncPolicy: {retry: {limit: 20}}}"),
        at="patches.x",
        says="retry old values",
    ),
    Case(
        rule="safeguard-removed",
        given=[FLUX],
        bad=patch("Kustomization", "spec: {wait: true}", "c-gpu-policy"),
        good=patch("Kustomization", "spec: {interval: 1h}"),
        at="patches.x",
        says="one sick node",
    ),
]
test_mistake, test_near_miss = rule_tests(CASES)
