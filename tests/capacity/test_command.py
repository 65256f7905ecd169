"""`gpufleet capacity`, as JSON and as a table."""

import json
from pathlib import Path

import pytest
import yaml

from tests.rules.tables import IB, app, load, mpi, own_pod, patch, pool, second_pool, write_cluster
from tests.support.repo import KUBE_EXAMPLES, KUBERNETES, ROOT

EXPECTED = json.loads((Path(__file__).parent / "examples.json").read_text())["clusters"]
HOST_PORT = "pod: {containers: [{name: main, ports: [{containerPort: 1, hostPort: 1}]}]}"
HOSTNAME = "kubernetes.io/hostname"


def capacity(repo, name="c"):
    return json.loads(repo.run("capacity", name, "--format", "json").stdout)["clusters"][name]


def workloads(repo, *layers):
    write_cluster(repo, layers)
    return capacity(repo)["workloads"]


def running(repo, *layers):
    return {name: figures["running"] for name, figures in workloads(repo, *layers).items()}


@pytest.mark.parametrize("name", EXPECTED)
def test_examples(repo, name):
    found = capacity(repo.examples(name), name)
    for section, entries in EXPECTED[name].items():
        assert list(found[section]) == list(entries)
        for entry, figures in entries.items():
            assert figures.items() <= found[section][entry].items()
    assert not any(figures["caveat"] for figures in found["workloads"].values())


@pytest.mark.parametrize("name", KUBE_EXAMPLES)
@pytest.mark.parametrize("order", [list, reversed])
def test_every_pod_of_an_example_runs_whichever_workload_comes_first(repo, name, order):
    data = yaml.safe_load((ROOT / "clusters" / f"{name}.yaml").read_text())
    data["workloads"] = dict(order(data["workloads"].items()))
    found = capacity(repo.examples(name).write(f"clusters/{name}.yaml", data), name)["workloads"]
    assert list(found) == list(data["workloads"])
    assert [each["atLeast"] for each in found.values()] == [
        each["requested"] for each in found.values()
    ]


def test_the_manual_shows_real_tables(repo):
    manual = (ROOT / "docs/guides/capacity.md").read_text()
    assert repo.examples("t4-lab").run("capacity").stdout in manual
    assert repo.crowded_lab().run("capacity").stdout.splitlines()[-1] in manual


def test_table(repo):
    assert repo.crowded_lab().run("capacity").stdout.splitlines() == [
        "t4-lab",
        "  Pool  GPU  Nodes  Resource        Per node   Used",
        "  t4    t4       1  nvidia.com/gpu        16  16/16  ████████████████",
        "",
        "  Workload          Running",
        "  stable-diffusion      1/1  ████████████████",
        "  load-test           15/16  ███████████████░  "
        "1 waits: too little nvidia.com/gpu is left in pool t4",
    ]


def test_table_shows_stated_cpu_and_memory(repo):
    repo.cluster(KUBERNETES, pool("cpus: 8, memory: 64Gi"), app("cpus: 1500m, memory: 1Gi"))
    lines = [line.split() for line in repo.run("capacity").stdout.splitlines()]
    assert ["cpu", "8", "1.5/16", "█" + "░" * 15] in lines
    assert ["memory", "64Gi", "1Gi/128Gi", "█" + "░" * 15] in lines


def test_errors_stop_it(repo):
    result = repo.cluster(KUBERNETES, app("gpus: 5")).run("capacity", status=1)
    assert not result.stdout
    assert "pod-larger-than-node" in result.stderr


@pytest.mark.parametrize(
    ("layers", "runs", "short_of"),
    [
        ([app("replicas: 9")], 8, "nvidia.com/gpu"),
        ([app("replicas: 3, gpus: 3")], 2, "nvidia.com/gpu"),
        ([pool("cpus: 8"), app("replicas: 8, cpus: 3")], 4, "cpu"),
        ([pool("memory: 10Gi"), app("replicas: 8, memory: 6Gi")], 2, "memory"),
        (
            [IB, pool("fabrics: {ib: {vfs: 3}}"), app("replicas: 8, fabric: ib")],
            6,
            "nvidia.com/ib_0",
        ),
        (["tenants: {t: {quota: {gpu: 5}}}", app("replicas: 8, gpus: 2, tenant: t")], 2, "quota"),
        (
            [
                app(f"replicas: 3, {HOST_PORT}"),
                "ignore: {pod-not-admitted: a test}",
            ],
            2,
            "nodes",
        ),
        ([app("replicas: 0")], 0, None),
    ],
)
def test_what_runs_out(repo, layers, runs, short_of):
    figures = workloads(repo, *layers)["w"]
    assert (figures["running"], figures["shortOf"], figures["caveat"]) == (runs, short_of, None)


def test_fabric_modes(repo):
    one_resource = "fabrics: {ib: {perRail: false, subnets: 10.1.0.0/24}}"
    assert workloads(repo, IB, one_resource, mpi("fabric: ib"))["w"]["perPod"]["nvidia.com/ib"] == 2
    assert capacity(repo)["pools"]["p"]["perNode"] == {"nvidia.com/gpu": 4, "nvidia.com/ib": 16}

    shared = "fabrics: {ib: {mode: shared, maxPods: 3}}"
    assert running(repo, IB, shared, app("fabric: ib, replicas: 8")) == {"w": 6}
    assert capacity(repo)["pools"]["p"]["perNode"]["rdma/ib_1"] == 3

    existing = "fabrics: {ib: {link: infiniband, mode: existing, resources: {rdma/ib: 1}}}"
    assert running(repo, existing, app("fabric: ib, replicas: 8")) == {"w": 8}
    assert capacity(repo)["pools"]["p"]["perNode"] == {"nvidia.com/gpu": 4}


def test_parents_come_first_and_manifests_last(repo):
    repo.write("clusters/_parent.yaml", app("replicas: 5", "z"))
    found = running(repo, "extends: _parent.yaml", own_pod(), app("replicas: 5", "a"))
    assert list(found.items()) == [("z", 5), ("a", 3), ("own/own", 0)]


def test_a_waiting_mpi_job_leaves_its_gpus_only_under_a_gang_scheduler(repo):
    found = workloads(repo, app(name="a"), mpi(), app("replicas: 7", "z"))
    assert [figures["running"] for figures in found.values()] == [1, 0, 7]
    assert (found["z"]["atLeast"], found["z"]["atMost"]) == (3, 7)


def test_patches_count(repo):
    assert running(repo, app(), patch("Deployment", "spec: {replicas: 9}")) == {"w": 8}


def test_pods_that_name_one_node_compete_for_it(repo):
    pinned = f"replicas: 3, pod: {{nodeSelector: {{{HOSTNAME}: n2}}}}"
    found = workloads(repo, app(pinned, "a"), app(pinned, "b"), app("replicas: 5", "c"))
    assert [(f["running"], f["caveat"]) for f in found.values()] == [
        (3, None),
        (1, None),
        (4, None),
    ]


def test_a_daemon_set_takes_a_gpu_of_each_node(repo):
    (pod,) = carried = own_pod()
    template = {"metadata": {"labels": {"a": "b"}}, "spec": pod["spec"]}
    pod |= {"apiVersion": "apps/v1", "kind": "DaemonSet"}
    pod["spec"] = {"selector": {"matchLabels": {"a": "b"}}, "template": template}
    assert workloads(repo, second_pool(), carried)["own/own"]["pools"] == {"p": 2, "q": 1}


def test_init_containers_count_as_the_scheduler_counts_them(repo):
    def first(more):
        resources = "resources: {requests: {cpu: 3}}"
        return load(f"pod: {{initContainers: [{{name: i, image: a, {resources}, {more}}}]}}")

    assert workloads(repo, app("cpus: 2"), first(""))["w"]["perPod"]["cpu"] == 3000
    assert (
        workloads(repo, app("cpus: 2"), first("restartPolicy: Always"))["w"]["perPod"]["cpu"]
        == 5000
    )


def test_it_says_what_it_does_not_model(repo):
    spread = "{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}"
    figures = workloads(repo, app(f"pod: {{topologySpreadConstraints: [{spread}]}}"))["w"]
    assert (
        figures["caveat"] == "0 to 1 may run, depending on a topology spread, which is not modelled"
    )


@pytest.mark.parametrize(
    ("selector", "pools"),
    [
        ("team: a", ["p"]),
        ("team: b", ["q"]),
        ("zone: x", ["p", "q"]),
        ("gpufleet.io/pool: q, zone: x", ["q"]),
        ("nvidia.com/gpu.product: NVIDIA-L40S", ["p"]),
        ("nvidia.com/gpu.product: Tesla-T4-SHARED", ["q"]),
        ("nvidia.com/gpu.product: Tesla-T4", []),
    ],
)
def test_which_pools_a_selector_allows(repo, selector, pools):
    sliced = second_pool("nodes: m1, sharing: {mode: time-slicing, replicas: 2}")
    write_cluster(
        repo, [pool("selector: {team: a}"), sliced, own_pod(keys=f"nodeSelector: {{{selector}}}")]
    )
    (demand,) = repo.compiled().outcome.built.demands
    assert demand.pools == pools
