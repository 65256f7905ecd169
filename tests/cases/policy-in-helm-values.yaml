# error: the chart does not make the ClusterPolicy, so this would do nothing
# rule: policy-in-helm-values
# message: `driver` does nothing
# fix: patches
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
pools:
  p:
    nodes: n1
    gpu: l4
    gpusPerNode: 1
operators:
  gpu: {values: {driver: {version: 580.126.20}}}  # <-
