"""Upstream's files that gpufleet relies on, each pinned by checksum."""

from __future__ import annotations

from functools import cache
from importlib import resources

import msgspec

from gpufleet.findings import GpufleetError, suggest
from gpufleet.tools.downloads import UpstreamFile


@cache
def upstream_files() -> tuple[UpstreamFile, ...]:
    text = resources.files(__package__).joinpath("data/upstream.yaml").read_bytes()
    return msgspec.yaml.decode(text, type=tuple[UpstreamFile, ...])


def crd_files(stack: str | None = None) -> tuple[UpstreamFile, ...]:
    """The files that hold the CRDs of one stack, by default the newest."""
    stacks = {file.stack for file in upstream_files() if file.stack}
    stack = stack or max(stacks, key=lambda name: [int(part) for part in name.split(".")])
    if stack not in stacks:
        raise GpufleetError(
            f'this gpufleet has no schemas for stack "{stack}"', suggest(stack, sorted(stacks))
        )
    return tuple(file for file in upstream_files() if file.kinds and file.stack in (None, stack))
