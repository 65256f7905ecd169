"""`gpufleet explain`, and the pages about the rules."""

import importlib
import pkgutil
import re
import subprocess
import sys

import pytest

import gpufleet
from gpufleet.analysis.explain import every_key, every_rule, find_keys
from gpufleet.catalog.gpus import catalogue
from gpufleet.findings import RULES
from scripts.generate_rules import files
from tests.support.repo import ROOT


def explain(repo, *words, status=0):
    result = repo.run("explain", *words, status=status)
    return " ".join((result.stderr if status else result.stdout).split())


def test_a_rule(repo):
    text = explain(repo, "mps-too-many-replicas")
    assert "An MPS server takes 48 clients" in text
    assert "Severity error Platforms openshift, kubernetes, slurm Fix Lower `replicas`" in text
    assert "To silence not possible" in explain(repo, "unknown-key")


@pytest.mark.parametrize(
    "key", ["sharing.replicas", "pools.t4.sharing.replicas", "pools.sharing.replicas"]
)
def test_a_key_by_any_of_its_paths(repo, key):
    assert explain(repo, key) == (
        "pools.<name>.sharing.replicas Shares of each GPU or MIG instance. "
        "Value 2 to 1,000 Required yes"
    )


def test_a_key_of_several_places_shows_each(repo):
    text = explain(repo, "replicas")
    assert "workloads.<name>.replicas" in text and "sharing.replicas" in text
    assert "Default all" in explain(repo, "pools.a.mig[0].devices")


def test_every_key_is_found_by_the_name_that_is_listed():
    for key in every_key():
        assert key in find_keys(key.name)
        assert key.facts()["Value"]


def test_a_card_is_drawn(repo):
    lines = repo.run("explain", "NVIDIA", "A30").stdout.splitlines()
    assert lines[0] == "a30"
    assert lines[-2] == f"  [{'2g.12gb':^34}][{'1g.6gb':^16}][{'1g.6gb':^16}]"
    assert "MIG no" in explain(repo, "Tesla T4")


@pytest.mark.parametrize("gpu_id", catalogue().models)
def test_every_card_is_listed_and_explained(repo, gpu_id):
    assert f" {gpu_id} " in explain(repo, "gpus")
    drawn = [line for line in repo.run("explain", gpu_id).stdout.splitlines() if "  [" in line]
    assert {len(line) for line in drawn} == ({74} if catalogue().models[gpu_id].layout else set())


@pytest.mark.parametrize(
    ("topic", "fix"),
    [
        ("a100", "a100-pcie-40gb, a100-sxm4-40gb"),
        ("mps-in-mig", '"mps-on-mig"'),
        ("?", "list them"),
    ],
)
def test_an_unknown_topic(repo, topic, fix):
    assert fix in explain(repo, topic, status=2)


def test_the_list_holds_every_rule_that_any_module_declares():
    command = [sys.executable, "-m", "gpufleet", "explain", "rules"]
    listed = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()[::2]
    for module in pkgutil.walk_packages(gpufleet.__path__, "gpufleet."):
        if module.name != "gpufleet.__main__":
            importlib.import_module(module.name)
    assert listed == sorted(RULES)


def test_the_reference_is_up_to_date():
    for path, text in files().items():
        assert (ROOT / path).read_text(encoding="utf-8") == text, "run `make generated`"


def test_the_table_of_constraints_names_only_what_exists():
    lines = (ROOT / "docs/reference/constraints.md").read_text(encoding="utf-8").splitlines()
    rows = [line.split(" | ") for line in lines if line.startswith("| ")]
    guards = [row[1] for row in rows if row[0] not in ("| Constraint", "| ---") and len(row) == 2]
    tests = {
        name
        for path in (ROOT / "tests").rglob("test_*.py")
        for name in re.findall(r"^def (test_\w+)", path.read_text(encoding="utf-8"), re.MULTILINE)
    }
    assert len(guards) > 80
    for guard in guards:
        names = re.findall("`([^`]+)`", guard)
        assert names or guard.startswith("Not checked"), guard
        assert set(names) <= tests | every_rule().keys(), guard
