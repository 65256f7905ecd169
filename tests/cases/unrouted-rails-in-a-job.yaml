# warning: rails without routes cannot reach each other, and only mpi gets NCCL_CROSS_NIC=0
# rule: rails-cannot-reach-each-other
# message: 2 unrouted rails of fabric f
# fix: NCCL_CROSS_NIC
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
fabrics:
  f:
    link: ethernet
    mode: shared
    subnets: 192.168.[0-1].0/24
pools:
  p:
    nodes: n[1-2]
    gpu: a100-sxm4-80gb
    gpusPerNode: 8
    fabrics:
      f: {interfaces: "ens[1-2]np0"}
workloads:
  w:
    type: job
    replicas: 2
    gpus: 8
    image: registry.example.com/train:1
    fabric: f  # <-
