# error: YAML reads mlx5_1 as a key; say to quote the value
# rule: invalid-value
# message: "mlx5_1" is read as a key
# fix: quote the value
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
pools:
  p:
    nodes: n1
    gpu: l4
    gpusPerNode: 1
workloads:
  w: {type: job, image: registry.example.com/app:1, env: {NCCL_IB_HCA: mlx5_0,mlx5_1}}  # <-
