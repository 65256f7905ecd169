"""The form of the rule tables: a spec with one mistake, and a near miss that passes."""

from dataclasses import dataclass

import pytest
import yaml

from gpufleet.findings import RULES
from tests.support.repo import KUBERNETES, OPENSHIFT, spec

SLURM = """
apiVersion: gpufleet/v1
platform: slurm
version: "24.05"
pools:
  p: {nodes: "n[1-2]", gpu: l40s, gpusPerNode: 4, cpus: 32, memory: 125Gi}
"""
ARGOCD = "gitops: {engine: argocd, repo: 'https://git.example.com/c.git'}"
FLUX = "gitops: {engine: flux, repo: 'https://git.example.com/c.git'}"
IMAGE = "registry.example.com/app:1"
IB = """
fabrics: {ib: {link: infiniband, subnets: "10.1.[0-1].0/24"}}
pools: {p: {fabrics: {ib: {interfaces: "ib[0-1]"}}}}
"""
ROCE = """
fabrics: {ib: {link: ethernet, subnets: "10.1.[0-1].0/24"}}
pools: {p: {fabrics: {ib: {interfaces: "ens[0-1]"}}}}
"""
SHARED = spec(IB, "fabrics: {ib: {mode: shared}}")
CARRIED = "clusters/_own.yaml"


def _inline(keys):
    return yaml.safe_load(f"{{{keys}}}")


def pool(keys, name="p"):
    return {"pools": {name: _inline(keys)}}


def second_pool(keys="nodes: m1"):
    return spec(pool("gpu: t4, gpusPerNode: 1", "q"), pool(keys, "q"))


def load(keys="", name="w"):
    return {"workloads": {name: _inline(keys)}}


def app(keys="", name="w"):
    return spec(load(f"type: deployment, image: '{IMAGE}'", name), load(keys, name))


def mpi(keys="", name="w"):
    return spec(load("type: mpi, workers: 2, gpus: 4", name), load(keys, name))


def torch(keys="", name="w"):
    job = f"type: pytorch, workers: 2, gpus: 4, image: '{IMAGE}', command: [torchrun, t.py]"
    return spec(load(job, name), load(keys, name))


def vllm(keys="", name="w"):
    return spec(load("type: vllm, model: Qwen/Qwen3-8B", name), load(keys, name))


def fabric(keys, name="ib"):
    return {"fabrics": {name: _inline(keys)}}


def ports(keys, name="ib"):
    return {"pools": {"p": {"fabrics": {name: _inline(keys)}}}}


class Verbatim(dict):
    """A layer whose nulls are data."""


def patch(kind, keys, name=None):
    """`keys` is a merge patch, or `remove`."""
    change = {"remove": True} if keys == "remove" else {"merge": _inline(keys)}
    target = {"kind": kind} | ({"name": name} if name else {})
    return Verbatim(patches={"x": {"target": target, **change}})


def policy(keys):
    return patch("ClusterPolicy", f"spec: {{{keys}}}")


class Carried(list):
    """Objects for `manifests`."""


def carried(api_version, kind, keys="", name="own", namespace="default"):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return Carried(
        [spec({"apiVersion": api_version, "kind": kind, "metadata": metadata}, _inline(keys))]
    )


def own_pod(limits="nvidia.com/gpu: 1", keys="", metadata="", namespace="default"):
    container = f"name: c, image: '{IMAGE}', resources: {{limits: {{{limits}}}}}"
    body = f"metadata: {{{metadata}}}, spec: {{containers: [{{{container}}}], {keys}}}"
    return carried("v1", "Pod", body, namespace=namespace)


def pod_with(keys, gpus=1):
    """A carried pod whose container has these keys."""
    container = f"name: c, image: '{IMAGE}', resources: {{limits: {{nvidia.com/gpu: {gpus}}}}}"
    return carried("v1", "Pod", f"spec: {{containers: [{{{container}, {keys}}}]}}")


def own_mpi_job(ranks=2, worker="", resource="nvidia.com/gpu"):
    """A carried MPIJob with two slots."""
    launcher = f"name: c, image: '{IMAGE}', command: [mpirun, -np, '{ranks}', train]"
    worker = f"name: c, image: '{IMAGE}', resources: {{limits: {{{resource}: 1}}}}, {worker}"
    roles = {
        role: {"replicas": pods, "template": {"spec": {"containers": [_inline(keys)]}}}
        for role, pods, keys in (("Launcher", 1, launcher), ("Worker", 2, worker))
    }
    job = carried("kubeflow.org/v2beta1", "MPIJob", "spec: {runPolicy: {cleanPodPolicy: Running}}")
    job[0]["spec"]["mpiReplicaSpecs"] = roles
    return [job, "operators: {mpi: {manage: config}}"]


def ops(kind, path, value, op="add"):
    change = {"op": op, "path": path, "value": yaml.safe_load(value)}
    return Verbatim(patches={"x": {"target": {"kind": kind}, "ops": [change]}})


A30 = pool("gpu: a30")
A100 = pool("gpu: a100-sxm4-40gb")
SEVEN = pool("gpu: a100-sxm4-40gb, mig: [{profiles: {1g.5gb: 7}}]")
SLICED = pool("sharing: {mode: time-slicing, replicas: 4}")
MPS = pool("sharing: {mode: mps, replicas: 4}")
JOB = load("type: job, command: [train]")
LABELLED = pool("nodes: null, nodeCount: 2, selector: {team: a}")
SD = load("type: stable-diffusion")
MIG = pool("gpu: a30, mig: [{profiles: {1g.6gb: 4}}]")
PER_POOL = "driver: {perPool: true}"
PREINSTALLED = "driver: {preinstalled: true}"
OLD_STACK = "stack: '26.3'"
SECURE = "secureBoot: true"
SECOND = spec(fabric("link: infiniband, subnets: 10.2.0.0/24", "b"), ports("interfaces: ib2", "b"))
GATEWAYS = fabric("gateways: '10.1.[0-1].1'")
ROUTED = spec(ROCE, GATEWAYS, fabric("routes: 10.1.0.0/16"))
NEWEST = "stack: 26.7-2"
EKS = spec(NEWEST, "{distribution: eks, nodeOS: al2023}")
EFA = spec(EKS, fabric("link: efa", "efa"), ports("", "efa"))
EFA["pools"]["p"] |= {"machine": "p5.48xlarge", "gpu": None, "gpusPerNode": None}
KARPENTER = spec(EKS) | pool(
    "nodes: null, gpu: null, gpusPerNode: null, machine: g6.12xlarge, "
    "autoscale: {max: 4, nodeClass: gpu}"
)
RACKS = spec(NEWEST) | pool(
    "nodes: 'n[1-8]', gpu: null, gpusPerNode: null, machine: gb200-nvl72-tray, nvlinkNodes: 4"
)
QUEUED = "tenants: {t: {guaranteed: {p: 4}, privileged: true}}"
MONITORED = "monitoring: {labels: {release: kps}}"
TAINTED = pool("tolerate: ['dedicated:NoSchedule']")


def mig(*groups):
    return pool(f"mig: [{', '.join(f'{{{group}}}' for group in groups)}]")


def machine(name):
    return pool(f"machine: {name}, gpu: null, gpusPerNode: null")


def driver(keys):
    return f"driver: {{{keys}}}"


def operator(key, keys):
    return f"operators: {{{key}: {{{keys}}}}}"


def values(key, keys):
    return operator(key, f"values: {{{keys}}}")


def tenant(keys="", name="t"):
    return f"tenants: {{{name}: {{{keys}}}}}"


def main(keys):
    return load(f"pod: {{containers: [{{name: main, {keys}}}]}}")


def volume(keys, name="v"):
    return load(f"volumes: {{{name}: {{mountPath: /data, size: 1Gi, {keys}}}}}")


def write_cluster(repo, layers):
    """Lays the layers over a plain Kubernetes cluster, unless one is another platform's."""
    if not any(layer in (OPENSHIFT, SLURM) for layer in layers):
        layers = [KUBERNETES, *layers]
    data = spec(*(layer for layer in layers if not isinstance(layer, Carried | Verbatim)))
    for layer in layers:
        data |= layer if isinstance(layer, Verbatim) else {}
    if objects := [obj for layer in layers if isinstance(layer, Carried) for obj in layer]:
        repo.write(CARRIED, yaml.safe_dump_all(objects))
        data["manifests"] = {"own": {"file": "_own.yaml"}}
    repo.write("clusters/c.yaml", data)


@dataclass(kw_only=True)
class Case:
    rule: str
    # Layers of a spec. `bad` and `good` are each laid over them: one layer, or a list of layers.
    given: list
    bad: object
    good: object
    # Where the one finding of `bad` stands: a dotted path in the spec, or a carried object's kind.
    at: str
    # A part of its message, and a part of its fix.
    says: str
    fix: str = ""

    def __str__(self):
        return f"{self.rule}: {self.says[:50]}"

    def layers(self, change):
        return [*self.given, *(change if type(change) is list else [change])]

    def check_mistake(self, repo):
        write_cluster(repo, self.layers(self.bad))
        findings = repo.findings()
        assert [finding["rule"] for finding in findings] == [self.rule], findings
        (finding,) = findings
        assert self.says in finding["message"]
        assert finding["fix"] and self.fix in finding["fix"]
        assert finding["severity"] == RULES[self.rule].severity
        assert self.at in paths_at(repo, finding)

    def check_near_miss(self, repo):
        write_cluster(repo, self.layers(self.good))
        assert repo.findings() == []


def rule_tests(cases):
    """Each rule reports its mistake once, at its place, and lets a near miss pass in silence."""

    @pytest.mark.parametrize("case", cases, ids=str)
    def test_mistake(repo, case):
        case.check_mistake(repo)

    @pytest.mark.parametrize("case", cases, ids=str)
    def test_near_miss(repo, case):
        case.check_near_miss(repo)

    return test_mistake, test_near_miss


def paths_at(repo, finding):
    """What starts at a finding's place: dotted paths in a spec, or a carried object's kind."""
    place = (finding["line"] - 1, finding["column"] - 1)
    documents = list(yaml.compose_all((repo.root / finding["file"]).read_text()))

    def is_here(node):
        return (node.start_mark.line, node.start_mark.column) == place

    def walk(node, path):
        if isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                yield from [(*path, key.value)] * is_here(key)
                yield from walk(value, (*path, key.value))
        elif isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                yield from walk(item, (*path, str(index)))
        yield from [path] * is_here(node)

    if finding["file"] == CARRIED:
        keys = (pair for document in filter(is_here, documents) for pair in document.value)
        return [value.value for key, value in keys if key.value == "kind"]
    return [".".join(path) for path in walk(documents[0], ())]
