# error: three workers of eight GPUs on two nodes would hold GPUs and never start
# rule: mpi-larger-than-pool
# message: needs 3 workers at once, and pool p holds 2
apiVersion: gpufleet/v1
platform: openshift
version: "4.20"
stack: "26.7"
pools:
  p:
    nodes: n[1-2]
    gpu: h100-sxm5-80gb
    gpusPerNode: 8
workloads:
  w: {type: mpi, workers: 3, gpus: 8}  # <-
