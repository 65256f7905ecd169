# error: sharing is for every GPU of a node; the fix must say so, and not point at `mig`
# rule: unknown-key
# message: no key "devices"
# fix: all of a node's GPUs
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
pools:
  p:
    nodes: n[1-2]
    gpu: t4
    gpusPerNode: 4
    sharing:
      mode: time-slicing
      replicas: 4
      devices: [0]  # <-
