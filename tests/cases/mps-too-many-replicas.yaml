# error: a V100 takes 16 MPS clients
# rule: mps-too-many-replicas
# message: takes 16 MPS clients, not 24
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
driver: {version: 580.126.20, kernelModule: proprietary}
pools:
  p:
    nodes: n1
    gpu: v100-sxm2-32gb
    gpusPerNode: 1
    sharing: {mode: mps, replicas: 24}  # <-
