"""GitOps manifests for NVIDIA GPU clusters, from a short spec.

The Python API is what this module exports. All else is private, and may change in any release.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from gpufleet.findings import Finding, GpufleetError

__version__ = "0.1.0"
__all__ = ["Finding", "GpufleetError", "check", "render"]


def check(root: str | os.PathLike[str] = ".", clusters: Sequence[str] = ()) -> list[Finding]:
    """The findings of the named clusters of a config repository, or of all."""
    from gpufleet import rendering

    return rendering.check(Path(root), clusters).findings


def render(root: str | os.PathLike[str] = ".", clusters: Sequence[str] = ()) -> list[Finding]:
    """Checks, and then writes overlays/ unless one of the returned findings is an error."""
    from gpufleet import rendering

    return rendering.render(Path(root), clusters).findings
