# error: the open kernel module needs Turing or newer
# rule: kernel-module-not-for-card
# message: needs the proprietary kernel module
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
driver: {version: 580.126.20, kernelModule: open}  # <-
pools:
  p: {nodes: n1, gpu: v100-pcie-16gb, gpusPerNode: 2}  # <-
