import json

import pytest

from tests.importer.sites import (
    A100,
    COREOS,
    UBUNTU,
    cluster_policy,
    config_map,
    gpu_node,
    run_import,
)
from tests.support.control_plane import node


def advertised(repo):
    return {name: pool.advertised for name, pool in repo.compiled().outcome.cluster.pools.items()}


def test_like_nodes_become_one_pool_with_folded_names(repo):
    taints = [
        {"key": "dedicated", "value": "ml", "effect": "NoSchedule"},
        {"key": "nvidia.com/gpu", "effect": "NoSchedule"},
    ]
    cordoned = [*taints, {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}]
    nodes = [gpu_node(f"gpu-{n}", taints=cordoned if n == 9 else taints) for n in (10, 9, 8, 12)]
    result = run_import(repo, nodes, gpu_node("big", "NVIDIA-L40S", 8), node("cpu-1"))
    assert result.pools == {
        "t4": {
            "nodes": "gpu-[8-10,12]",
            "gpu": "t4",
            "gpusPerNode": 2,
            "tolerate": ["dedicated=ml:NoSchedule", "nvidia.com/gpu:NoSchedule"],
        },
        "l40s": {"nodes": "big", "gpu": "l40s", "gpusPerNode": 8},
    }
    assert "1 node without GPUs: cpu-1" in result.notes


@pytest.mark.parametrize(
    ("info", "expected"),
    [
        (UBUNTU, {"platform": "kubernetes", "version": "1.34", "nodeOS": "ubuntu22.04"}),
        (COREOS, {"platform": "openshift", "version": "4.19", "nodeOS": None}),
        (
            UBUNTU | {"kubeletVersion": "v1.33.5+rke2r1"},
            {"version": "1.33", "distribution": "rke2"},
        ),
        (
            {"kubeletVersion": "v1.34.1-gke.3", "osImage": "Container-Optimized OS from Google"},
            {"distribution": "gke", "nodeOS": "cos", "driver": None},
        ),
    ],
)
def test_the_platform_comes_from_the_nodes(repo, info, expected):
    spec = run_import(repo, gpu_node("n", info=info)).spec
    assert {key: spec.get(key) for key in expected} == expected


def test_the_running_driver_is_pinned(repo):
    result = run_import(repo, gpu_node("n", gfd={"cuda.driver-version.full": "580.95.05"}))
    assert result.spec["driver"] == {"version": "580.95.05"}


def test_sharing_is_undone_and_keeps_its_config_name(repo):
    labels = {"gpu.replicas": 4, "device-plugin.config": "four"}
    mps = labels | {"gpu.sharing-strategy": "mps", "device-plugin.config": "mps"}
    result = run_import(
        repo,
        gpu_node("a", "Tesla-T4-SHARED", gfd=labels, offers={"gpu": 8}),
        gpu_node("b", gfd=mps, offers={"gpu": 0, "gpu.shared": 8}),
    )
    assert result.pools["t4-shared"]["configName"] == "four"
    assert result.pools["t4-shared"]["sharing"] == {
        "mode": "time-slicing",
        "replicas": 4,
        "allowMultiple": True,
    }
    assert advertised(repo) == {
        "t4-shared": {"nvidia.com/gpu": 8},
        "t4-mps": {"nvidia.com/gpu.shared": 8},
    }


def test_mig_single_gives_back_the_physical_count(repo):
    # Old drivers name the card without its maker.
    single = gpu_node("n", "A100-SXM4-40GB-MIG-2g.10gb", 12, gfd={"mig.config": "all-2g.10gb"})
    result = run_import(repo, single)
    assert result.pools["a100"] == {
        "nodes": "n",
        "gpu": "a100-sxm4-40gb",
        "gpusPerNode": 4,
        "mig": [{"profiles": {"2g.10gb": 3}}],
        "migStrategy": "single",
        "configName": "all-2g.10gb",
    }
    assert "Guessed" not in result.notes


UNEVEN = gpu_node(
    "n",
    A100,
    3,
    gfd={"mig.config": "ours"},
    offers={"gpu": 1, "mig-1g.5gb": 7, "mig-3g.20gb": 2, "mig-2g.10gb": 0},
)


def test_the_sites_mig_config_says_which_gpu_is_cut_how(repo):
    text = """
        version: v1
        mig-configs:
          ours:
          - {devices: [2], device-filter: "0x20B010DE", mig-enabled: true, mig-devices: {1g.5gb: 7}}
          - {devices: [1], mig-enabled: true, mig-devices: {3g.20gb: 2}}
          - {devices: [0], device-filter: [0x233010DE], mig-enabled: yes, mig-devices: {1g.10gb: 7}}
          spare: [{devices: all, mig-enabled: true, mig-devices: {7g.40gb: 1}}]
    """
    policy = cluster_policy("{mig: {strategy: mixed}, migManager: {config: {name: m}}}")
    result = run_import(repo, UNEVEN, policy, config_map("m", {"config.yaml": text}))
    assert repo.compiled().outcome.cluster.pools["a100"].layouts == [
        {},
        {"3g.20gb": 2},
        {"1g.5gb": 7},
    ]
    assert "no node uses: spare" in result.notes
    assert "mig" not in repo.objects().one("ClusterPolicy")["spec"]


def test_a_layout_without_its_config_is_a_stated_guess(repo):
    result = run_import(repo, UNEVEN)
    assert advertised(repo)["a100"] == {
        "nvidia.com/gpu": 1,
        "nvidia.com/mig-1g.5gb": 7,
        "nvidia.com/mig-3g.20gb": 2,
    }
    assert "their place on each GPU is assumed" in result.notes


def test_profiles_that_are_shared_unequally_stay_so(repo):
    labels = {"gpu.replicas": 0, "mig.config": "all-balanced"}
    labels |= {
        "mig-1g.5gb.count": 2,
        "mig-1g.5gb.replicas": 2,
        "mig-3g.20gb.count": 1,
        "mig-3g.20gb.replicas": 3,
    }
    result = run_import(
        repo, gpu_node("n", A100, 1, gfd=labels, offers={"mig-1g.5gb": 4, "mig-3g.20gb": 3})
    )
    config = repo.objects().one("ConfigMap", "device-plugin")["data"]["all-balanced"]
    assert "mig-1g.5gb\n      replicas: 2" in config
    assert "mig-3g.20gb\n      replicas: 3" in config
    assert "unequally" in result.notes


def test_two_cards_under_one_config_both_keep_their_shares(repo):
    labels = {"gpu.replicas": 4, "device-plugin.config": "any"}
    nodes = [
        gpu_node(n, f"{card}-SHARED", gfd=labels, offers={"gpu": 8})
        for n, card in [("a", "Tesla-T4"), ("b", "NVIDIA-L4")]
    ]
    run_import(repo, nodes)
    assert advertised(repo) == {"t4": {"nvidia.com/gpu": 8}, "l4": {"nvidia.com/gpu": 8}}


def test_sick_nodes_are_pointed_out(repo):
    driverless = node("d", {"feature.node.kubernetes.io/pci-10de.present": "true"})
    failed = gpu_node("c", A100, 8, gfd={"mig.config.state": "failed"}, offers={"gpu": 6})
    result = run_import(repo, gpu_node("a", A100, 8), gpu_node("b", A100, 7), failed, driverless)
    assert result.pools["a100"]["nodes"] == ["a", "c"]
    for note in (
        "Add these nodes to a pool: d",
        "one GPU fewer",
        "`success` on c",
        "nvidia.com/gpu 6, not 8",
    ):
        assert note in result.notes


def test_autoscaled_nodes_are_found_by_their_card(repo):
    labels = {"cloud.google.com/gke-nodepool": "p", "cloud.google.com/gke-accelerator": "nvidia-l4"}
    nodes = [
        gpu_node(f"gke-p-{tail}", None, None, offers={"gpu": 2}, labels=labels) for tail in "xy"
    ]
    assert run_import(repo, nodes).pools == {"l4": {"nodeCount": 2, "gpu": "l4", "gpusPerNode": 2}}


def test_an_unknown_card_is_described_from_its_labels(repo):
    labels = {"gpu.memory": 12282, "gpu.compute.major": 8, "gpu.compute.minor": 9}
    result = run_import(repo, gpu_node("n", "NVIDIA-Z9", gfd=labels))
    assert result.spec["gpuModels"]["z9"]["memory_gb"] == 12
    assert "NVIDIA-Z9 is not in the catalogue" in result.notes


@pytest.mark.parametrize(
    ("product", "message"), [("NVIDIA-Z9", 'lacks: "NVIDIA-Z9"'), (None, "does not say which")]
)
def test_a_card_that_cannot_be_told_needs_the_option(repo, product, message):
    unknown = gpu_node("n", product)
    stderr = run_import(repo, unknown, status=1).stderr
    assert "live.json:4: node n" in stderr and message in stderr and "--gpu" in stderr
    assert run_import(repo, unknown, options=["--gpu", "l4"]).pools["l4"]["gpusPerNode"] == 2


def test_nodes_that_only_their_cloud_has_labelled(repo):
    labels = {
        "cloud.google.com/gke-nodepool": "p",
        "cloud.google.com/gke-accelerator": "nvidia-l4",
        "cloud.google.com/gke-gpu-sharing-strategy": "time-sharing",
        "cloud.google.com/gke-max-shared-clients-per-gpu": "4",
    }
    made = gpu_node("a", None, None, gfd={"gpu.replicas": None}, offers={"gpu": 8}, labels=labels)
    pool = run_import(repo, made).pools["l4"]
    assert (pool["gpusPerNode"], pool["sharing"]["replicas"]) == (2, 4)
    dump = repo.root / "input/live.json"
    drift = repo.run("drift", "c", "--nodes", dump, "--format", "json", status=1)
    assert json.loads(drift.stdout)["pools"] == {"l4": ["a"]}
    plan = repo.run("plan", "c", "--live", dump, "--format", "json")
    changes = json.loads(plan.stdout)["clusters"]["c"]["changes"]
    assert {(*each["nodes"], *each["unnamedNodes"]) for each in changes} == {("a",)}
