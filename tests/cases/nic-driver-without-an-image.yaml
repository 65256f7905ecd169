# error: the NIC driver is published for Ubuntu 22.04 and 24.04, not 26.04
# rule: driver-image-missing
# message: no NIC driver image for ubuntu26.04
# fix: ubuntu24.04
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
nodeOS: ubuntu26.04  # <-
fabrics:
  f:  # <-
    link: infiniband
    subnets: 192.168.0.0/24
pools:
  p:
    nodes: n[1-2]
    gpu: h100-sxm5-80gb
    gpusPerNode: 8
    fabrics:
      f: {interfaces: ib0}  # <-
