# error: seven compute slices, but the two 3g instances fill the memory grid
# rule: mig-layout-does-not-fit
# message: 9 memory slices of 8
# fix: that fits is {3g.20gb: 2}
apiVersion: gpufleet/v1
platform: openshift
version: "4.20"
stack: "26.7"
pools:
  p:
    nodes: n1
    gpu: a100-sxm4-40gb
    gpusPerNode: 1
    mig:  # <-
      - {profiles: {3g.20gb: 2, 1g.5gb: 1}}  # <-
