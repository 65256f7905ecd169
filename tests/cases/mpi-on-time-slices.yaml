# error: NCCL refuses two ranks on one GPU
# rule: mpi-on-shared-gpus
# message: 2 ranks on shared GPUs
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
pools:
  p:
    nodes: n1
    gpu: l4
    gpusPerNode: 1
    sharing: {mode: time-slicing, replicas: 4}
workloads:
  w: {type: mpi, workers: 2}  # <-
