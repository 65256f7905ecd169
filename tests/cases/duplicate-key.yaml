# error: the second would silently win
# rule: duplicate-key
# message: "gpu" is already set
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
pools:
  p:
    nodes: n1
    gpu: t4  # <-
    gpusPerNode: 1
    gpu: l4  # <-
