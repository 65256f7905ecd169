# error: suggest "replicas"
# rule: unknown-key
# message: no key "replica"
# fix: Did you mean "replicas"
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
pools:
  p:
    nodes: n1
    gpu: t4
    gpusPerNode: 1
    sharing: {mode: time-slicing, replica: 4}  # <-
