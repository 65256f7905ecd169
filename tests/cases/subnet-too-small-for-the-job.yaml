# error: two addresses for four workers
# rule: subnet-too-small
# message: has 2 for pods, and w needs 4 addresses
apiVersion: gpufleet/v1
platform: openshift
version: "4.20"
stack: "26.7"
fabrics:
  ib:
    link: infiniband
    subnets: [10.1.0.0/30, 10.2.0.0/30]  # <-
pools:
  p:
    nodes: n[1-4]
    gpu: a100-sxm4-80gb
    gpusPerNode: 8
    fabrics:
      ib: {interfaces: [ib0, ib1], vfs: 8}
workloads:
  w: {type: mpi, workers: 4, gpus: 8, fabric: ib}  # <-
