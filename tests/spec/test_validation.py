import json

import jsonschema_rs
import pytest
import yaml

from gpufleet.catalog.gpus import catalogue, find_gpu, with_memory
from gpufleet.spec.schema import keys
from scripts.generate import generated_files
from tests.support.repo import KUBERNETES, OPENSHIFT, ROOT


@pytest.mark.parametrize(
    ("change", "rule", "words"),
    [
        ("pools: {p: {gpusPerNode: null, gpusPerNod: 1}}", "unknown-key", 'mean "gpusPerNode"?'),
        ("sharing: {mode: mps}", "unknown-key", "belongs under pools.<name>"),
        ("pools: {p: {gpu: L40S 24GB}}", "unknown-gpu", 'mean "l40s"?'),
        ("pools: {p: {gpu: A100 80GB}}", "unknown-gpu", '"a100-pcie-80gb" or "a100-sxm4-80gb"'),
        ("platform: kubernets", "invalid-value", 'mean "kubernetes"?'),
        (
            "pools: {p: {sharing: {mode: timeslicing, replicas: 2}}}",
            "invalid-value",
            '"time-slicing"?',
        ),
        ("pools: {p: {memory: 16GB}}", "invalid-value", 'Write "16Gi"'),
        ("pools: {p: {memory: 16m}}", "invalid-value", 'Write "16Mi"'),
        ("pools: {p: {memory: 17179869184}}", "invalid-value", 'Write "16Gi"'),
        ("pools: {p: {gpusPerNode: 65}}", "invalid-value", "at most 64, not 65"),
        ("pools: {p: {gpusPerNode: 1.5}}", "invalid-value", "a whole number"),
        ("pools: {p: {nodes: 'n[4-1]'}}", "invalid-range", "counts down"),
        ("pools: {p: {nodes: 'n{1..4}'}}", "invalid-range", "Ranges go in brackets"),
        ("pools: {p: {nodes: 'n[1-2],n1'}}", "invalid-range", "lists n1 twice"),
        ("pools: {p: {nodeCount: 2}}", "keys-conflict", "both `nodes` and `nodeCount`"),
        ("pools: {p: {nodes: null}}", "missing-key", "nodeCount"),
        ("pools: {p: {tolerate: [gpu]}}", "invalid-value", "key[=value]:Effect"),
        ("pools: {'007': {gpu: t4, nodes: a, gpusPerNode: 0}}", "invalid-value", "pools.007.gpus"),
        ('tenants: {"a\\n": {}}', "invalid-value", "U+000A"),
        ("tenants: {Team: {}}", "invalid-value", "lower-case"),
        ("tenants: {t: {devices: 0}}", "key-not-supported", "it is for workstation"),
        ("stack: '25.3'", "invalid-value", "26.7, 26.3"),
        ("stack: '26.3'", "stack-not-on-platform", "only for OpenShift"),
        ("stack: null", "missing-key", "`stack`"),
        ("apiVersion: gpufleet/v2", "invalid-value", "gpufleet/v1"),
        ("operators: {gpu: {channel: stable}}", "key-not-supported", "it is for openshift"),
        (
            "gitops: {engine: flux, repo: 'https://a/b', hub: true}",
            "key-not-supported",
            "engine flux",
        ),
        ("workloads: {w: {type: job, image: a, port: 80}}", "key-not-supported", "type job"),
        ("workloads: {w: {type: job}}", "missing-key", "`image`"),
        ("workloads: {w: {type: mpi, image: a}}", "missing-key", "`command`"),
        ("workloads: {w: {type: mpi, rails: 2}}", "invalid-value", "must be a list"),
        ("workloads: {w: {type: mpi, pool: q}}", "unknown-reference", 'no pool "q"'),
        ("workloads: {w: {type: job, image: a, command: run it}}", "invalid-value", "[a, b]"),
        ("workloads: {w: {type: job, image: a, env: {A: {secret: s}}}}", "missing-key", "`key`"),
        ("workloads: {w: {type: stable-diffusion, expose: {}}}", "missing-key", "`host`"),
    ],
)
def test_one_mistake_gives_one_finding_with_a_fix(repo, change, rule, words):
    (finding,) = repo.cluster(KUBERNETES, change).findings()
    assert (finding["rule"], finding["severity"]) == (rule, "error")
    assert words in f"{finding['message']} {finding['fix']}"


def test_one_run_gives_every_finding_of_every_file_and_writes_nothing(repo):
    repo.cluster(OPENSHIFT, name="fine").write("clusters/b.yaml", "a: [\n")
    repo.write(
        "clusters/a.yaml",
        """
        apiVersion: gpufleet/v1
        platform: kubernetes
        version: "1.34"
        stack: "26.7"
        pools:
          p: {nodes: n1, gpu: t44, gpusPerNode: 1, colour: red}
          q: {nodes: n2, gpu: t4, gpusPerNode: 1}
        workloads:
          on-a-broken-pool: {type: job, image: a, pool: p}
          w: {type: job, image: a, pool: q, tenant: nobody}
        """,
    )
    found = [(f["file"], f["line"], f["column"], f["rule"]) for f in repo.findings()]
    assert found == [
        ("clusters/a.yaml", 6, 23, "unknown-gpu"),
        ("clusters/a.yaml", 6, 44, "unknown-key"),
        ("clusters/a.yaml", 10, 45, "unknown-reference"),
        ("clusters/b.yaml", 2, 1, "yaml-syntax"),
    ]
    assert "clusters/a.yaml:6:23: error:" in repo.run("render", status=1).stdout
    assert not (repo.root / "overlays").exists()


@pytest.mark.parametrize("layer", ["colour: red", "gitops: {engine: jenkins}", "cyclecloud: true"])
def test_a_bad_top_level_key_does_not_hide_the_rules(repo, layer):
    repo.cluster(KUBERNETES, "pools: {p: {mig: [{profiles: {1g.6gb: 1}}]}}", layer)
    assert len(repo.rules()) == 2 and repo.rules()[0] == "mig-not-supported"


def test_a_card_of_ones_own(repo):
    card = """
        gpuModels:
          x1: {name: NVIDIA X1 (beta), pci_device_ids: ["0123"], memory_gb: 24,
               compute_capability: 9.0, mig_capable: true, mig_layout: a30-24gb}
        pools: {p: {gpu: NVIDIA-X1-beta, mig: [{profiles: {1g.6gb: 4}}]}}
    """
    pool = repo.cluster(KUBERNETES, card).compiled().outcome.cluster.pools["p"]
    assert (pool.gpu_id, pool.advertised) == ("x1", {"nvidia.com/mig-1g.6gb": 16})


def test_every_card_is_found_by_each_of_its_names():
    for gpu_id, gpu in catalogue().models.items():
        for name in (gpu_id.upper(), gpu.name, gpu.product, *gpu.gfd_product_also):
            assert with_memory(find_gpu(name), gpu.memory_gb * 1024) == (gpu_id, gpu)
        assert (gpu.mig_layout is None) == (gpu.layout is None)


def test_generated_files_are_current():
    for path, text in generated_files():
        assert (ROOT / path).read_text() == text, f"{path} is stale: run `make generated`"


def test_every_key_is_described():
    assert [path for path, schema in keys() if not schema.get("description")] == []


def published(name):
    schema = json.loads((ROOT / "schemas" / f"{name}.schema.json").read_text())
    jsonschema_rs.meta.validate(schema)
    return jsonschema_rs.validator_for(schema)


@pytest.mark.parametrize("path", sorted((ROOT / "clusters").glob("*.yaml")), ids=lambda p: p.stem)
def test_the_editor_schema_takes_files_as_written(path):
    published("cluster.editor").validate(yaml.safe_load(path.read_text()))


def test_the_editor_schema_is_lenient_but_still_knows_the_keys():
    editor, strict = published("cluster.editor"), published("cluster")
    partial = {
        "version": 4.2,
        "platform": "OpenShift",
        "pools": {"p": {"extends": "a", "mig": None}},
    }
    assert editor.is_valid(partial)
    assert not strict.is_valid(partial)
    assert strict.is_valid(yaml.safe_load(KUBERNETES))
    assert not editor.is_valid({"pools": {"p": {"gpusPerNod": 1}}})
    assert not editor.is_valid({"platform": "nomad"})
