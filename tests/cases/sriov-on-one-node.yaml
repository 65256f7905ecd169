# warning: if this is the only worker, its drain never ends; say drain: false, or ignore this
# rule: only-node-drained
# message: drains sno
# fix: drain: false
apiVersion: gpufleet/v1
platform: openshift
version: "4.20"
stack: "26.7"
fabrics:
  f:  # <-
    link: infiniband
    subnets: 192.168.0.0/24
pools:
  p:
    nodes: sno  # <-
    gpu: a100-sxm4-80gb
    gpusPerNode: 8
    fabrics:
      f: {interfaces: ib0}
