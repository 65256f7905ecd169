"""OpenShift's objects under each engine, with the SR-IOV webhook. The tests run in order."""

import pytest

from gpufleet.kube.merging import merge_patch
from tests.lab.rig.lab import running_lab
from tests.lab.sites import DGX, FABRIC, site

EXPOSED = "workloads: {serve: {port: 8080, expose: {host: serve.example.com}}}"


@pytest.fixture(scope="module", params=["argocd", "flux"])
def lab(request, tmp_path_factory):
    layers = site(request.param, FABRIC, openshift=True)
    with running_lab(tmp_path_factory.mktemp("lab"), *layers, EXPOSED) as lab:
        yield lab.bootstrap()


def test_every_object_arrives_and_the_ports_get_their_vfs(lab):
    objects = lab.repo.objects()
    assert {"Subscription", "Route", "NodeFeatureDiscovery"} <= {obj["kind"] for obj in objects}
    assert len(lab.existing(objects)) == len(objects)
    ports = dict.fromkeys(("ib0", "ib1"), (4, None, "IB"))
    assert lab.sriov.applied == dict.fromkeys(DGX, ports)


@pytest.mark.parametrize(
    ("edit", "refusal"),
    [
        ({}, None),
        ({"spec": {"resourceName": "rail-0"}}, "resource name"),
        ({"spec": {"numVfs": 129}}, "exceed the maximum"),
        ({"metadata": {"name": "second"}}, "overlapped"),
    ],
)
def test_the_webhook_admits_our_policy_and_not_a_wrong_one(lab, edit, refusal):
    lab.wait(lambda: [] if "sriov-webhook" in lab.kubelet.containers.pods else ["no webhook"])
    policy = merge_patch(lab.repo.objects().one("SriovNetworkNodePolicy", "dgx-ib0"), edit)
    done = lab.plane.apply([policy], "--dry-run=server", check=False)
    assert refusal in done.stderr if refusal else done.returncode == 0, done.stderr


def test_an_edit_and_its_revert_pass_the_webhook(lab):
    lab.edit("pools: {dgx: {fabrics: {ib: {vfs: 8}}}}")
    assert lab.sriov.applied["dgx-1"]["ib0"][0] == 8
    assert lab.revert().understatements() == []
    assert lab.sriov.applied["dgx-1"]["ib0"][0] == 4


def test_a_removed_workload_and_fabric_leave_what_the_plan_says(lab):
    outcome = lab.edit("{workloads: null, fabrics: null, pools: {dgx: {fabrics: null}}}")
    assert outcome.understatements() == []
    assert "Route" in {obj["kind"] for obj in outcome.pruned}
    assert {"Subscription", "SriovOperatorConfig"} <= {obj["kind"] for obj in outcome.stayed}
