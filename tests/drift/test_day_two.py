"""Taints, nodes in maintenance and canaries, on live nodes."""

import json

from tests.drift.cluster import cluster
from tests.rules.tables import EFA, NEWEST

CANARY = "driver: {canary: {nodes: n1, version: 580.126.20}}"


def test_a_taint_that_did_not_land(repo):
    live = cluster(repo, NEWEST, taints=["a.b/c=d:NoSchedule"])
    assert live.drift() == []
    live.nodes["n2"]["spec"]["taints"] = []
    assert "lacks the taint a.b/c=d:NoSchedule" in live.only("n2", "missing-taint")


def test_a_node_in_maintenance_is_reported_apart_and_does_not_fail(repo):
    live = cluster(repo, NEWEST, maintenance="n1")
    live.without_driver("n1")
    assert live.drift() == []
    (found,) = json.loads(live.run("--format", "json").stdout)["maintenance"]["n1"]
    assert found["kind"] == "no-driver"
    assert "n1: is in maintenance, and " in live.run(status=0).stdout
    del live.nodes["n1"]
    assert live.drift() == []


def test_a_node_that_is_back_in_git_and_not_on_the_cluster(repo):
    live = cluster(repo, NEWEST, maintenance="n1")
    cluster(repo, NEWEST)
    assert "Sync the `nfd` component" in live.only("n1", "untolerated-taint")


def test_a_canary_has_its_version_and_no_other_node_does(repo):
    live = cluster(repo, NEWEST, CANARY)
    assert live.drift() == []
    live.label("n2", {"cuda.driver-version.full": "580.126.20"})
    assert "580.126.20" in live.only("n2", "wrong-driver")
    live = cluster(repo, NEWEST, CANARY)
    live.label("n1", {"cuda.driver-version.full": "595.91.07"})
    assert "580.126.20" in live.only("n1", "wrong-driver")


def test_a_node_that_was_launched_with_too_few_efa_devices(repo):
    live = cluster(repo, EFA)
    assert live.drift() == []
    live.nodes["n1"]["status"]["allocatable"]["vpc.amazonaws.com/efa"] = "1"
    assert "offers 1 x vpc.amazonaws.com/efa, not 32" in live.only("n1", "lost-rdma")
