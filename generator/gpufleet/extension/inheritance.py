"""Tells a needless key from one that a shared parent sets for its other children."""

from __future__ import annotations

from gpufleet.findings import KeyPath
from gpufleet.model.cluster import Cluster
from gpufleet.spec.nodes import Mapping, Node, trail


def is_written_here(cluster: Cluster, path: KeyPath, beside: KeyPath = ()) -> bool:
    """Whether the cluster's own file sets the key, or the file that sets `beside` does."""
    source = cluster.source
    entries = list(trail(source.tree, path))
    if len(entries) < len(path):
        return False
    files = {source.file}
    if beside and source.has(*beside):
        files.add(source.place(beside).file)
    return _comes_from(entries[-1].value, files)


def _comes_from(node: Node, files: set[str]) -> bool:
    if isinstance(node, Mapping):
        return any(_comes_from(entry.value, files) for entry in node.entries.values())
    return node.place.file in files
