"""What Kubernetes' objects mean, whatever a spec says."""
