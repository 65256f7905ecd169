"""Small sites, each with something that is easy to get wrong. Their files are in cases/."""

import json
from pathlib import Path

import pytest

from tests.importer.sites import cluster_policy, gpu_node, objects, run_import

CASES = Path(__file__).parent / "cases"


def files(name):
    return [path.read_text() for path in sorted((CASES / name).iterdir())]


def live_plan(repo):
    live = repo.root / "input/0.yaml"
    plan = json.loads(repo.run("plan", "c", "--live", live, "--format", "json").stdout)
    return plan["clusters"]["c"]


def test_a_repeated_key_is_read_as_mig_parted_reads_it(repo):
    (text,) = files("duplicate-key-in-mig-config")
    result = run_import(
        repo, text.replace('\\"1g.5gb\\": 7}\\n  twice', '\\"7g.40gb\\": 1}\\n  twice')
    )
    assert "7g.40gb" in (repo.root / "input/0.yaml").read_text()
    assert result.pools["a100"]["mig"] == [{"profiles": {"1g.5gb": 7}}]
    assert 'Warning: in config.yaml of ConfigMap layouts, "twice" is already set' in result.notes
    assert [
        c for c in live_plan(repo)["changes"] if "MIG" in c["summary"] and c["impact"] == "drain"
    ] == []


def test_a_repeated_key_in_helm_values_is_read_as_helm_reads_it(repo):
    values = "driver: {enabled: true}\ndriver: {enabled: false}\n"
    result = run_import(repo, values, gpu_node("n1"))
    assert result.spec["driver"] == {"preinstalled": True}
    assert '"driver" is already set on line 1' in result.notes


def test_files_that_were_joined_without_a_separator_are_refused(repo):
    (text,) = files("mig-cut-by-another-tool")
    assert "already set" in run_import(repo, text.replace("---\n", ""), status=1).stderr


def test_an_existing_fabric_requests_a_vf_of_each_port(repo):
    result = run_import(repo, *files("existing-fabric-with-many-ports"))
    assert result.spec["fabrics"]["rdma"]["resources"] == {"nvidia.com/rail-vf": 4}
    assert live_plan(repo)["staysBehind"] == []
    # Without the fabric that relies on them, they are leftovers.
    repo.write("clusters/c.yaml", result.spec | {"fabrics": None})
    assert "SriovNetworkNodePolicy" in str(live_plan(repo)["staysBehind"])


def test_a_number_of_ports_that_nothing_tells_is_marked_as_a_guess(repo):
    node = gpu_node("n1", offers={"gpu": 2, "rdma/ib": 4})
    assert "rdma/ib: 1  # a guess" in run_import(repo, node).text.replace("1 #", "1  #")


def test_a_release_of_another_name_is_not_installed_again(repo):
    result = run_import(repo, *files("generated-release-name"))
    assert result.spec["operators"]["gpu"] == {"manage": "config"}
    assert "gpu-operator-1700000000" in result.notes
    repo.run("render")
    assert not (repo.root / "overlays/c/gpu-operator").exists()


def test_instances_that_another_tool_cut_are_left_alone(repo):
    run_import(repo, *files("mig-cut-by-another-tool"))
    assert {change["impact"] for change in live_plan(repo)["changes"]} <= {"none", "restart"}
    for layout in ("{1g.5gb: 3}", None):
        data = repo.compiled().source.data
        data["pools"]["a100"]["mig"] = layout and [{"profiles": objects(layout)[0]}]
        repo.write("clusters/c.yaml", data)
        assert "drain" in {change["impact"] for change in live_plan(repo)["changes"]}


@pytest.mark.parametrize("selector", ["example.com/shape: small", "example.com/other: small"])
def test_a_policy_for_absent_nodes_joins_no_pool(repo, selector):
    (text,) = files("policy-for-absent-nodes")
    result = run_import(repo, text.replace("example.com/shape: small", selector))
    assert result.pools["t4"]["fabrics"]["rail"]["pciAddresses"] in (
        ["0000:10:00.0", "0000:20:00.0"],
        "0000:[10,20]:00.0",
    )
    assert "SriovNetworkNodePolicy net/small: it selects no GPU node" in result.notes
    assert repo.objects().names("SriovNetworkNodePolicy") == ["big"]


def test_a_rule_for_an_empty_node_group_becomes_a_pool(repo):
    result = run_import(repo, *files("rule-for-empty-node-group"))
    (large,) = [pool for pool in result.pools.values() if "large" in pool["nodePattern"]]
    assert (large["gpu"], large["configName"]) == ("a100-sxm4-40gb", "all-3g.20gb")
    assert large["mig"] == [{"profiles": {"3g.20gb": 2}}]
    assert "rule large matches no GPU node of the input" in result.notes
    assert {change["impact"] for change in live_plan(repo)["changes"]} <= {"none", "restart"}


def test_a_config_that_nothing_describes_is_named(repo):
    (text,) = files("rule-for-empty-node-group")
    notes = run_import(repo, text.replace("all-3g.20gb", "all-balanced")).notes
    assert "MIG config all-balanced of rule large" in notes.partition("Left out")[2]


def test_rules_that_cannot_be_taken_over_are_not_overwritten(repo):
    (text,) = files("rule-for-empty-node-group")
    text = text.replace("name: layouts", "name: gpufleet-pools")
    run_import(repo, text.replace("  - name: large", "  - vars: {a: b}\n    name: large"))
    assert repo.objects().names("NodeFeatureRule") == ["gpufleet-pools-2"]


def test_a_profile_of_an_earlier_layout_is_gone(repo):
    result = run_import(repo, *files("stale-mig-capacity"))
    assert result.pools["a100"]["mig"] == [{"profiles": {"1g.5gb": 7}}]
    assert "Not as pool" not in result.notes


def test_a_name_of_earlier_shares_is_gone_but_an_unhealthy_gpu_is_not(repo):
    unshared, sick = gpu_node("n1"), gpu_node("n2")
    unshared["status"]["capacity"] = unshared["status"]["capacity"] | {"nvidia.com/gpu.shared": "8"}
    sick["status"]["allocatable"] = sick["status"]["allocatable"] | {"nvidia.com/gpu": "0"}
    result = run_import(repo, unshared, sick)
    assert result.pools == {"t4": {"nodes": "n[1-2]", "gpu": "t4", "gpusPerNode": 2}}


def test_the_given_card_replaces_none_that_the_labels_describe(repo):
    result = run_import(repo, *files("two-unknown-cards"), options=["--gpu", "l4"])
    assert {pool["nodes"]: pool["gpu"] for pool in result.pools.values()} == {
        "old": "p40",
        "new": "l4",
    }
    assert result.spec["gpuModels"]["p40"]["memory_gb"] == 24


def test_cards_of_one_name_are_told_apart_by_their_memory(repo):
    sizes = {"a": 10240, "b": 12288}
    product = "NVIDIA-GeForce-RTX-3080"
    nodes = [gpu_node(name, product, gfd={"gpu.memory": mib}) for name, mib in sizes.items()]
    cards = {pool["nodes"]: pool["gpu"] for pool in run_import(repo, nodes).pools.values()}
    assert cards == {"a": "geforce-rtx-3080", "b": "geforce-rtx-3080-12gb"}


def test_patterns_that_share_no_real_node_are_kept(repo):
    result = run_import(repo, *files("unanchored-name-rules"))
    assert all("nodePattern" in pool for pool in result.pools.values())
    assert repo.findings() == []


def test_a_pattern_that_takes_in_another_pools_node_is_not_kept(repo):
    (text,) = files("unanchored-name-rules")
    result = run_import(repo, text.replace("- -small-", "- lab-"), cluster_policy("{}", "other"))
    assert not any("ignore" in pool for pool in result.pools.values())
    assert "lists its nodes" in result.notes
