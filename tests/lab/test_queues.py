"""The real Kueue admits what `capacity` predicts, and keeps the guarantees.

The tests share one cluster, and the last one stops Kueue.
"""

import json

import pytest

from gpufleet.extension.pods import NAME_LABEL
from gpufleet.features.nvlink.build import CLIQUE
from gpufleet.kube.objects import make
from tests.cluster.syncing import namespace, pod_from
from tests.lab.rig.api import condition, labels_of, name_of
from tests.lab.rig.kubelet import NODES
from tests.lab.rig.queues import WORKLOADS, running_queues
from tests.lab.sites import IMAGE
from tests.rules.tables import NEWEST
from tests.support.random_specs import random_queues
from tests.support.repo import KUBERNETES, Repo

SEEDS = [1, 2, 3]
JOB = f'type: job, image: "{IMAGE}:1"'
LENDING = f"""
pools:
  p: {{taints: ["example.com/gpus:NoSchedule"]}}
  other: {{selector: {{example.com/team: a}}, nodeCount: 1, gpu: t4, gpusPerNode: 8}}
tenants:
  lender: {{guaranteed: {{p: 4}}}}
  borrower: {{guaranteed: {{p: 2}}}}
workloads:
  serve: {{type: deployment, image: "{IMAGE}:1", tenant: borrower, pool: p, replicas: 2}}
  big: {{{JOB}, tenant: borrower, pool: p, replicas: 6, priority: high}}
  owed: {{{JOB}, tenant: lender, pool: p, replicas: 4}}
"""
RACKS = f"""
pools:
  p: null
  racks: {{machine: gb200-nvl72-tray, nodes: "tray-[1-8]", nvlinkNodes: 4, maintenance: tray-1}}
tenants: {{racked: {{guaranteed: {{racks: 28}}}}}}
workloads:
  four: &job {{type: pytorch, tenant: racked, workers: 4, gpus: 4, image: "{IMAGE}:1", cpus: 8}}
  two: {{<<: *job, workers: 2}}
"""


@pytest.fixture(scope="module")
def factory(tmp_path_factory):
    return Repo(tmp_path_factory.mktemp("factory")).examples("ai-factory")


@pytest.fixture(scope="module")
def queues(tmp_path_factory, factory):
    outcome = factory.compiled("ai-factory").outcome
    with running_queues(tmp_path_factory.mktemp("queues"), outcome) as queues:
        yield queues


def predicted(repo, name="c"):
    said = json.loads(repo.run("capacity", name, "--format", "json").stdout)
    return said["clusters"][name]["workloads"]


def running(figures):
    return {name: each["running"] for name, each in figures.items()}


def submit(queues, workloads, *names):
    queues.plane.apply([obj for name in names or workloads for obj in workloads[name]])
    found = queues.settle()
    return {name: found[name] for name in workloads}


def cliques(queues, workload):
    racks = {name_of(node): labels_of(node).get(CLIQUE) for node in queues.api.list(NODES)}
    pods = (pod for pod in queues.gpu_pods() if labels_of(pod).get(NAME_LABEL) == workload)
    return {racks[pod["spec"]["nodeName"]] for pod in pods}


def test_ai_factory_runs_as_predicted(queues, factory):
    figures = predicted(factory, "ai-factory")
    assert submit(queues, queues.set_up(factory.compiled("ai-factory"))) == running(figures)
    assert (figures["pretrain"]["running"], figures["nvlink-test"]["running"]) == (20, 18)
    (flavor,) = [
        each
        for each in queues.plane.get("clusterqueue", "research")["status"]["flavorsUsage"]
        if each["name"] == "pool-train"
    ]
    (gpus,) = [each for each in flavor["resources"] if each["name"] == "nvidia.com/gpu"]
    assert int(gpus["borrowed"]) == 8 * figures["pretrain"]["borrowed"] == 32
    # The launcher asks for nothing, and is admitted with its workers all the same.
    assert [run for run in queues.kubelet.running() if run.family.endswith("-launcher")]


def test_each_job_gets_a_rack_that_holds_it(queues, repo):
    repo.cluster(KUBERNETES, NEWEST, RACKS)
    assert (
        submit(queues, queues.set_up(repo.compiled()))
        == running(predicted(repo))
        == {"four": 4, "two": 2}
    )
    assert len(cliques(queues, "four")) == len(cliques(queues, "two")) == 1


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_spec_runs_as_predicted(queues, repo, seed):
    repo.cluster(random_queues(seed))
    found, figures = submit(queues, queues.set_up(repo.compiled())), predicted(repo)
    for name, each in figures.items():
        assert each["atLeast"] <= found[name] <= each["atMost"], (name, found, figures)
        assert found[name] == each["running"] or each["caveat"], name
    assert any(not each["caveat"] for each in figures.values())


def test_a_lender_gets_its_gpus_back_and_the_service_stays(queues, repo):
    workloads = queues.set_up(repo.cluster(KUBERNETES, NEWEST, LENDING).compiled())
    assert submit(queues, workloads, "serve", "big") == {"serve": 2, "big": 6, "owed": 0}
    served = {name_of(run.pod) for run in queues.kubelet.running("serve")}
    after = {"serve": 2, "big": 0, "owed": 4}
    assert submit(queues, workloads, "owed") == running(predicted(repo)) == after
    assert {name_of(run.pod) for run in queues.kubelet.running("serve")} == served
    # The evicted job waits for its own pool, and does not take the idle one's quota.
    assert not [pod for pod in queues.gpu_pods() if labels_of(pod).get(NAME_LABEL) == "big"]


def by_hand(name, gpus):
    limits = {"resources": {"limits": {"nvidia.com/gpu": gpus}}}
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": IMAGE, **limits}]}
    template = {"metadata": {"labels": {NAME_LABEL: name}}, "spec": pod}
    return make("batch/v1", "Job", name, "lender", spec={"template": template})


def test_a_job_that_is_submitted_by_hand_is_queued(queues):
    found = submit(queues, {"large": [by_hand("large", 3)], "small": [by_hand("small", 1)]})
    assert found == {"large": 0, "small": 1}
    (waiting,) = [w for w in queues.api.list(WORKLOADS) if name_of(w).startswith("job-large")]
    assert "insufficient unused quota" in condition(waiting, "QuotaReserved")["message"]


def test_with_kueue_stopped_only_the_tenants_pods_wait(queues):
    plane, template = queues.plane, by_hand("plain", 0)["spec"]["template"]
    plane.apply([namespace("elsewhere")])
    plane.wait_for_namespace("elsewhere")
    plane.servers.stop("kueue")
    plane.apply([pod_from(template, "plain", "elsewhere")])
    plane.wait_until(lambda: queues.kubelet.running("plain"), "the pod")
    refusal = plane.apply([pod_from(template, "plain", "lender")], check=False).stderr
    assert "kueue" in refusal and "failed calling webhook" in refusal
