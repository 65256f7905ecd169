# error: no node has eight GPUs
# rule: pod-larger-than-node
# message: 8 nvidia.com/gpu, and a node of pool p has 4
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
pools:
  p:
    nodes: n[1-2]
    gpu: l40s
    gpusPerNode: 4
workloads:
  w: {type: job, image: registry.example.com/app:1, gpus: 8}  # <-
