"""Compares a cluster's spec with its live nodes."""
