"""This repository's own pipeline and attributes: those that `gpufleet init` writes."""

from __future__ import annotations

from gpufleet.output.starter import PIPELINES, Starter


def files() -> dict[str, str]:
    starter = Starter(requirements=".github/requirements.txt").files()
    return {path: starter[path].decode() for path in (PIPELINES["github"], ".gitattributes")}
