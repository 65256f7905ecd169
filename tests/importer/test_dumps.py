import json

import pytest
import yaml

from gpufleet.dumps.gpus import node_gpus, node_resources
from gpufleet.dumps.reading import parse_objects, read_objects
from gpufleet.findings import GpufleetError
from gpufleet.spec import limits
from tests.importer.sites import A100, gpu_node
from tests.support.nodes import node_list

NODES = [gpu_node("a"), gpu_node("b")]
JSON = json.dumps(node_list(NODES), indent=4)
YAML = yaml.safe_dump(json.loads(JSON))
BARE = [{k: v for k, v in node.items() if k not in ("kind", "apiVersion")} for node in NODES]


def refusal(data):
    with pytest.raises(GpufleetError) as caught:
        parse_objects(data if isinstance(data, bytes) else data.encode(), "f")
    return caught.value


@pytest.mark.parametrize(
    "data",
    [
        JSON.encode(),
        YAML.encode(),
        JSON.replace("\n", "\r\n").encode("utf-16"),
        YAML.encode("utf-16-le"),
        JSON.encode("utf-8-sig"),
        json.dumps(NODES).encode(),
        "".join(map(json.dumps, NODES)).encode(),
        "\n---\n".join(map(json.dumps, NODES)).encode(),
        f"---\n# nothing\n---\n{yaml.safe_dump_all(json.loads(JSON)['items'])}---\n".encode(),
        json.dumps({"kind": "NodeList", "apiVersion": "v1", "items": BARE}).encode(),
        json.dumps(node_list([node_list(NODES)])).encode(),
    ],
    ids=range(11),
)
def test_every_form_gives_the_same_objects(data):
    assert [dumped.obj for dumped in parse_objects(data, "f")] == NODES


@pytest.mark.parametrize(
    "text", ["", "[]", json.dumps(node_list([])), "apiVersion: v1\nitems: null\nkind: List\n"]
)
def test_an_empty_list_is_ordinary(text):
    assert parse_objects(text.encode(), "f") == []


@pytest.mark.parametrize(
    ("text", "start"), [(JSON, "        {"), (YAML, "- apiVersion: v1")], ids=["json", "yaml"]
)
def test_each_item_knows_its_line(text, start):
    lines = [number for number, line in enumerate(text.split("\n"), 1) if line == start]
    assert len(lines) == 2
    assert [dumped.place.line for dumped in parse_objects(text.encode(), "f")] == lines


def test_yaml_means_what_it_means_to_kubectl():
    text = "{apiVersion: v1, kind: X, metadata: {name: 7, labels: {a: 1}}, spec: [yes, 'no', 0644]}"
    (dumped,) = parse_objects(text.encode(), "f")
    assert dumped.obj["metadata"] == {"name": "7", "labels": {"a": "1"}}
    assert dumped.obj["spec"] == [True, "no", 420]


@pytest.mark.parametrize(
    ("text", "end"),
    [(JSON, len(JSON)), (YAML, YAML.index("\nkind: List") + 10)],
    ids=["json", "yaml"],
)
def test_a_dump_cut_anywhere_is_refused(text, end):
    for length in [*range(25, end, 7), *range(end - 12, end)]:
        error = refusal(text[:length])
        assert "cut short" in error.message, text[:length]
        assert "kubectl get nodes -o json" in error.fix


@pytest.mark.parametrize(
    ("text", "message", "command"),
    [
        (
            "Name:               a\nRoles:              worker\nLabels:  x=y\n",
            "f:1: this is `kubectl describe`",
            "-o json",
        ),
        ("\nNAME   STATUS   ROLES\na      Ready    worker\n", "f:2: this is a table", "-o json"),
        ("a   Ready   <none>   3d   v1.34.1\n", "f:1: this is a table", "-o json"),
        ("node/a\nnode/b\n", "f:1: this is a list of names", "-o json"),
        ("error: You must be logged in\n", "f:1: this is an error message", "-o json"),
        (
            "kind: X\nmetadata:\n  name: {{ .Values.name }}\n",
            "f:3: this is a Helm template",
            "helm template",
        ),
        (
            "{{- if .Values.on }}\nkind: X\n{{- end }}\n",
            "f:1: this is a Helm template",
            "helm template",
        ),
        (
            'apiVersion: v1\nkind: X\nmetadata: {name: "{{ .x }}"}\n',
            "f:1: this is a Helm template",
            "helm template",
        ),
        ("driver: {enabled: false}\n", "f:1: this is not a Kubernetes object", "kustomize build"),
    ],
)
def test_wrong_input_is_named_with_the_right_command(text, message, command):
    error = refusal(text)
    assert error.message.startswith(message)
    assert command in error.fix


def test_a_cluster_scoped_object_loses_the_namespace_that_kustomize_gave_it():
    text = "{apiVersion: nvidia.com/v1, kind: ClusterPolicy, metadata: {name: a, namespace: b}}"
    assert parse_objects(text.encode(), "f")[0].obj["metadata"] == {"name": "a"}


def test_braces_in_an_alert_rule_are_no_template():
    text = 'apiVersion: v1\nkind: X\nmetadata: {name: a}\nspec: {text: "{{ $labels.node }}"}\n'
    assert len(parse_objects(text.encode(), "f")) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[" * 100_000, "nests more than 64"),
        ('{"a": ' * 80 + "1" + "}" * 80, "nests more than 64"),
        ("a: " + "[" * 100_000, "nests more than 64"),
        (
            "a0: &a0 [x, x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "counting aliases",
        ),
        ('{"kind": "\\ud800"}', "not YAML"),
        (b"kind: \xff\n", "not UTF-8"),
    ],
    ids=["json", "json-maps", "yaml", "aliases", "surrogate", "bytes"],
)
def test_hard_input_is_bounded(text, message):
    assert message in refusal(text).message


def test_size_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "INPUT_BYTES", 1 << 20)
    (tmp_path / "big.json").write_text(JSON + " " * (3 << 20))
    with pytest.raises(GpufleetError, match="larger than 1 MiB"):
        read_objects([tmp_path])


def test_a_folder_is_read_in_order_without_its_other_files(repo):
    repo.write("d/b/x.yml", NODES[1]).write("d/a.json", json.dumps(NODES[0]))
    repo.write("d/kustomization.yaml", "resources: [a.json]").write("d/README.md", "{{")
    repo.write("d/.git/x.yaml", "{{")
    assert [dumped.obj for dumped in read_objects([repo.root / "d"])] == NODES


MIXED = {"mig-1g.5gb.count": 7, "mig-1g.5gb.replicas": 2, "mig-1g.5gb.me.count": 1}


@pytest.mark.parametrize(
    ("node", "count", "devices", "strategy", "replicas"),
    [
        (gpu_node("n", A100, 4), 4, {"gpu": 4}, "none", {}),
        (
            gpu_node("n", f"{A100}-SHARED", 4, gfd={"gpu.replicas": 250}, offers={"gpu": "1k"}),
            4,
            {"gpu": 4},
            "none",
            {"gpu": 250},
        ),
        (
            gpu_node("n", A100, 4, gfd={"gpu.replicas": 3}, offers={"gpu": 0, "gpu.shared": 12}),
            4,
            {"gpu": 4},
            "none",
            {"gpu": 3},
        ),
        (gpu_node("n", f"{A100}-MIG-1g.5gb", 14), None, {"1g.5gb": 14}, "single", {}),
        (
            gpu_node(
                "n", f"{A100}-MIG-1g.5gb.me-SHARED", 2, gfd={"gpu.replicas": 2}, offers={"gpu": 4}
            ),
            None,
            {"1g.5gb+me": 2},
            "single",
            {"1g.5gb+me": 2},
        ),
        (gpu_node("n", f"{A100}-MIG-INVALID", 0), None, {}, "single", {}),
        (
            gpu_node(
                "n",
                A100,
                4,
                gfd=MIXED,
                offers={"gpu": 2, "mig-1g.5gb": 14, "mig-1g.5gb.me": 1, "mig-3g.20gb": 0},
            ),
            4,
            {"gpu": 2, "1g.5gb": 7, "1g.5gb+me": 1},
            "mixed",
            {"1g.5gb": 2},
        ),
        (gpu_node("n", A100, 4, offers={"gpu": 4, "mig-3g.20gb": 0}), 4, {"gpu": 4}, "none", {}),
    ],
    ids=["whole", "shared", "renamed", "single", "single-shared", "invalid", "mixed", "stale"],
)
def test_sharing_and_mig_are_undone(node, count, devices, strategy, replicas):
    gpus = node_gpus(node)
    assert (gpus.product, gpus.count, gpus.devices) == (A100, count, devices)
    assert (gpus.strategy, gpus.replicas) == (strategy, replicas)
    assert 0 not in node_resources(node).values()
