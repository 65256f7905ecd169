# warning: ports named ib* are InfiniBand, and lose those names as Ethernet
# rule: port-has-another-link
# message: ib0 is the name of an InfiniBand port
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
fabrics:
  f:
    link: ethernet  # <-
    subnets: 192.168.0.0/24
pools:
  p:
    nodes: n[1-2]
    gpu: h100-sxm5-80gb
    gpusPerNode: 8
    fabrics:
      f: {interfaces: ib0}  # <-
