"""The real scheduler binds what `capacity` predicts."""

import json

import pytest

from tests.cluster.syncing import run_workload, wait_for_namespaces
from tests.rules.tables import RACKS, torch
from tests.support.channels import channel_objects
from tests.support.nodes import predicted_nodes
from tests.support.random_specs import IMAGE, random_spec
from tests.support.repo import KUBERNETES

# Between them: full pools and MIG profiles, spent quotas, CPUs, memory, and a waiting MPI job.
SEEDS = [1, 4, 5, 20, 30, 33]


def schedule(plane, repo, name, node_names=None):
    """The pods of each workload that are bound, and what `capacity` said of them."""
    compiled = repo.compiled(name)
    said = json.loads(repo.run("capacity", name, "--format", "json").stdout)
    predicted = said["clusters"][name]["workloads"]
    components = {component.name: component for component in compiled.outcome.built.components}
    plane.create_nodes(predicted_nodes(compiled, node_names))
    plane.apply(components["namespaces"].objects)
    wait_for_namespaces(plane, components["namespaces"].objects)
    bound = {
        workload: run_workload(plane, components[f"workload-{workload}"], figures["requested"])
        for workload, figures in predicted.items()
    }
    return bound, predicted


def running(predicted):
    return {name: figures["running"] for name, figures in predicted.items()}


def test_t4_lab_binds_15_of_16_testers(fresh_control_plane, repo):
    bound, predicted = schedule(fresh_control_plane, repo.crowded_lab(), "t4-lab")
    assert predicted["load-test"]["requested"] == 16
    assert bound == running(predicted) == {"stable-diffusion": 1, "load-test": 15}


def test_mixed_prod(fresh_control_plane, repo):
    names = {"inference": ["l40s-a", "l40s-b", "l40s-c"]}
    bound, predicted = schedule(
        fresh_control_plane, repo.examples("mixed-prod"), "mixed-prod", names
    )
    assert bound == running(predicted) == {"all-reduce": 4, "images": 1, "embeddings": 3}
    pods = fresh_control_plane.get("pods", "--namespace=research")
    assert {pod["spec"]["nodeName"].partition("-")[0] for pod in pods} == {"h100", "a100"}


@pytest.mark.parametrize("seed", SEEDS)
def test_random_spec(fresh_control_plane, repo, seed):
    data = random_spec(seed)
    bound, predicted = schedule(fresh_control_plane, repo.cluster(data), "c")
    for name, figures in predicted.items():
        is_broken_gang = (
            data["workloads"][name]["type"] == "mpi" and bound[name] < figures["requested"]
        )
        runs = 0 if is_broken_gang else bound[name]
        assert figures["atLeast"] <= runs <= figures["atMost"], name
        assert runs == figures["running"] or figures["caveat"], name


def test_capacity_says_when_spreading_may_starve_a_pod(fresh_control_plane, repo):
    small, large = (
        {"type": "deployment", "image": IMAGE} | size for size in ({"replicas": 2}, {"gpus": 4})
    )
    repo.cluster(KUBERNETES, {"workloads": {"small": small, "large": large}})
    bound, predicted = schedule(fresh_control_plane, repo, "c")
    assert bound == {"small": 2, "large": 0}
    assert predicted["large"]["caveat"].startswith("0 to 1 may run")


def test_a_pending_pod_uses_quota(fresh_control_plane, repo):
    repo.cluster(
        KUBERNETES,
        f"""
        pools:
          p: null
          one: {{nodes: one, gpu: t4, gpusPerNode: 1}}
          many: {{nodes: many, gpu: t4, gpusPerNode: 8}}
        tenants: {{pending: {{quota: {{gpu: 4}}}}}}
        workloads:
          first: {{type: deployment, image: "{IMAGE}", tenant: pending, pool: one, replicas: 3}}
          second: {{type: deployment, image: "{IMAGE}", tenant: pending, pool: many, replicas: 3}}
        """,
    )
    bound, predicted = schedule(fresh_control_plane, repo, "c")
    assert bound == running(predicted) == {"first": 1, "second": 1}


@pytest.mark.parametrize(
    ("workers", "expected"), [((4, 3, 2), [4, 3, 0]), ((6, 3), [6, 0])], ids=["racks", "wide"]
)
def test_nvlink_jobs_take_a_channel_on_each_node(fresh_control_plane, repo, workers, expected):
    """Half of each node's GPUs stay free, so that only channels and racks can run out."""
    own = f"r{workers[0]}"
    jobs = [torch(f"workers: {n}, gpus: 2", f"{own}-{index}") for index, n in enumerate(workers)]
    racks = {"pools": {"p": None, own: RACKS["pools"]["p"] | {"nodes": f"{own}-[1-8]"}}}
    outcome = repo.cluster(KUBERNETES, RACKS, racks, *jobs).compiled().outcome
    objects = list(outcome.built.objects("Namespace", "ComputeDomain"))
    namespaces = [obj for obj in objects if obj["kind"] == "Namespace"]
    fresh_control_plane.apply([*namespaces, *channel_objects(outcome.cluster, objects)])
    bound, predicted = schedule(fresh_control_plane, repo, "c")
    whole = [
        pods if pods == wanted else 0 for pods, wanted in zip(bound.values(), workers, strict=True)
    ]
    assert whole == list(running(predicted).values()) == expected
    racks = {
        node["metadata"]["name"]: node["metadata"]["labels"].get("nvidia.com/gpu.clique")
        for node in fresh_control_plane.get("nodes")
    }
    first = fresh_control_plane.get("pods", f"--namespace={own}-0")
    nodes = [pod["spec"]["nodeName"] for pod in first]
    assert len(set(nodes)) == workers[0]
    assert len({racks[node] for node in nodes}) == -(-workers[0] // 4)
