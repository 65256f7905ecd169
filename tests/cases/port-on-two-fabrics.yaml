# error: two policies would claim ib0
# rule: port-claimed-twice
# message: ib0 on fabric a already
apiVersion: gpufleet/v1
platform: openshift
version: "4.20"
stack: "26.7"
fabrics:
  a: {link: infiniband, subnets: 10.1.0.0/24}
  b: {link: infiniband, subnets: 10.2.0.0/24}
pools:
  p:
    nodes: n[1-2]
    gpu: a100-sxm4-80gb
    gpusPerNode: 8
    fabrics:
      a: {interfaces: ib0}  # <-
      b: {interfaces: ib0}  # <-
