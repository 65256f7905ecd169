# error: the job needs 16 GPUs and its tenant may have 8
# rule: over-quota
# message: needs 16 nvidia.com/gpu, and the quota of t is 8
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
pools:
  p:
    nodes: n[1-4]
    gpu: h100-sxm5-80gb
    gpusPerNode: 8
tenants:
  t: {groups: [t], privileged: true, quota: {gpu: 8}}  # <-
workloads:
  w: {type: mpi, tenant: t, workers: 2, gpus: 8}  # <-
