"""Long text counts against the limits, however it comes to be repeated."""

import pytest

from tests.rules.tables import IMAGE
from tests.support.repo import KUBERNETES

LONG = "x" * 500_000
WORKLOAD = f"{{type: job, image: {IMAGE}}}"
CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, namespace: default}\n"


def numbered(line, times):
    return "".join(line.replace("#", str(n)) + "\n" for n in range(times))


def refusal(repo):
    finding, *_ = repo.findings()
    assert finding["rule"] == "limit-exceeded" and finding["severity"] == "error"
    return finding


def test_an_aliased_string(repo):
    aliases = ", ".join(["*long"] * 9000)
    workload = f"workloads:\n  w: {{type: job, image: {IMAGE}, args: [&long {LONG}, {aliases}]}}\n"
    finding = refusal(repo.write("clusters/c.yaml", KUBERNETES + workload))
    assert "32 characters" in finding["fix"]


def test_a_string_in_a_parent_that_many_workloads_extend(repo):
    repo.write("clusters/_w.yaml", f"{{type: job, image: {IMAGE}, args: [{LONG}]}}")
    workloads = numbered("  w#: {extends: _w.yaml}", 100)
    assert (
        "parents"
        in refusal(repo.write("clusters/c.yaml", f"{KUBERNETES}workloads:\n{workloads}"))["message"]
    )


def test_a_patch_with_many_targets(repo):
    patch = f"patches:\n  x: {{target: {{kind: Job}}, merge: {{spec: {{a: {LONG}}}}}}}\n"
    text = f"{KUBERNETES}{patch}workloads:\n" + numbered(f"  w#: {WORKLOAD}", 200)
    assert "limit-exceeded" in repo.write("clusters/c.yaml", text).rules()


def test_a_setting_that_every_workload_repeats(repo):
    proxy = f"proxy: {{noProxy: [{', '.join(['x' * 4000] * 100)}]}}\n"
    text = f"{KUBERNETES}{proxy}workloads:\n" + numbered("  w#: {type: stable-diffusion}", 200)
    assert "200 workloads" in refusal(repo.write("clusters/c.yaml", text))["message"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (f"  a: {'x' * 3_000_000}\n", "over 2,097,152 characters"),
        (f"  a: &long {LONG}\n" + numbered("  k#: *long", 200), "counting aliases"),
    ],
    ids=["long", "aliased"],
)
def test_a_string_in_a_manifest(repo, data, message):
    repo.write("clusters/_own.yaml", f"{CONFIG_MAP}data:\n{data}")
    finding = refusal(repo.cluster(KUBERNETES, "manifests: {own: {file: _own.yaml}}"))
    assert finding["file"] == "clusters/_own.yaml" and message in finding["message"]
