# error: the card has no MIG; suggest time-slicing or MPS
# rule: mig-not-supported
# message: t4 of pool p has no MIG
# fix: time-slicing or MPS
apiVersion: gpufleet/v1
platform: openshift
version: "4.20"
stack: "26.7"
pools:
  p:
    nodes: n1
    gpu: t4
    gpusPerNode: 1
    mig:  # <-
      - {profiles: {1g.6gb: 2}}  # <-
