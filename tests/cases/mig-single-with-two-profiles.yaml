# error: the single strategy needs one profile on every GPU
# rule: mig-single-not-uniform
# message: has 1g.6gb, 2g.12gb
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
pools:
  p:
    nodes: n1
    gpu: a30
    gpusPerNode: 1
    mig:  # <-
      - {profiles: {1g.6gb: 2, 2g.12gb: 1}}  # <-
    migStrategy: single  # <-
