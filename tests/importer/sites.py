"""Small sites as kubectl would show them, and a way to import them."""

import json
import textwrap
from typing import NamedTuple

import yaml

from gpufleet.tools.documents import load_documents
from tests.support.control_plane import node
from tests.support.nodes import node_list

A100 = "NVIDIA-A100-SXM4-40GB"
UBUNTU = {"kubeletVersion": "v1.34.2", "osImage": "Ubuntu 22.04.5 LTS"}
COREOS = {"kubeletVersion": "v1.32.9", "osImage": "Red Hat Enterprise Linux CoreOS 9.6 (Plow)"}


def gpu_node(
    name, product="Tesla-T4", count=2, *, gfd=None, offers=None, labels=None, taints=(), info=UBUNTU
):
    """`gfd` and `offers` are labels and resources without `nvidia.com/`, where they have none."""

    def prefixed(entries):
        return {
            k if "/" in k else f"nvidia.com/{k}": str(v)
            for k, v in entries.items()
            if v is not None
        }

    own = prefixed({"gpu.product": product, "gpu.count": count, "gpu.replicas": 1} | (gfd or {}))
    made = node(name, own | (labels or {}), taints, prefixed(offers or {"gpu": count}))
    made["status"]["nodeInfo"] = dict(info)
    return made


def objects(text):
    return load_documents(textwrap.dedent(text))


def cluster_policy(spec="{}", name="cluster-policy"):
    spec = objects(spec)[0] if isinstance(spec, str) else spec
    return {
        "apiVersion": "nvidia.com/v1",
        "kind": "ClusterPolicy",
        "metadata": {"name": name},
        "spec": spec,
    }


def config_map(name, data, namespace="gpu-operator"):
    data = {key: textwrap.dedent(text) for key, text in data.items()}
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name, "namespace": namespace},
        "data": data,
    }


class Result(NamedTuple):
    spec: dict
    # The comments at the top, as one line.
    notes: str
    stderr: str
    text: str

    @property
    def pools(self):
        return self.spec["pools"]


def run_import(repo, *inputs, options=(), status=0):
    """Imports objects, lists of them, and texts as cluster `c`. Success means `check` passes."""
    files, listed = [], []
    for number, item in enumerate(inputs):
        if isinstance(item, str):
            files.append(repo.write(f"input/{number}.yaml", item).root / f"input/{number}.yaml")
        else:
            listed += item if isinstance(item, list) else [item]
    if listed:
        repo.write("input/live.json", json.dumps(node_list(listed), indent=4))
        files.append(repo.root / "input/live.json")
    target = repo.root / "clusters/c.yaml"
    done = repo.run("import", *files, *options, "-o", target, status=status)
    if not target.exists():
        return Result({}, "", done.stderr, "")
    repo.run("check", "c", status=status)
    text = target.read_text()
    notes = " ".join(line[1:].strip() for line in text.splitlines() if line.startswith("#"))
    return Result(yaml.safe_load(text), notes, done.stderr, text)
