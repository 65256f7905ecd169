"""OpenShift and Kubernetes: one module for each component."""
