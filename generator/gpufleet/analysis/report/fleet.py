"""Reads the fleet once, for both its views and the findings that `check` gives."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from gpufleet.analysis.report.clusters import ClusterView, cluster_view
from gpufleet.output import hub
from gpufleet.parallel import Progress
from gpufleet.pipeline import Compiled, Fleet, compile_fleet, in_order
from gpufleet.spec.repository import Repository


def read_fleet(root: Path, names: Sequence[str], progress: Progress | None) -> Fleet[ClusterView]:
    fleet = compile_fleet(Repository(root), names, _keep, progress)
    together = hub.conflicts([member for _, member in fleet.results.values() if member])
    views = {name: view for name, (view, _) in fleet.results.items()}
    return Fleet(in_order([*fleet.findings, *together]), views, fleet.names)


def _keep(compiled: Compiled) -> tuple[ClusterView, hub.Member | None]:
    outcome = compiled.outcome
    return cluster_view(compiled), hub.member(outcome.cluster, outcome.built) if outcome else None
