# error: a node with four GPUs has no index 4
# rule: mig-device-out-of-range
# message: 4 GPUs has no index 4
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
pools:
  p:
    nodes: n1
    gpu: a30
    gpusPerNode: 4
    mig:  # <-
      - {devices: 2-4, profiles: {1g.6gb: 4}}  # <-
