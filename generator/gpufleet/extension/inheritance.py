"""Finds keys that do nothing, and spares those that a shared parent sets for its other children."""

from collections.abc import Callable, Iterator

from gpufleet.extension.rules import Problem
from gpufleet.findings import KeyPath
from gpufleet.model.cluster import Cluster, Fabric
from gpufleet.spec.nodes import Mapping, Node, trail
from gpufleet.spec.validation import dotted

# Features add to this: whether something of theirs downloads through `proxy`.
PROXY_USERS: list[Callable[[Cluster], bool]] = []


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


def no_effect(cluster: Cluster, path: KeyPath, why: str, switch: KeyPath = ()) -> Iterator[Problem]:
    if is_written_here(cluster, path, beside=switch):
        yield Problem(path, f"{dotted(path)} does nothing {why}")


def written_keys(cluster: Cluster, section: str) -> list[str]:
    return list(cluster.source.data.get(section, ()))


def unused_section_keys(
    cluster: Cluster,
    section: str,
    operator: str,
    kept_if_preinstalled: tuple[str, ...] | None,
    implied_by: str | None = None,
) -> Iterator[Problem]:
    """For a section such as `driver`. The keys to keep are None unless it is preinstalled."""
    kept: tuple[str, ...] = ()
    if getattr(cluster.spec.operators, operator).manage == "none":
        switch: KeyPath = ("operators", operator, "manage")
        why = f"with `{dotted(switch)}: none`"
    elif kept_if_preinstalled is not None:
        switch, why, kept = (section, "preinstalled"), "beside `preinstalled`", kept_if_preinstalled
        why = why if cluster.source.has(*switch) else implied_by or why
    else:
        return
    for key in written_keys(cluster, section):
        if key not in ("preinstalled", *kept) and cluster.source.data[section][key] is not False:
            yield from no_effect(cluster, (section, key), why, switch)


def idle_fabrics(cluster: Cluster) -> list[Fabric]:
    """Those that nothing uses. Other parts then seem unused too, so their checks stay quiet."""
    used = {name for pool in cluster.spec.pools.values() for name in pool.fabrics}
    used |= {workload.fabric for workload in cluster.spec.workloads.values() if workload.fabric}
    idle = [f for f in cluster.fabrics.values() if f.name not in used]
    return [f for f in idle if f.spec.mode != "existing" and is_written_here(cluster, f.path)]
