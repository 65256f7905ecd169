# warning: 1Ti is the size of the modules; the OS reports less, and Slurm drains the node
# rule: slurm-memory-nominal
# message: 1Ti looks like the size of the modules
# fix: slurmd -C
apiVersion: gpufleet/v1
platform: slurm
version: "24.05"
pools:
  p:
    nodes: n[1-2]
    gpu: a100-sxm4-80gb
    gpusPerNode: 8
    cpus: 96
    memory: 1Ti  # <-
