# error: the gang needs the launcher, which is not created until the workers run
# rule: mpi-gang-waits-for-launcher
# message: a gang of 3 pods
# fix: AtStartup
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
operators:
  mpi: {manage: config}
pools:
  p:
    nodes: n[1-2]
    gpu: a100-sxm4-80gb
    gpusPerNode: 2
workloads:
  w:
    type: mpi
    workers: 2
    pod: {schedulerName: volcano}  # <-
patches:
  gang:  # <-
    target: {kind: MPIJob}
    merge:
      spec: {runPolicy: {schedulingPolicy: {minAvailable: 3}}}  # <-
