"""One cluster with a pool of each sort, and the names of their nodes."""

from tests.support.repo import KUBERNETES, OPENSHIFT

ARGOCD = "gitops: {engine: argocd, repo: 'https://git.example.com/gpu.git'}"
FLUX = "gitops: {engine: flux, repo: 'https://git.example.com/gpu.git'}"
POOLS = """
fabrics:
  ib: {link: infiniband, subnets: "192.168.[0-1].0/24"}
pools:
  p: null
  dgx:
    nodes: dgx-[1-2]
    gpu: a100-sxm4-80gb
    gpusPerNode: 8
    fabrics: {ib: {interfaces: "ib[0-1]", vfs: 8}}
  cut:
    nodes: cut-[1-2]
    gpu: a100-pcie-80gb
    gpusPerNode: 2
    mig: [{profiles: {1g.10gb: 7}}]
  other-cut: {nodes: other-1, gpu: a30, gpusPerNode: 1, mig: [{profiles: {1g.6gb: 4}}]}
  sliced: {nodes: sliced-1, gpu: t4, gpusPerNode: 2, sharing: {mode: time-slicing, replicas: 4}}
  mps: {nodes: mps-1, gpu: l40s, gpusPerNode: 2, sharing: {mode: mps, replicas: 4}}
workloads:
  train: {type: job, pool: dgx, image: "registry.example.com/train:1"}
  serve:
    type: deployment
    pool: sliced
    replicas: 8
    image: "registry.example.com/serve:1"
    port: 8080
    volumes: {data: {mountPath: /data, size: 1Gi, accessMode: ReadWriteMany}}
"""
SITE = (KUBERNETES, POOLS, ARGOCD)
SITES = {
    "argocd": SITE,
    "flux": (KUBERNETES, POOLS, FLUX),
    "by-hand": (KUBERNETES, POOLS),
    "openshift": (OPENSHIFT, POOLS, ARGOCD),
}
DGX = ["dgx-1", "dgx-2"]
CUT = ["cut-1", "cut-2"]
EVERY_NODE = sorted([*DGX, *CUT, "other-1", "sliced-1", "mps-1"])
# Where the pods that read a ConfigMap restart, whichever pool's part of it changed.
ALL_GPUS, ALL_MIG = "every GPU node", "every node whose GPUs support MIG"
MIG_ON = """
pools: {dgx: {mig: [{devices: 0, profiles: {1g.10gb: 7}}]}}
workloads: {train: {profile: gpu}}
"""
MORE_VFS = "pools: {dgx: {fabrics: {ib: {vfs: 16}}}}"


def patch(kind, name="*", **how):
    return {"patches": {f"edit-{kind.lower()}": {"target": {"kind": kind, "name": name}, **how}}}


def spec_patch(kind, **spec):
    return patch(kind, merge={"spec": spec})
