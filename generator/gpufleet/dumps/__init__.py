"""Reads what a cluster already has: kubectl's output, and manifests written by others."""
