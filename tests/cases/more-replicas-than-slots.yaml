# warning: two of six pods stay Pending
# rule: pods-will-wait
# message: 2 of 6 pods of w will wait
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
pools:
  p:
    nodes: n1
    gpu: t4
    gpusPerNode: 1
    sharing: {mode: time-slicing, replicas: 4}
workloads:
  w: {type: deployment, image: registry.example.com/app:1, replicas: 6}  # <-
