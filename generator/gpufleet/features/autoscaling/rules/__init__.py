"""Autoscaled pools, and the objects that Karpenter reads."""
