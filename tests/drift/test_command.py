"""The command's input, output and exit status."""

import json
from typing import get_args

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from gpufleet.analysis.drift import compare
from gpufleet.dumps.nodes import live_nodes
from gpufleet.extension.drifting import Kind
from tests.drift.cluster import Live, mixed_prod
from tests.support.nodes import node_list
from tests.support.repo import KUBERNETES, ROOT, Repo


@pytest.fixture
def live(repo):
    return Live(repo.cluster(KUBERNETES))


def run(live, content, status):
    live.repo.write("dump", content)
    return live.repo.run("drift", "c", "--nodes", live.repo.root / "dump", status=status)


def test_text_lists_nodes_with_one_fault_together(repo):
    live = Live(repo.cluster(KUBERNETES, {"pools": {"p": {"nodes": "n[1-20]"}}}))
    for number in range(3, 15):
        del live.nodes[f"n{number}"]
    for name in ("n2", "n17"):
        live.offer(name, {"gpu": 3}, ["allocatable"])
    result = live.run(status=1)
    lines = result.stdout.splitlines()
    assert lines[::3] == [
        "n2, n17 (pool p): offers 3 x nvidia.com/gpu, not 4 x nvidia.com/gpu [lost-gpus]",
        "n[3-14] (pool p): is not in the cluster [missing-node]",
    ]
    assert lines[1].startswith("  likely cause: ") and lines[2].startswith("  fix: ")
    assert result.stderr.startswith("Drift on 14 nodes of c.")


def test_no_drift(live):
    result = live.run(status=0)
    assert result.stdout == "" and result.stderr.startswith("No drift")
    expected = {"cluster": "c", "pools": {"p": ["n1", "n2"]}, "drift": [], "maintenance": {}}
    assert json.loads(live.run("--format", "json").stdout) == expected


def test_what_a_node_says_cannot_drive_the_terminal(live):
    condition = {"type": "Ready", "status": "False", "message": "\x1b[2J\nn2 (pool p): fine"}
    live.nodes["n1"]["status"]["conditions"] = [condition]
    assert "says: \\x1b[2J\\nn2" in live.run(status=1).stdout.splitlines()[1]


@pytest.mark.parametrize(
    "write",
    [
        lambda nodes: yaml.safe_dump(node_list(nodes)).encode(),
        lambda nodes: yaml.safe_dump_all(nodes).encode(),
        lambda nodes: json.dumps(node_list(nodes), indent=4).replace("\n", "\r\n").encode("utf-16"),
    ],
)
def test_other_forms_of_a_dump(live, write):
    live.offer("n2", {"gpu": 3})
    assert run(live, write(list(live.nodes.values())), 1).stdout.startswith("n2 (pool p): offers 3")


def test_a_dump_in_parts(live):
    arguments = []
    for name, node in live.nodes.items():
        live.repo.write(f"{name}.json", json.dumps(node))
        arguments += ["--nodes", live.repo.root / f"{name}.json"]
    assert "p: 2" in live.repo.run("drift", "c", *arguments).stderr


def test_an_empty_list_is_a_cluster_without_nodes(live):
    live.nodes = {}
    assert live.kinds() == [("n1", "missing-node"), ("n2", "missing-node")]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('{\n"apiVersion": "v1",\n"items": [{"kind": "No', "dump:3: the dump is cut short"),
        ("Name:    n1\nRoles:   worker\n", "`kubectl describe` output"),
        ("NAME   STATUS   ROLES\nn1     Ready    worker\n", "a table from `kubectl get`"),
        ("apiVersion: v1\nkind: Node\nmetadata:\n  {{- include . }}\n", "Helm template"),
        ("{apiVersion: v1, kind: Pod, metadata: {name: x}}", "holds no Node, only Pod"),
        (b"", "is empty"),
        (b"\xff\xfe\r\x00\n\x00", "is empty"),
    ],
)
def test_bad_input_is_named_and_is_not_drift(live, content, expected):
    result = run(live, content, 1)
    assert result.stdout == "" and expected in result.stderr
    assert "kubectl get nodes -o json" in result.stderr or "helm template" in result.stderr


def test_wrong_usage(live):
    assert "would do nothing" in live.run("--context", "x", status=2).stderr
    assert "absent.json" in live.repo.run("drift", "c", "--nodes", "absent.json", status=2).stderr


def test_only_kubernetes_has_nodes_to_compare(live):
    live.repo.cluster(KUBERNETES, {"platform": "workstation", "version": None, "stack": None})
    assert "platform: workstation" in live.run(status=2).stderr


def test_a_spec_with_errors_is_not_compared(live):
    live.repo.cluster(KUBERNETES, {"pools": {"p": {"gpu": "nothing"}}})
    result = live.run(status=1)
    assert result.stdout == "" and "Mend the errors first" in result.stderr


def test_the_manual_lists_every_kind():
    manual = (ROOT / "docs/guides/drift.md").read_text()
    assert [kind for kind in get_args(Kind) if f"`{kind}`" not in manual] == []


def slots(value):
    """Every place in a Node but its metadata, whose types the reader checks."""
    for key in range(len(value)) if isinstance(value, list) else value:
        if key != "metadata":
            yield value, key
            if isinstance(value[key], dict | list):
                yield from slots(value[key])


def test_any_part_of_a_node_may_hold_anything(tmp_path):
    live = mixed_prod(Repo(tmp_path))
    outcome = live.repo.compiled("mixed-prod").outcome

    @settings(max_examples=150)
    @given(st.data())
    def check(data):
        live.clone(name := data.draw(st.sampled_from(["h100-1", "a100-1", "l40s-a"])), "copy")
        node = live.nodes.pop("copy")
        labels = node["metadata"]["labels"]
        node["metadata"]["name"] = name
        for key in data.draw(st.sets(st.sampled_from(sorted(labels)), max_size=4)):
            labels[key] = data.draw(st.sampled_from(["", "0", "-1", "x-MIG-1g", "-MIG-INVALID"]))
        parent, key = data.draw(st.sampled_from(list(slots(node))))
        parent[key] = data.draw(st.sampled_from([None, 0, "x", [], [1], {}, {"a": []}]))
        comparison = compare(outcome, live_nodes([node]))
        assert [name] in comparison.pools.values()
        assert all(all(found.difference) for found in comparison.drift)

    check()
