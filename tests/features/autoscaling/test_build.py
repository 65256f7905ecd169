"""What an autoscaler is told, and how `capacity` and `plan` see a pool that grows."""

import json

import pytest

from tests.rules.tables import ARGOCD, JOB, KARPENTER, SLICED, app, pool
from tests.support.history import History
from tests.support.repo import KUBERNETES

SITE = KUBERNETES, KARPENTER, ARGOCD
GROUP = pool("autoscale: {nodeClass: null}, taints: ['example.com/gpu:NoSchedule']")


def test_a_node_pool_is_bounded_by_cpus_and_spares_running_jobs(repo):
    objects = repo.cluster(*SITE, app(), JOB).objects()
    node_pool = objects.one("NodePool")
    spec = node_pool["spec"]
    assert spec["limits"] == {"cpu": str(4 * 48)}
    assert spec["disruption"]["consolidationPolicy"] == "WhenEmpty"
    assert spec["template"]["spec"]["expireAfter"] == "Never"
    assert "Prune=false" in node_pool["metadata"]["annotations"]["argocd.argoproj.io/sync-options"]
    pod = objects.one("Job")["spec"]["template"]
    assert pod["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"] == "true"
    assert pod["spec"]["nodeSelector"].items() <= spec["template"]["metadata"]["labels"].items()
    assert not objects.of("NodeOverlay") and not objects.of("NodeFeatureRule")


@pytest.mark.parametrize(
    ("layers", "hints"),
    [
        (
            [],
            [
                "k8s.io/cluster-autoscaler/node-template/label/gpufleet.io/pool=p",
                "k8s.io/cluster-autoscaler/node-template/taint/example.com/gpu=:NoSchedule",
                "k8s.io/cluster-autoscaler/node-template/resources/nvidia.com/gpu=16",
            ],
        ),
        (
            ["{distribution: aks, nodeOS: null}", pool("machine: Standard_NC64as_T4_v3")],
            ["k8s.io_cluster-autoscaler_node-template_resources_nvidia.com_gpu=16"],
        ),
        (
            ["{distribution: null, nodeOS: null}", pool("machine: null, gpu: t4, gpusPerNode: 1")],
            ["capacity.cluster-autoscaler.kubernetes.io/gpu-count=4"],
        ),
    ],
    ids=["aws", "azure", "cluster-api"],
)
def test_without_a_node_class_the_readme_has_the_hints(repo, layers, hints):
    assert repo.cluster(*SITE, SLICED, GROUP, *layers).findings() == []
    assert not repo.kustomized().of("NodePool")
    readme = repo.files()["overlays/c/README.md"].decode()
    assert [hint for hint in hints if f"`{hint}`" not in readme] == []


def test_capacity_shows_the_maximum_and_says_so(repo):
    repo.cluster(*SITE)
    assert "is autoscaled, and is shown at its maximum of 4 nodes" in repo.run("capacity").stdout
    said = json.loads(repo.run("capacity", "--format", "json").stdout)["clusters"]["c"]
    figures = said["pools"]["p"]
    assert (figures["autoscaled"], figures["total"]["nvidia.com/gpu"]) == (True, 16)


@pytest.mark.parametrize(
    ("before", "edit", "impact", "pace"),
    [
        ([], "autoscale: {max: 8}", "none", None),
        ([], "taints: ['a.b/c:NoSchedule']", "reboot", "rolling"),
        ([], "labels: {a.b/c: d}", "reboot", "rolling"),
        ([], "machine: g6.48xlarge", "reboot", "rolling"),
        ([], "autoscale: {nodeClass: other}", "reboot", "rolling"),
        ([], "autoscale: {zone: a}", "reboot", "rolling"),
        ([pool("autoscale: {zone: a}")], "autoscale: {zone: null}", "none", None),
        ([GROUP], "autoscale: {max: 8}", "none", None),
        ([GROUP], "machine: g6.48xlarge", "reboot", "manual"),
    ],
)
def test_plan_says_which_edits_replace_nodes(tmp_path, before, edit, impact, pace):
    history = History(tmp_path).cluster(*SITE, *before).commit()
    plan = history.cluster(*SITE, *before, pool(edit)).plan()
    assert plan["impact"] == impact
    assert {change["pace"] for change in plan.of(impact)} == {pace}


def test_a_new_pool_replaces_nothing_and_a_removed_one_stays_behind(tmp_path):
    other = pool("machine: g6.xlarge, autoscale: {max: 1, nodeClass: gpu}", "q")
    history = History(tmp_path).cluster(*SITE).commit()
    assert history.cluster(*SITE, other).plan()["impact"] in ("none", "restart")
    plan = history.commit().cluster(*SITE).plan()
    assert "NodePool q" in plan["staysBehind"]
    assert not plan.of("delete") and not plan.of("reboot")
