"""GitOps manifests for NVIDIA GPU clusters, from a short spec."""
