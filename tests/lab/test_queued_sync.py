"""Argo CD and Flux stay in sync while Kueue queues, admits and evicts a job of theirs."""

import pytest

from tests.lab.rig.lab import running_lab
from tests.lab.sites import IMAGE, site

TEAMS = """
stack: 26.7-2
pools:
  p: {nodes: n1, taints: ["example.com/gpus:NoSchedule"]}
tenants:
  lender: {guaranteed: {p: 2}}
  borrower: {borrow: true}
"""


def job(tenant, pods):
    return {"type": "job", "image": f"{IMAGE}:1", "tenant": tenant, "replicas": pods}


def pods_of(lab, name):
    return [run for run in lab.kubelet.running() if run.family.startswith(name)]


@pytest.mark.parametrize("engine", ["argocd", "flux"])
def test_a_job_is_admitted_evicted_and_admitted_again(tmp_path, engine):
    def runs(name, pods):
        lab.wait(lambda: [] if len(pods_of(lab, name)) == pods else [f"{name} has not {pods} pods"])

    with running_lab(tmp_path, *site(engine, TEAMS)) as lab:
        lab.bootstrap().edit({"workloads": {"big": job("borrower", 4)}})
        runs("big", 4)

        outcome = lab.edit(
            {"workloads": {"owed": job("lender", 2)}}, by_hand=lambda: runs("owed", 2)
        )
        assert outcome.nodes("big") == ["n1"]
        assert outcome.understatements() == []
        assert outcome.plan.summaries("rerun") == ["workload big may be evicted for workload owed"]

        # Each commit is applied anew, to the suspended job and then to the running one.
        lab.edit({"workloads": {"owed": None}}, by_hand=lambda: runs("big", 4))
        outcome = lab.edit({"tenants": {"lender": {"groups": ["lender"]}}})
        assert (outcome.stopped, lab.out_of_sync()) == ([], [])
