"""A temporary config repository, and ways to run gpufleet on it."""

import json
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from gpufleet.cli.main import cli
from gpufleet.kube.merging import merge_patch
from gpufleet.pipeline import compile_one
from gpufleet.spec.repository import Repository
from gpufleet.tools.documents import load_documents
from tests.support.programs import program

ROOT = Path(__file__).resolve().parents[2]
KUBE_EXAMPLES = [
    "a30-mig",
    "ai-factory",
    "dgx-airgap",
    "eks-startup",
    "home-lab",
    "mixed-prod",
    "t4-lab",
]

KUBERNETES = """
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
pools:
  p: {nodes: "n[1-2]", gpu: l40s, gpusPerNode: 4}
"""
OPENSHIFT = KUBERNETES.replace("kubernetes", "openshift").replace("1.34", "4.20")


def spec(*layers):
    """YAML texts or dicts, each merged over the one before. A null removes a key."""
    merged = {}
    for layer in layers:
        data = yaml.safe_load(textwrap.dedent(layer)) if isinstance(layer, str) else layer
        merged = merge_patch(merged, data or {})
    return merged


class Objects(list):
    """Kubernetes objects, with lookups that fail unless they find what the test expects."""

    def of(self, kind):
        return [obj for obj in self if obj["kind"] == kind]

    def names(self, kind):
        return [obj["metadata"]["name"] for obj in self.of(kind)]

    def one(self, kind, prefix=""):
        """The object of this name, or else the only one whose name starts with it."""
        found = [obj for obj in self.of(kind) if obj["metadata"]["name"].startswith(prefix)]
        (obj,) = [obj for obj in found if obj["metadata"]["name"] == prefix] or found
        return obj


class Repo:
    def __init__(self, root):
        self.root = Path(root)
        (self.root / "clusters").mkdir(parents=True, exist_ok=True)

    def write(self, path, content):
        """Text is dedented, bytes are written as they are, and anything else as YAML."""
        if isinstance(content, str):
            content = textwrap.dedent(content).removeprefix("\n").encode()
        elif not isinstance(content, bytes):
            content = yaml.safe_dump(content, sort_keys=False).encode()
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(content)
        return self

    def cluster(self, *layers, name="c"):
        return self.write(f"clusters/{name}.yaml", spec(*layers))

    def examples(self, *names):
        for name in ("_site", *(names or KUBE_EXAMPLES)):
            shutil.copy(ROOT / "clusters" / f"{name}.yaml", self.root / "clusters")
        return self

    def crowded_lab(self):
        """t4-lab with one load tester more than it has room for."""
        return self.examples("t4-lab").edit("clusters/t4-lab.yaml", "replicas: 15", "replicas: 16")

    def edit(self, path, old, new):
        text = (self.root / path).read_text()
        assert old in text
        (self.root / path).write_text(text.replace(old, new))
        return self

    def run(self, *args, status=0):
        """Runs a command in this process. `status=None` accepts any exit status."""
        arguments = ["-C", str(self.root), *map(str, args)]
        result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
        assert status in (None, result.exit_code), result.output
        return result

    def findings(self, *args):
        return json.loads(self.run("check", "--format", "json", *args, status=None).stdout)[
            "findings"
        ]

    def rules(self):
        return [finding["rule"] for finding in self.findings()]

    def compiled(self, name="c"):
        return compile_one(Repository(self.root), name)

    def objects(self, name="c"):
        """What `show` prints."""
        return Objects(load_documents(self.run("show", name).stdout))

    def kustomized(self, name="c"):
        """What real kustomize builds from the rendered tree."""
        self.run("render")
        return Objects(obj for folder in self.folders(name) for obj in kustomize(folder))

    def folders(self, name="c"):
        return sorted(
            p.parent for p in (self.root / "overlays" / name).glob("*/kustomization.yaml")
        )

    def files(self, folder="overlays"):
        paths = sorted(path for path in (self.root / folder).rglob("*") if path.is_file())
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in paths}


def kustomize(folder, quiet=True):
    done = subprocess.run([program("kustomize"), "build", folder], capture_output=True, text=True)
    assert done.returncode == 0 and not (quiet and done.stderr), done.stderr
    return list(load_documents(done.stdout))


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo")
