"""Files as people save and type them, and files that are not YAML."""

import json
import os

import pytest

from tests.support.repo import KUBERNETES, spec

TEXT = KUBERNETES.lstrip()


def only(repo):
    (finding,) = repo.findings()
    assert finding["fix"]
    return finding


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("utf-16-le"),
        b"\xfe\xff" + TEXT.encode("utf-16-be"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        f"---\n{TEXT}---\n# nothing more\n".encode(),
        f"%YAML 1.2\n---\n{TEXT}...\n".encode(),
        json.dumps(spec(KUBERNETES), indent="\t").encode(),
    ],
    ids=["bom", "utf-16", "no-bom", "big-endian", "crlf", "cr", "dashes", "directive", "json"],
)
def test_a_file_gives_the_same_objects_however_it_is_saved(repo, content):
    expected = repo.write("clusters/c.yaml", TEXT).objects()
    assert repo.write("clusters/c.yaml", content).objects() == expected


def test_json_may_spell_a_character_as_a_surrogate_pair(repo):
    job = {"type": "job", "image": "app:1", "env": {"FACE": "\U0001f600", "PATH": "\\ud83d\\ude00"}}
    repo.write("clusters/c.json", json.dumps(spec(KUBERNETES, {"workloads": {"w": job}})))
    assert repo.compiled().outcome.cluster.workloads["w"].spec.env == job["env"]


def test_scalars_are_the_text_as_typed(repo):
    repo.write(
        "clusters/c.yaml",
        """
        apiVersion: gpufleet/v1
        platform: OpenShift
        version: 4.20
        stack: 26.7
        secureBoot: "False"
        fabrics: {ib: {link: InfiniBand, subnets: 10.0.0.0/24}}
        pools:
          p:
            nodes: [no, on, 007]
            gpu: tesla t4
            gpusPerNode: "2"
            fabrics: {ib: {pciAddresses: 0000:17:00.0, vfs: 8.0}}
        tenants:
        workloads:
          w: {type: job, image: app:1, env: {X: 010, Y: 1e3, Z: "", T: True}, args: [0x1f, 1.10]}
        """,
    )
    cluster = repo.compiled().outcome.cluster
    pool, workload = cluster.pools["p"], cluster.workloads["w"].spec
    assert (cluster.spec.platform, cluster.spec.version) == ("openshift", "4.20")
    assert cluster.spec.secure_boot is False
    assert (pool.nodes, pool.gpu_id, pool.spec.gpus_per_node) == (["no", "on", "007"], "t4", 2)
    assert (pool.ports[0].pci_address, pool.ports[0].slots) == ("0000:17:00.0", 8)
    assert workload.env == {"X": "010", "Y": "1e3", "Z": "", "T": "True"}
    assert workload.args == ["0x1f", "1.10"]


def test_an_empty_value_inside_braces_is_an_empty_map(repo):
    repo.write("clusters/c.yaml", TEXT + "tenants: {a: , b: }\n")
    assert list(repo.compiled().outcome.cluster.tenants) == ["a", "b"]


def test_free_form_parts_follow_yaml_1_2(repo):
    values = "{a: no, b: 010, c: 0o17, d: 1e3, e: '1', f: 12:30, g: ~, h: true, i: !!str 5}"
    repo.write("clusters/c.yaml", TEXT + f"operators: {{nfd: {{values: {{x: {values}}}}}}}\n")
    assert repo.compiled().outcome.cluster.spec.operators.nfd.values["x"] == {
        "a": "no",
        "b": 10,
        "c": 15,
        "d": 1000.0,
        "e": "1",
        "f": "12:30",
        "g": None,
        "h": True,
        "i": "5",
    }


def test_anchors_and_merge_keys(repo):
    pools = "  a: &a {nodes: a, gpu: t4, gpusPerNode: 2}\n  b: {nodes: b, <<: *a}\n"
    pool = repo.write("clusters/c.yaml", TEXT + pools).compiled().outcome.cluster.pools["b"]
    assert (pool.nodes, pool.spec.gpus_per_node) == (["b"], 2)


@pytest.mark.parametrize(
    ("addition", "rule", "line", "words"),
    [
        ("\tq: {}\n", "yaml-syntax", 7, "Indent with spaces"),
        ("  q: {nodes: dgx-[01-04], gpu: t4}\n", "yaml-syntax", 7, 'Quote the value: "dgx-'),
        ("name: !secret x\n", "yaml-syntax", 7, "the tag !secret"),
        ("name: {{ .Values.name }}\n", "yaml-syntax", 7, "template"),
        ("name: *x\n", "yaml-syntax", 7, "names no anchor"),
        ("<<<<<<< HEAD\nname: a\n", "yaml-syntax", 7, "merge conflict"),
        ("// a note\nname: a\n", "yaml-syntax", 7, "comments start with #"),
        ("name: a: b\n", "yaml-syntax", 7, "Quote the value"),
        ("name: a\x1b\n", "yaml-syntax", 7, "U+001B"),
        ("name:\xa0a\ntenants: {}\n", "yaml-syntax", 7, "no-break space"),
        ('operators: {nfd: {values: {a: "\\x85"}}}\n', "yaml-syntax", 7, "kustomize cannot carry"),
        ("version: '1.35'\n", "duplicate-key", 7, "already set on line 3"),
        ("---\nname: b\n", "not-a-spec", 8, "second document"),
        ("name:\n", "invalid-value", 7, "has no value"),
        ("tenants: {t: {users: [a], quota: {gpu: 1,5}}}\n", "invalid-value", 7, "quote the value"),
    ],
)
def test_what_cannot_be_read_is_explained(repo, addition, rule, line, words):
    finding = only(repo.write("clusters/c.yaml", (TEXT + addition).encode()))
    assert (finding["rule"], finding["line"]) == (rule, line)
    assert words in finding["message"] + finding["fix"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"- a\n", "a list"),
        (b"kind: Pod\nmetadata: {name: a}\n", "Kubernetes object"),
        ("# caf\xe9\n".encode("latin-1"), "0xe9 is not UTF-8"),
    ],
)
def test_a_file_that_is_no_spec(repo, content, words):
    assert words in only(repo.write("clusters/c.yaml", content))["message"]


def test_which_files_are_clusters(repo):
    for path in ("a.yaml", "eu/west/b.yml", "_c.yaml", ".d.yaml", "_parts/e.yaml", "f.txt"):
        repo.write(f"clusters/{path}", TEXT)
    repo.write("clusters/g.json", json.dumps(spec(KUBERNETES, {"name": "named"})))
    repo.run("render")
    folders = [path.name for path in (repo.root / "overlays").iterdir() if path.is_dir()]
    assert sorted(folders) == ["_base", "a", "b", "named"]


def test_a_flux_bootstrap_in_clusters_is_refused(repo):
    finding = only(repo.write("clusters/prod/flux-system/gotk-sync.yaml", "kind: X\n"))
    assert finding["rule"] == "flux-system-in-clusters"
    assert "another path" in finding["fix"]


@pytest.mark.parametrize("names", [(), ("a",)])
def test_two_clusters_of_one_name(repo, names):
    repo.write("clusters/a.yaml", TEXT).write("clusters/eu/a.yaml", TEXT)
    assert [(f["rule"], f["file"]) for f in repo.findings(*names)] == [
        ("duplicate-cluster", "clusters/eu/a.yaml")
    ]


def test_a_stem_that_is_no_name(repo):
    assert "set `name`" in only(repo.write("clusters/My Lab.yaml", TEXT))["fix"]


def test_a_named_pipe_is_not_opened(repo):
    os.mkfifo(repo.root / "clusters" / "c.yaml")
    assert only(repo)["rule"] == "file-not-readable"
