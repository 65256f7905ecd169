"""Builds a folder with the real kustomize."""

import shutil
from pathlib import Path

from gpufleet.findings import GpufleetError
from gpufleet.tools import process


class BuildError(GpufleetError):
    """kustomize refused a folder."""


def command() -> list[str]:
    """kustomize itself, or else the one inside kubectl."""
    if not shutil.which("kustomize") and shutil.which("kubectl"):
        return ["kubectl", "kustomize"]
    process.require("kustomize")
    return ["kustomize", "build"]


def build(folder: Path) -> str:
    """The folder's objects, as one YAML stream."""
    done = process.run([*command(), folder.absolute()], env=process.SHORT_GO_RUN)
    if done.returncode != 0:
        reason = " ".join(done.stderr.split()).removeprefix("Error: ").removeprefix("error: ")
        message = f"kustomize cannot build it: {reason or f'exit status {done.returncode}'}"
        raise BuildError(message, "Run `gpufleet render` to write the tree again.")
    return done.stdout
