# error: the second lies inside the first
# rule: subnets-overlap
# message: 10.1.4.0/24 overlaps 10.1.0.0/16
apiVersion: gpufleet/v1
platform: openshift
version: "4.20"
stack: "26.7"
fabrics:
  ib:
    link: infiniband
    subnets: [10.1.0.0/16, 10.1.4.0/24]  # <-
pools:
  p:
    nodes: n[1-2]
    gpu: a100-sxm4-80gb
    gpusPerNode: 8
    fabrics:
      ib: {interfaces: [ib0, ib1], vfs: 8}
