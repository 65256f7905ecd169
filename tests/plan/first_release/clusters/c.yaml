apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
pools:
  p: {nodes: "n[1-2]", gpu: l40s, gpusPerNode: 4}
operators:
  nfd: {repo: "oci://registry.example.com/charts"}
  gpu: {repo: "https://charts.example.com"}
