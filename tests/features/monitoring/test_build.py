"""What `monitoring` adds to the other components, and its plans."""

import pytest

from gpufleet.yamltext import dump
from tests.rules.tables import ARGOCD, FLUX, LABELLED, MONITORED, OLD_STACK, SEVEN, operator, pool
from tests.support.repo import KUBERNETES, OPENSHIFT


def test_the_policy_names_a_hashed_list_and_labels_both_monitors(repo):
    objects = repo.cluster(KUBERNETES, MONITORED).objects()
    policy, listed = objects.one("ClusterPolicy")["spec"], objects.one("ConfigMap", "dcgm-metrics-")
    assert policy["dcgmExporter"]["config"] == {"name": listed["metadata"]["name"]}
    assert {line.count(",") for line in listed["data"]["dcgm-metrics.csv"].splitlines()} == {2}
    for holder in (policy["dcgmExporter"], policy["operator"]["metrics"]):
        assert holder["serviceMonitor"]["additionalLabels"] == {"release": "kps"}
    assert all(
        each["metadata"]["labels"] == {"release": "kps"} for each in objects.of("PrometheusRule")
    )


def test_the_older_stack_gets_none_of_the_newer_fields(repo):
    repo.cluster(OPENSHIFT, OLD_STACK, MONITORED).run("render")
    assert "metrics" not in repo.objects().one("ClusterPolicy")["spec"]["operator"]


def test_another_namespace_on_openshift_joins_the_clusters_monitoring(repo):
    objects = repo.cluster(OPENSHIFT, MONITORED, operator("gpu", "namespace: gpus")).objects()
    assert objects.one("Namespace", "gpus")["metadata"]["labels"] == {
        "openshift.io/cluster-monitoring": "true"
    }


def test_one_alert_can_be_turned_off_and_mig_needs_no_util_series(repo):
    objects = repo.cluster(
        KUBERNETES, SEVEN, MONITORED, "monitoring: {alerts: {GpuNodeMissing: false}}"
    ).objects()
    rules = str(objects.of("PrometheusRule"))
    assert "GpuNodeLacksDevices" in rules and "GpuNodeMissing" not in rules and "_UTIL" not in rules


def test_the_readme_names_the_labels_that_must_be_exported(repo):
    built = repo.cluster(KUBERNETES, MONITORED, LABELLED).compiled().outcome.built
    assert "`nodes=[team]`" in built.files["README.md"]


def test_a_large_pool_is_split_over_files_that_the_operator_takes(repo):
    built = (
        repo.cluster(KUBERNETES, MONITORED, pool("nodes: 'node-[1-5000]'")).compiled().outcome.built
    )
    sizes = [len(dump(each["spec"])) for each in built.objects("PrometheusRule")]
    assert sum(sizes) > 2**19 > 2 * max(sizes)


@pytest.mark.parametrize("engine", [ARGOCD, FLUX], ids=["argocd", "flux"])
def test_turning_it_on_restarts_only_the_exporter(edited, engine):
    plan = edited([KUBERNETES, engine], MONITORED)
    assert plan.reach() == {"restart": ["n1", "n2"]}
    assert all("dcgmExporter.config" in summary for summary in plan.summaries("restart"))


def test_an_edit_of_the_alerts_restarts_nothing(edited):
    plan = edited(
        [KUBERNETES, ARGOCD, MONITORED],
        "monitoring: {labels: {release: b}, alerts: {GpusHeldButIdle: false}}",
    )
    assert plan["changes"] and plan.reach() == {}


def test_explain_says_what_to_do(repo):
    assert "Then reboot it" in " ".join(repo.run("explain", "GpuFellOffBus").stdout.split())
