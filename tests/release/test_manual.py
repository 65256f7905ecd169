"""The manual's commands run as written and print what it shows, and its links lead somewhere."""

import re
import sys
from typing import NamedTuple

import pytest

from tests.support.repo import ROOT

PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
GUIDES = [
    *("adoption", "airgap", "capacity", "clouds", "day-two", "gpus", "patches", "queues"),
    *("burn-in", "large-fleets", "monitoring", "serving", "slurm", "training", "upgrading"),
    *("workloads", "workstation"),
]
END_OF_STEP = "--- end of step ---"

# What kubectl and Helm would save from the cluster that the adoption guide describes.
LIVE_NODE = """
apiVersion: v1
kind: Node
metadata:
  name: NAME
  labels:
    nvidia.com/gpu.product: Tesla-T4-SHARED
    nvidia.com/gpu.count: "2"
    nvidia.com/gpu.replicas: "4"
    nvidia.com/gpu.sharing-strategy: time-slicing
status:
  allocatable: {nvidia.com/gpu: "8"}
  nodeInfo: {kubeletVersion: v1.34.2, osImage: Ubuntu 24.04.3 LTS}
"""
LIVE_OBJECTS = """
apiVersion: nvidia.com/v1
kind: ClusterPolicy
metadata: {name: cluster-policy}
spec:
  driver:
    repository: nvcr.io/nvidia
    image: driver
    version: 595.91.07
    manager: {repository: nvcr.io/nvidia/cloud-native, image: k8s-driver-manager, version: v0.12.0}
    upgradePolicy: {autoUpgrade: true}
  devicePlugin: {config: {name: time-slicing, default: any}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: time-slicing, namespace: gpu-operator}
data:
  any: |
    version: v1
    sharing: {timeSlicing: {resources: [{name: nvidia.com/gpu, replicas: 4}]}}
"""
LIVE_VALUES = "devicePlugin: {config: {name: time-slicing, default: any}}"


class Step(NamedTuple):
    script: str
    # The output that the page shows right below the script, if any.
    shown: str = ""


def steps(page):
    """A page's shell blocks, and a command for each YAML block whose first line names its file."""
    found = []
    for language, text, shown in BLOCK.findall((ROOT / page).read_text()):
        if language == "sh":
            found.append(Step(text, shown))
        elif named := re.match(r"# (Add to )?(clusters/\S+)\n", text):
            write = f"cat {'>>' if named[1] else '>'} {named[2]} <<'EOF'\n{text}EOF\n"
            found.append(Step(f"mkdir -p $(dirname {named[2]})\n{write}"))
    return found


def is_shown(shown, output):
    """A line of three dots stands for any lines, and a commit's id for any other."""
    shown, output = (re.sub(r"\([0-9a-f]{12}\)", "(commit)", text) for text in (shown, output))
    parts = re.split(r"^\.\.\.\n", shown, flags=re.MULTILINE)
    return bool(re.fullmatch(r"(?:.*\n)*".join(map(re.escape, parts)), output))


def follow(shell, steps, cwd):
    """Runs the steps in one shell, and compares what each prints with what the page shows."""
    output = shell("".join(f"{step.script}\necho {END_OF_STEP}\n" for step in steps), cwd)
    for step, printed in zip(steps, output.split(f"{END_OF_STEP}\n")[:-1], strict=True):
        assert not step.shown or is_shown(step.shown, printed), f"{step.script}\n{printed}"
    return output


def test_output_that_differs_is_not_taken_for_the_shown():
    assert is_shown("a\n...\nd\n", "a\nb\nc\nd\n")
    assert not is_shown("a\n...\nd\n", "a\nb\nc\n")
    assert not is_shown("a\n", "a\nb\n")
    assert not is_shown("gpu-[01]\n", "gpu-0\n")


def test_the_readme_and_then_the_tutorial(source, shell, tmp_path):
    install, start, mistake, plan, make = steps("README.md")
    assert "fix: " in mistake.shown and "nodes: " in plan.shown
    output = follow(shell, [install, start, Step("gpufleet capacity"), mistake, plan], source)
    assert re.search(r"nvidia.com/gpu\D+8\b", output)
    assert "## Apply by hand" in (tmp_path / "gpu-config/overlays/lab/README.md").read_text()

    # `make test` is what runs this test, so it is only asked what it would do.
    dry_run = make.script.replace("make test", "make -n test")
    assert "up to date" in shell(dry_run, source, MAKEFLAGS="")

    activate = Step(f". {source}/.venv/bin/activate")
    output = follow(shell, [activate, *steps("docs/tutorial/first-cluster.md")], tmp_path)
    for promised in (
        r"nvidia.com/mig-1g.10gb\D+14\b",
        r"\[mig-layout-does-not-fit\]",
        "exit status 1",
        r"drain(.*\n){0,2}.*gpu-\[01-02\]",
        r"\b16\b.* 20\b|\b20\b.* 16\b",
        "Valid: ",
    ):
        assert re.search(promised, output), promised


@pytest.mark.parametrize("guide", GUIDES)
def test_a_guide_shows_what_its_commands_print(guide, repo, shell):
    if guide == "capacity":
        repo.examples("t4-lab")
    if guide == "adoption":
        nodes = [LIVE_NODE.replace("NAME", name) for name in ("gpu-1", "gpu-2")]
        repo.write("live/all.yaml", "---".join([*nodes, LIVE_OBJECTS]))
        repo.write("values.yaml", LIVE_VALUES)
    # A block that shows no output needs a cluster or a registry.
    runnable = [
        step for step in steps(f"docs/guides/{guide}.md") if step.shown or "<<'EOF'" in step.script
    ]
    if guide == "upgrading":
        # Its other examples start from a cluster of the reader's.
        runnable = [step for step in runnable if "clusters/dgx.yaml" in step.script]
    assert any(step.shown for step in runnable)
    command = f'PYTHONPATH="{ROOT}/generator" "{sys.executable}" -m gpufleet "$@"'
    setup = Step(f"gpufleet() {{ {command}; }}\ngit init --quiet")
    follow(shell, [setup, *runnable, Step("gpufleet check")], repo.root)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for link in re.findall(r"\]\((?!https?:)([^) ]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [
        page.name for page in PAGES if page.name != "README.md" and page.name not in readme
    ] == []
