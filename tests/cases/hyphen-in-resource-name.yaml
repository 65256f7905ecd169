# error: the SR-IOV webhook allows letters, digits and underscores
# rule: fabric-name-invalid
# message: rdma-sw0 cannot name a resource
# fix: underscores
apiVersion: gpufleet/v1
platform: openshift
version: "4.20"
stack: "26.7"
fabrics:
  ib:
    link: infiniband
    subnets: 192.168.[0-1].0/24
    resourceNames: rdma-sw[0-1]  # <-
pools:
  p:
    nodes: n[1-2]
    gpu: a100-sxm4-80gb
    gpusPerNode: 8
    fabrics:
      ib: {interfaces: [ib0, ib1], vfs: 8}
