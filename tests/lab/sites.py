"""A cluster small enough to be edited many times, and the edits that several tests share."""

from tests.support.repo import KUBERNETES, OPENSHIFT

IMAGE = "registry.example.com/app"
# With four GPU nodes, a roll takes one at a time.
POOLS = f"""
pools:
  p: null
  cut: {{nodes: "cut-[1-2]", gpu: a30, gpusPerNode: 2, mig: [{{profiles: {{1g.6gb: 4}}}}]}}
  mps: {{nodes: "mps-[1-2]", gpu: l40s, gpusPerNode: 1, sharing: {{mode: mps, replicas: 2}}}}
workloads:
  serve: {{type: deployment, pool: mps, replicas: 4, image: "{IMAGE}:1", port: 8080}}
"""
FABRIC = f"""
fabrics:
  ib: {{link: infiniband, subnets: "192.168.[0-1].0/24"}}
pools:
  p: null
  dgx:
    nodes: dgx-[1-2]
    gpu: a100-sxm4-80gb
    gpusPerNode: 2
    fabrics: {{ib: {{interfaces: "ib[0-1]", vfs: 4}}}}
  t4: {{nodes: t4-1, gpu: t4, gpusPerNode: 1}}
workloads:
  serve: {{type: deployment, pool: dgx, replicas: 2, gpus: 2, fabric: ib, image: "{IMAGE}:1"}}
"""
CUT, MPS, DGX = ["cut-1", "cut-2"], ["mps-1", "mps-2"], ["dgx-1", "dgx-2"]
EVERY_NODE = [*CUT, *MPS]
OLD_DRIVER, OTHER_DRIVER = "580.126.20", "580.95.05"
PLUGIN, MPS_DAEMON = "nvidia-device-plugin-daemonset", "nvidia-device-plugin-mps-control-daemon"


def site(engine, pools=POOLS, openshift=False):
    gitops = {"engine": engine, "repo": "https://git.example.com/gpu.git"}
    return OPENSHIFT if openshift else KUBERNETES, pools, {"gitops": gitops}
