"""Input that is built to explode is refused, by a process with little memory and CPU time."""

import json
import resource
import subprocess
import sys

import pytest

from tests.support.repo import KUBERNETES

TEXT = KUBERNETES.lstrip()


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (600 << 20, 600 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def check(repo):
    command = [sys.executable, "-m", "gpufleet", "-C", repo.root, "check", "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=capped)
    assert done.returncode in (0, 1) and not done.stderr, done.stderr
    return json.loads(done.stdout)["findings"]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
DEEP_BY_ALIAS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(80))
POOL = "  q{0}: {{nodes: 'q{0}-[1-20000]', gpu: t4, gpusPerNode: 1}}\n"
DOUBLING = ", ".join(f"{{op: copy, from: /spec, path: /spec/k{n}}}" for n in range(60))
FABRIC = "fabrics: {f: {link: ethernet, subnets: '10.0.[0-32].0/24'}}\n"

JOBS = ", ".join(f"w{n}: {{type: job, image: a, replicas: 0}}" for n in range(100))
WIDE_PATCH = "{target: {kind: Job}, merge: {spec: {a: [" + "x," * 30_000 + "]}}}"

HOSTILE = {
    "wide-patch": (
        f"{TEXT}workloads: {{{JOBS}}}\npatches: {{x: {WIDE_PATCH}}}",
        "2,000,000 values",
    ),
    "pull-secrets": (TEXT + "pullSecrets: [" + "x," * 65 + "]", "at most 64 entries"),
    "large-file": (TEXT + "#" * (1 << 20), "over 1 MiB"),
    "deep-flow": ("a: " + "[" * 500_000, "64 levels"),
    "deep-block": ("- " * 400_000, "64 levels"),
    "deep-by-alias": (DEEP_BY_ALIAS, "64 levels"),
    "alias-bomb": (BOMB, "100,000 values"),
    "many-values": ("a: [" + "x," * 200_000 + "]", "100,000 values"),
    "huge-range": (TEXT.replace("[1-2]", "[1-999999999999]"), "20,000 entries"),
    "range-product": (TEXT.replace("[1-2]", "[0-9]" * 40), "20,000 entries"),
    "many-ranges": (TEXT + "".join(POOL.format(n) for n in range(6)), "100,000 entries in all"),
    "node-count": (TEXT.replace('nodes: "n[1-2]"', "nodeCount: 20001"), "at most 20,000"),
    "rails": (TEXT + FABRIC, "32 entries"),
    "vfs": (TEXT.replace("4}", "4, fabrics: {f: {vfs: 129}}}"), "at most 128"),
    "slices": (TEXT.replace("4}", "4, sharing: {mode: mps, replicas: 1001}}"), "at most 1,000"),
    "indexes": (
        TEXT.replace("4}", "4, mig: [{devices: 0-99999999999, profiles: {1g.6gb: 1}}]}"),
        "64 entries",
    ),
    "replicas": (
        TEXT + "workloads: {w: {type: job, image: a, replicas: 100001}}",
        "at most 100,000",
    ),
    "doubling-patch": (
        TEXT + f"patches: {{x: {{target: {{kind: ClusterPolicy}}, ops: [{DOUBLING}]}}}}",
        "too large",
    ),
}


def test_each_limit(repo):
    for name, (text, _) in HOSTILE.items():
        repo.write(f"clusters/{name}.yaml", text)
    messages = {finding["cluster"]: finding["message"] for finding in check(repo)}
    for name, (_, words) in HOSTILE.items():
        assert words in messages[name], name


@pytest.mark.parametrize(("length", "rules"), [(16, []), (17, ["limit-exceeded"])])
def test_a_chain_of_parents(repo, length, rules):
    for number in range(1, length):
        repo.write(f"clusters/_{number}.yaml", f"extends: _{number + 1}.yaml\n")
    repo.write(f"clusters/_{length}.yaml", TEXT).write("clusters/c.yaml", "extends: _1.yaml\n")
    assert [finding["rule"] for finding in check(repo)] == rules


def test_many_parents(repo):
    parents = [f"_{number}.yaml" for number in range(257)]
    for parent in parents:
        repo.write(f"clusters/{parent}", TEXT)
    repo.write("clusters/c.yaml", {"extends": parents}).write(
        "clusters/d.yaml", {"extends": parents[1:]}
    )
    assert [(f["cluster"], f["message"]) for f in check(repo)] == [
        ("c", "the spec extends more than 256 files")
    ]


def test_many_workloads_that_extend_one_large_file(repo):
    repo.write("clusters/_w.yaml", "args: [" + "x," * 50_000 + "]")
    uses = "".join(f"  w{number}: {{extends: _w.yaml}}\n" for number in range(5000))
    (finding,) = check(repo.write("clusters/c.yaml", f"{TEXT}workloads:\n{uses}"))
    assert "counting its parents" in finding["message"]


def test_a_manifest_over_its_limit(repo):
    with open(repo.root / "clusters/_big.yaml", "wb") as file:
        file.truncate((64 << 20) + 1)
    (finding,) = check(repo.cluster(KUBERNETES, "manifests: {m: {file: _big.yaml}}"))
    assert "over 64 MiB" in finding["message"]


def test_one_manifest_carried_many_times(repo):
    thing = "{apiVersion: a.b/v1, kind: Thing, metadata: {name: a}, spec: [" + "x," * 90_000 + "]}"
    entries = {f"m{number}": {"file": "_m.yaml"} for number in range(3000)}
    findings = check(
        repo.write("clusters/_m.yaml", thing).cluster(KUBERNETES, {"manifests": entries})
    )
    assert any("2,000,000 values in all" in finding["message"] for finding in findings)


def test_patterns_that_backtrack(repo):
    pools = {
        "p": {"nodes": "a" * 60 + "-b"},
        "q": {"nodePattern": "(a+)+(a|aa)*c", "nodeCount": 1, "gpu": "t4", "gpusPerNode": 1},
    }
    image = {"w": {"type": "job", "pool": "p", "image": "a" * 400 + "!"}}
    findings = check(repo.cluster(KUBERNETES, {"pools": pools, "workloads": image}))
    assert [finding["rule"] for finding in findings] == ["invalid-value"]
