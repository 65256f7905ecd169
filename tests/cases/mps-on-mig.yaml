# error: the device plugin refuses MPS on MIG devices
# rule: mps-on-mig
# message: both MPS and MIG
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
      - {profiles: {1g.6gb: 4}}  # <-
    sharing: {mode: mps, replicas: 2}  # <-
