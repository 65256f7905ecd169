# error: 1g.5gb belongs to the 40 GB card; suggest 1g.10gb
# rule: mig-profile-unknown
# message: no MIG profile 1g.5gb
# fix: Did you mean "1g.10gb"
apiVersion: gpufleet/v1
platform: openshift
version: "4.20"
stack: "26.7"
pools:
  p:
    nodes: n1
    gpu: a100-sxm4-80gb
    gpusPerNode: 1
    mig:  # <-
      - {profiles: {1g.5gb: 7}}  # <-
