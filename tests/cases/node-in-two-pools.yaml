# error: n3 would get two sets of labels
# rule: node-in-two-pools
# message: a and b both list n3
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
pools:
  a: {nodes: "n[1-3]", gpu: t4, gpusPerNode: 1}  # <-
  b: {nodes: "n[3-5]", gpu: t4, gpusPerNode: 1}  # <-
