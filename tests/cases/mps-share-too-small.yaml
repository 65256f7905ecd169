# error: an eighth of a T4 cannot hold 6Gi
# rule: gpu-memory-too-small
# message: holds 2Gi, not 6Gi
# fix: 2 or less
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
pools:
  p:
    nodes: n1
    gpu: t4
    gpusPerNode: 1
    sharing: {mode: mps, replicas: 8}
workloads:
  w: {type: deployment, image: registry.example.com/app:1, gpuMemory: 6Gi}  # <-
