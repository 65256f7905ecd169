"""The real Karpenter launches nodes for our pods, and replaces them when `plan` says so."""

import pytest

from gpufleet.extension.pods import NAME_LABEL
from gpufleet.features.autoscaling.build import CAPACITY_TYPE
from gpufleet.kube.selectors import ZONE
from tests.cluster.syncing import mpi_workers
from tests.lab.rig.api import condition, labels_of
from tests.lab.rig.karpenter import ZONES, simulated_cloud
from tests.lab.rig.kubelet import NODES, PODS
from tests.lab.sites import IMAGE
from tests.support.control_plane import wait_until
from tests.support.history import History
from tests.support.repo import Objects, spec

SITE = f"""
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.35"
stack: 26.7-2
distribution: eks
nodeOS: al2023
fabrics: {{efa: {{link: efa}}}}
pools:
  train:
    machine: p5.48xlarge
    autoscale: {{max: 4, nodeClass: gpu, zone: {ZONES[0]}}}
    taints: ["nvidia.com/gpu=present:NoSchedule"]
    fabrics: {{efa: {{}}}}
workloads:
  train: {{type: mpi, pool: train, workers: 2, gpus: 8, fabric: efa}}
"""
SLICED = {"machine": "g6.xlarge", "sharing": {"mode": "time-slicing", "replicas": 4}}
CUT = {"machine": "p4d.24xlarge", "mig": [{"profiles": {"3g.20gb": 2}}]}
# The pool's keys, the most nodes, its pods, and the nodes that Karpenter must launch for them.
POOLS = {
    "sliced": (SLICED, 10, 6, 2),
    "mixed": (CUT, 4, 17, 2),
    "single": (CUT | {"migStrategy": "single"}, 4, 17, 2),
    "idle": (SLICED, 10, 0, 0),
    "full": (SLICED, 2, 9, 2),
    # The controls, whose NodeOverlays are left out.
    "sliced-bare": (SLICED, 10, 6, 6),
    "mixed-bare": (CUT, 4, 1, 0),
}
WAITING = {"full": 1, "mixed-bare": 1}


def site():
    pools, workloads = {}, {}
    for name, (keys, most, pods, _) in POOLS.items():
        pools[name] = keys | {"autoscale": {"max": most, "nodeClass": "gpu"}}
        workloads[name] = {"type": "deployment", "image": f"{IMAGE}:1", "pool": name}
        workloads[name]["replicas"] = pods
    why = {"pods-will-wait": "One pool is too small on purpose."}
    return spec(SITE, {"pools": pools, "workloads": workloads, "ignore": why})


def node_pools(repo):
    objects = repo.objects()
    overlays = [o for o in objects.of("NodeOverlay") if "bare" not in o["metadata"]["name"]]
    return [*overlays, *objects.of("NodePool")]


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    return History(tmp_path_factory.mktemp("config")).cluster(site()).commit()


@pytest.fixture(scope="module")
def cloud(tmp_path_factory, repo):
    objects = repo.objects()
    pools = repo.compiled().outcome.cluster.pools
    with simulated_cloud(tmp_path_factory.mktemp("cloud"), pools) as cloud:
        cloud.apply([*objects.of("Namespace"), *node_pools(repo)])
        cloud.plane.wait_for_namespace(objects.one("MPIJob")["metadata"]["namespace"])
        cloud.apply([*objects.of("Deployment"), *mpi_workers(objects.one("MPIJob"))])
        total = 2 + sum(pods for _, _, pods, _ in POOLS.values())
        wait_until(lambda: len(cloud.api.list(PODS)) == total, "the pods")
        cloud.start_karpenter()

        def are_bound():
            cloud.boot_new_nodes()
            return len(unbound(cloud)) == sum(WAITING.values())

        wait_until(are_bound, "the nodes", timeout=180)
        yield cloud


def unbound(cloud):
    pods = cloud.api.list(PODS)
    return sorted(labels_of(pod)[NAME_LABEL] for pod in pods if "nodeName" not in pod["spec"])


def test_it_launches_as_many_nodes_as_the_pods_need(cloud):
    launched = {name: cloud.first_launched(name) for name in POOLS}
    assert launched == {name: nodes for name, (*_, nodes) in POOLS.items()}
    assert unbound(cloud) == sorted(WAITING)


def test_an_efa_job_gets_on_demand_nodes_in_its_zone_with_the_pools_taint(cloud):
    nodes = [n for n in cloud.api.list(NODES) if labels_of(n)["gpufleet.io/pool"] == "train"]
    chosen = [(labels_of(node)[ZONE], labels_of(node)[CAPACITY_TYPE]) for node in nodes]
    assert chosen == [(ZONES[0], "on-demand")] * 2
    taint = {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}
    assert [node["spec"]["taints"] for node in nodes] == [[taint]] * 2


def test_it_replaces_the_nodes_that_the_plan_says_and_no_others(cloud, repo):
    edits = {
        "sliced": {"sharing": {"replicas": 8}, "autoscale": {"max": 12}},
        "mixed": {"mig": [{"profiles": {"3g.20gb": 1, "1g.5gb": 3}}]},
        "single": {"labels": {"example.com/team": "a"}},
        "train": {"autoscale": {"zone": ZONES[1]}},
        "full": {"taints": ["example.com/full:NoSchedule"]},
    }
    plan = repo.cluster(site(), {"pools": edits, "workloads": {"mixed": {"profile": "3g.20gb"}}})
    changes = [c for c in plan.plan().of("reboot") if "replaces its nodes" in c["summary"]]
    replaced = {change["objects"][0].removeprefix("NodePool ") for change in changes}
    assert replaced == {"single", "train", "full"}
    # Karpenter looks at pools in the order of their edits, so the spared ones go first.
    cloud.apply(Objects(sorted(node_pools(repo), key=lambda o: o["metadata"]["name"] in replaced)))

    def drifted():
        claims = {name: cloud.claims(name) for name in edits}
        return {n for n, own in claims.items() if any(condition(c, "Drifted") for c in own)}

    wait_until(lambda: drifted() >= replaced, "the drift", timeout=120)
    assert drifted() == replaced
