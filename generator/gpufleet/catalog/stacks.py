"""Stacks: sets of operator and image versions, named after their GPU Operator line.

A released stack never changes its versions, so upgrading gpufleet moves no cluster.
"""

from __future__ import annotations

from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

# The oldest and the newest version, both included.
VersionSpan = tuple[str, str]


class Package(Struct, frozen=True):
    """An operator in an OLM catalog."""

    name: str
    catalog: str
    channel: str
    namespace: str
    openshift: VersionSpan | None = None


class Chart(Struct, frozen=True):
    name: str
    repo: str
    version: str
    namespace: str


class GitPath(Struct, frozen=True):
    repo: str
    version: str
    path: str
    namespace: str


class Stack(Struct, frozen=True):
    platforms: dict[str, VersionSpan]
    per_pool_drivers: bool
    # The tag suffixes that NVIDIA builds the GPU driver's image for.
    driver_os: list[str]
    packages: dict[str, Package]
    charts: dict[str, Chart]
    mpi: GitPath
    images: dict[str, str]

    def image_parts(self, key: str) -> dict[str, str]:
        """An image as the three fields that NVIDIA's policies take."""
        name, _, version = self.images[key].rpartition(":")
        return image_fields(name, version)


def image_fields(name: str, version: str) -> dict[str, str]:
    repository, _, image = name.rpartition("/")
    return {"repository": repository, "image": image, "version": version}


@cache
def stacks() -> dict[str, Stack]:
    data = (Path(__file__).parent / "data" / "stacks.json").read_bytes()
    return msgspec.json.decode(data, type=dict[str, Stack])
