# error: a dash pasted from a web page; name the character
# rule: invalid-value
# message: U+2013 (en dash)
apiVersion: gpufleet/v1
platform: openshift
version: "4.20"
stack: "26.7"
fabrics:
  ib:
    link: infiniband
    subnets: 192.168.[0-1].0/24
nicDriver: {version: "23.04–0.5.3.3.1"}  # <-
pools:
  p:
    nodes: n1
    gpu: a100-sxm4-80gb
    gpusPerNode: 8
    fabrics:
      ib: {interfaces: [ib0, ib1], vfs: 8}
