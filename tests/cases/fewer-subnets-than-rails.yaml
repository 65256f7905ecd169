# error: two subnets for four ports
# rule: rail-count-mismatch
# message: has 4 rails, but `subnets` lists 2
apiVersion: gpufleet/v1
platform: openshift
version: "4.20"
stack: "26.7"
fabrics:
  ib:  # <-
    link: infiniband
    subnets: 192.168.[0-1].0/24  # <-
pools:
  p:
    nodes: n[1-2]
    gpu: a100-sxm4-80gb
    gpusPerNode: 8
    fabrics:
      ib: {interfaces: [ib0, ib1, ib2, ib3]}  # <-
