# error: the built-in test has no kernels below compute capability 8.0
# rule: image-not-for-card
# message: needs compute capability 8.0, and the t4 has 7.5
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
pools:
  p:
    nodes: n[1-2]
    gpu: t4  # <-
    gpusPerNode: 2
workloads:
  w:  # <-
    type: mpi  # <-
    workers: 2
