# error: Slurm cannot honour it
# rule: key-not-supported
# message: gitops does nothing with platform slurm
apiVersion: gpufleet/v1
platform: slurm
version: "24.05"
gitops: {engine: argocd, repo: "https://git.example.com/x.git"}  # <-
pools:
  p:
    nodes: n1
    gpu: t4
    gpusPerNode: 1
    cpus: 8
    memory: 62Gi
