# error: the rails are 0 and 1
# rule: rail-not-available
# message: no rail 2
# fix: 0 to 1
apiVersion: gpufleet/v1
platform: openshift
version: "4.20"
stack: "26.7"
fabrics:
  ib:
    link: infiniband
    subnets: 192.168.[0-1].0/24
pools:
  p:
    nodes: n[1-2]
    gpu: a100-sxm4-80gb
    gpusPerNode: 8
    fabrics:
      ib: {interfaces: [ib0, ib1], vfs: 8}
workloads:
  w: {type: mpi, workers: 2, fabric: ib, rails: [1, 2]}  # <-
