# yaml-language-server: $schema=../<%= schema %>
# One file is one cluster, and gives it its name. `gpufleet explain KEY` describes any key.
extends: _site.yaml

# A pool is a set of nodes that are alike.
pools:
  gpu:
    nodes: gpu-[01-02]  # as `kubectl get nodes` names them
    gpu: a100-pcie-80gb  # a catalogue id, or the name that nvidia-smi prints
    gpusPerNode: 2
    # To cut the first GPU of each node into seven isolated instances:
    # mig:
    #   - {devices: 0, profiles: {1g.10gb: 7}}
    # To let four pods take turns on each GPU:
    # sharing: {mode: time-slicing, replicas: 4}

# To run a job once, and see that pods get a GPU:
# workloads:
#   smoke-test:
#     type: job
#     profile: gpu  # a whole GPU, or a MIG profile
#     image: nvcr.io/nvidia/cuda:12.9.1-base-ubuntu24.04
#     command: [nvidia-smi, -L]
