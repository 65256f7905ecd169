# error: the worker host names pass 63 characters
# rule: name-too-long
# message: 66 characters, and may have 40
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
  a-very-long-name-for-a-distributed-training-experiment-42: {type: mpi, workers: 2}  # <-
