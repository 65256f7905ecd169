# error: no node advertises this profile; name the nearest
# rule: profile-not-offered
# message: but not 1g.20gb
# fix: Did you mean "1g.10gb"
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
pools:
  p:
    nodes: n1
    gpu: a100-pcie-80gb
    gpusPerNode: 1
    mig:
      - {profiles: {1g.10gb: 7}}
workloads:
  w: {type: job, image: registry.example.com/app:1, profile: 1g.20gb}  # <-
