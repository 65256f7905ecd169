# error: the device plugin needs two or more; for no sharing, leave the key out
# rule: invalid-value
# message: at least 2, not 1
# fix: leave `sharing` out
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
pools:
  p:
    nodes: n1
    gpu: t4
    gpusPerNode: 1
    sharing: {mode: time-slicing, replicas: 1}  # <-
