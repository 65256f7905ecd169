# error: two shares give no more compute, and the kubelet refuses the pod
# rule: several-shares-for-one-pod
# message: asks for 2 of nvidia.com/gpu
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
pools:
  p:
    nodes: n1
    gpu: l4
    gpusPerNode: 2
    sharing: {mode: mps, replicas: 4}
workloads:
  w: {type: deployment, image: registry.example.com/app:1, gpus: 2}  # <-
