# warning: this driver is not one that the stack lists, and it has no ubuntu24.04 image
# rule: driver-older-than-os
# message: start at 550.127.08
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
nodeOS: ubuntu24.04
driver: {version: 550.54.15}  # <-
pools:
  p:
    nodes: n[1-2]
    gpu: t4
    gpusPerNode: 2
