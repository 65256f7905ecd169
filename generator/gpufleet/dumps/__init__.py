"""Reads what a cluster already has: kubectl's output, and manifests written by others."""

from gpufleet.dumps.gpus import NodeGpus, cloud_card, node_gpus, node_probe, node_resources
from gpufleet.dumps.reading import Dump, Dumped, parse_objects, read_dump, read_objects

__all__ = [
    "Dump",
    "Dumped",
    "NodeGpus",
    "cloud_card",
    "node_gpus",
    "node_probe",
    "node_resources",
    "parse_objects",
    "read_dump",
    "read_objects",
]
