"""What `capacity`, `plan` and `report` say of the queues."""

import json

import pytest

from tests.rules.tables import ARGOCD, FLUX, NEWEST, RACKS, app, tenant, torch
from tests.support.repo import KUBERNETES, OPENSHIFT, spec

TEAMS = spec(NEWEST, tenant("guaranteed: {p: 2}", "a"), tenant("guaranteed: {p: 4}", "b"))
BIG = app("type: job, tenant: a, replicas: 3, gpus: 2", "big")
OWED = app("type: job, tenant: b, replicas: 4", "owed")


def capacity(repo, *layers):
    repo.cluster(KUBERNETES, TEAMS, *layers)
    return json.loads(repo.run("capacity", "--format", "json").stdout)["clusters"]["c"]


def figures(found):
    return {n: (w["running"], w["borrowed"], w["shortOf"]) for n, w in found["workloads"].items()}


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        ([BIG], {"big": (3, 2, None)}),
        ([BIG, OWED], {"big": (0, 0, "queue"), "owed": (4, 0, None)}),
        # Three GPUs beyond the guarantee are two pods, rounded up.
        ([BIG, tenant("guaranteed: {p: 3}", "a")], {"big": (3, 2, None)}),
        (
            [app("tenant: a, replicas: 5", "s"), tenant("borrow: {p: 1}", "a")],
            {"s": (3, 1, "queue")},
        ),
        (
            [BIG, app("type: job, tenant: a, replicas: 4, priority: high", "urgent")],
            {"big": (0, 0, "queue"), "urgent": (4, 2, None)},
        ),
    ],
)
def test_who_runs_who_borrows_and_who_waits(repo, layers, expected):
    assert figures(capacity(repo, *layers)) == expected


def test_the_table_and_the_report_show_each_tenants_share(repo):
    found = capacity(repo, BIG)["tenants"]
    assert found["a"] == {
        "p": {"nvidia.com/gpu": {"guaranteed": 2, "most": 8, "used": 6, "borrowed": 4}}
    }
    assert "2 on borrowed GPUs" in repo.run("capacity").stdout
    repo.run("report", "--output", repo.root / "r.html")
    assert "Guarantees" in (repo.root / "r.html").read_text()


SITES = {"argocd": [KUBERNETES, ARGOCD], "flux": [OPENSHIFT, FLUX], "by-hand": [KUBERNETES]}


@pytest.mark.parametrize("site", SITES.values(), ids=SITES)
@pytest.mark.parametrize(
    ("edit", "evicted"),
    [
        (tenant("guaranteed: {p: 1}", "a"), "workload big"),
        (tenant("guaranteed: {p: 6}", "b"), "workload big"),
        (OWED, "workload big may be evicted for workload owed"),
        (tenant("borrow: {p: 5}", "a"), None),
        (tenant("groups: [b]", "b"), None),
    ],
)
def test_a_plan_names_the_work_that_may_be_evicted(edited, site, edit, evicted):
    plan = edited([*site, TEAMS, BIG], edit)
    assert plan.reach() == ({"rerun": ["n1", "n2"]} if evicted else {})
    said = " ".join(f"{each['summary']} {each['reason']}" for each in plan.of("rerun"))
    assert plan["changes"] and (evicted or "") in said


@pytest.mark.parametrize("site", SITES.values(), ids=SITES)
def test_a_first_guarantee_reruns_the_tenants_jobs_and_touches_no_node(edited, site):
    plan = edited([*site, NEWEST, tenant("", "a"), BIG], tenant("guaranteed: {p: 2}", "a"))
    assert plan.reach().keys() == {"rerun"}


def test_a_first_rack_reruns_its_jobs_and_touches_no_node(edited):
    without = {"pools": {"p": {"nvlinkNodes": None}}}
    before = [KUBERNETES, ARGOCD, RACKS, without, torch()]
    assert edited(before, RACKS).reach().keys() == {"rerun"}
