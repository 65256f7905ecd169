# error: there is no such kind here
# rule: patch-matches-nothing
# message: patch x matches nothing
# fix: "ClusterPolicy"
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
pools:
  p:
    nodes: n1
    gpu: l4
    gpusPerNode: 1
patches:
  x: {target: {kind: ClusterPolicies}, merge: {spec: {gds: {enabled: true}}}}  # <-
