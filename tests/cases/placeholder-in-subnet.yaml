# error: not a CIDR
# rule: invalid-range
# message: "192.168.0.X/24" is not valid
# fix: CIDR
apiVersion: gpufleet/v1
platform: openshift
version: "4.20"
stack: "26.7"
fabrics:
  ib:
    link: infiniband
    subnets: 192.168.[0-1].X/24  # <-
pools:
  p:
    nodes: n1
    gpu: a100-sxm4-80gb
    gpusPerNode: 8
    fabrics:
      ib: {interfaces: [ib0, ib1], vfs: 8}
