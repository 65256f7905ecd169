"""Upstream's files that gpufleet relies on, each pinned by checksum."""

from functools import cache
from importlib import resources

import msgspec

from gpufleet.catalog.stacks import stacks
from gpufleet.findings import GpufleetError, suggest
from gpufleet.tools.downloads import UpstreamFile


@cache
def _shared_files() -> tuple[UpstreamFile, ...]:
    text = resources.files(__package__).joinpath("data/upstream.yaml").read_bytes()
    return msgspec.yaml.decode(text, type=tuple[UpstreamFile, ...])


def _own_files(stack: str) -> tuple[UpstreamFile, ...]:
    return msgspec.convert(stacks()[stack].files, tuple[UpstreamFile, ...])


def upstream_files() -> tuple[UpstreamFile, ...]:
    own = (file for stack in stacks() for file in _own_files(stack))
    return tuple(dict.fromkeys([*_shared_files(), *own]))


def crd_files(stack: str | None = None) -> tuple[UpstreamFile, ...]:
    """The files that hold the CRDs of one stack, by default the newest."""
    stack = stack or next(iter(stacks()))
    if stack not in stacks():
        message = f'this gpufleet has no schemas for stack "{stack}"'
        raise GpufleetError(message, suggest(stack, sorted(stacks())))
    own = _own_files(stack)
    replaced = {kind for file in own for kind in file.kinds}
    shared = (file for file in _shared_files() if replaced.isdisjoint(file.kinds))
    return tuple(file for file in (*shared, *own) if file.kinds)
