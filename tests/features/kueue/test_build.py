"""The queues' objects. The lab gives them to the real Kueue."""

import pytest
import yaml

from tests.platforms.kubernetes.test_workloads import roles
from tests.rules.tables import ARGOCD, FLUX, IB, QUEUED, RACKS, app, mpi, pool, tenant, torch
from tests.support.repo import KUBERNETES, OPENSHIFT

GPU = "nvidia.com/gpu"


def quotas(holder):
    return {
        (flavor["name"], quota.pop("name")): quota
        for group in holder["spec"]["resourceGroups"]
        for flavor in group["flavors"]
        for quota in flavor["resources"]
    }


def test_a_queue_rations_gpus_and_covers_the_rest(repo):
    objects = repo.cluster(KUBERNETES, IB, QUEUED, tenant("borrow: {p: 2}")).kustomized()
    queue = objects.one("ClusterQueue")
    found = quotas(queue)
    assert found["pool-p", GPU] == {"nominalQuota": "4", "borrowingLimit": "2"}
    covered = {resource for _, resource in found}
    assert {"cpu", "memory", "ephemeral-storage", "nvidia.com/ib_0", "nvidia.com/ib_1"} < covered
    assert queue["spec"]["preemption"]["reclaimWithinCohort"] == "Any"
    assert objects.one("LocalQueue")["metadata"] == {"name": "default", "namespace": "t"}


@pytest.mark.parametrize(
    ("layer", "spare"), [({}, "4"), (app("replicas: 3"), "1"), (pool("nodes: 'n[1-3]'"), "8")]
)
def test_what_nobody_is_guaranteed_or_takes_can_be_borrowed(repo, layer, spare):
    cohort = repo.cluster(KUBERNETES, QUEUED, layer).objects().one("Cohort")
    assert quotas(cohort) == {("pool-p", GPU): {"nominalQuota": spare}}


def test_no_job_outranks_a_service(repo):
    work = torch("tenant: t, priority: high"), app("tenant: t, priority: low", "s")
    objects = repo.cluster(KUBERNETES, QUEUED, *work).objects()

    def rank(holder):
        name = holder["metadata"]["labels"]["kueue.x-k8s.io/priority-class"]
        return objects.one("WorkloadPriorityClass", name)["value"]

    assert 0 < rank(objects.one("Job")) < rank(objects.one("Deployment")["spec"]["template"])
    assert "suspend" not in objects.one("Job")["spec"]


def test_only_a_queued_launcher_waits_by_itself(repo):
    def command(*layers):
        return roles(repo.cluster(KUBERNETES, *layers).objects())[0]["containers"][0]["command"]

    assert command(mpi()) == ["mpirun"]
    assert "/etc/mpi/hostfile" in command(QUEUED, mpi("tenant: t"))[2]


def test_on_a_rack_kueue_picks_the_nodes_and_counts_the_channels(repo):
    objects = repo.cluster(KUBERNETES, RACKS, QUEUED, ARGOCD, torch("tenant: t")).objects()
    template = objects.one("Job")["spec"]["template"]
    notes = template["metadata"]["annotations"]
    assert notes == {"kueue.x-k8s.io/podset-required-topology": "nvidia.com/gpu.clique"}
    assert "affinity" not in template["spec"]
    values = objects.one("Application", "c-kueue")["spec"]["source"]["helm"]["valuesObject"]
    config = yaml.safe_load(values["managerConfig"]["controllerManagerConfigYaml"])
    (mapping,) = config["resources"]["deviceClassMappings"]
    assert ("racks-p", mapping["name"]) in quotas(objects.one("ClusterQueue"))


def test_openshift_gets_cert_manager_then_kueue_then_its_settings(repo):
    objects = repo.cluster(OPENSHIFT, QUEUED, FLUX, app("tenant: t")).kustomized()

    def awaited(name):
        unit = objects.one("Kustomization", f"c-{name}")["spec"]
        return {each["name"].removeprefix("c-") for each in unit["dependsOn"]}

    assert "cert-manager-operator" in awaited("kueue-operator")
    assert "kueue-operator" in awaited("kueue-config")
    assert "kueue-config" in awaited("queues") and "queues" in awaited("workload-w")
    assert "MPIJob" in objects.one("Kueue")["spec"]["config"]["integrations"]["frameworks"]
    assert objects.one("OperatorGroup", "openshift-kueue")["spec"] == {}
    labels = objects.one("Namespace", "t")["metadata"]["labels"]
    assert labels["kueue.openshift.io/managed"] == "true"
