"""For rules about an operator's version."""

import re
from collections.abc import Iterator

from gpufleet.catalog.stacks import VersionSpan
from gpufleet.extension.rules import Problem
from gpufleet.model.cluster import Cluster, version_tuple
from gpufleet.spec import types


def release_line(version: str | None) -> tuple[int, ...] | None:
    """The release line of a version or a channel such as v26.7; None for `stable`."""
    match = re.match(r"v?([0-9]{1,9})\.([0-9]{1,9})", version or "")
    return (int(match[1]), int(match[2])) if match else None


def has_stacks_version(cluster: Cluster, key: str) -> bool:
    pins = ("version", "channel", "repo")
    return cluster.installs(key) and not any(cluster.source.has("operators", key, p) for p in pins)


def is_older(version: str | None, span: VersionSpan) -> bool:
    """False for another major version, which is not this platform's and has its own finding."""
    first, given = version_tuple(span[0]), version_tuple(version)
    return given[0] == first[0] and given < first


def is_newer(version: str | None, span: VersionSpan) -> bool:
    """Also for the next major version. Any later one is taken for another platform's."""
    last, given = version_tuple(span[1]), version_tuple(version)
    return last < given and given[0] <= last[0] + 1


def missing_from_channel(cluster: Cluster, key: str) -> Iterator[Problem]:
    settings: types.PackagedOperator = getattr(cluster.spec.operators, key)
    line = release_line(settings.version)
    channel = settings.channel or cluster.stack.packages[key].channel
    if cluster.installs(key) and line and line > (release_line(channel) or line):
        message = f"channel {channel} has no version {settings.version}"
        fix = "Set `channel` to the version's own line."
        yield Problem(("operators", key, "version"), message, fix)
