"""A cluster's capacity as JSON, or as two tables with usage bars."""

from pathlib import Path

import click

from gpufleet.analysis import capacity as analysis
from gpufleet.analysis.capacity import ClusterCapacity, PoolCapacity, WorkloadCapacity
from gpufleet.cli import options
from gpufleet.cli.console import as_json, columns, paint, printable
from gpufleet.cli.findings import stop_on_errors
from gpufleet.cli.progress import progress_bar
from gpufleet.model.capacity import format_amount
from gpufleet.pipeline import Compiled, compile_fleet
from gpufleet.spec.repository import Repository

_BAR = 16


@click.command("capacity")
@options.clusters
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
@click.pass_obj
def command(root: Path, names: tuple[str, ...], form: str) -> None:
    """Show what each pool will advertise, which pods will run, and why the rest will wait.

    Workloads are placed by priority, and then in the order declared. Nothing finishes, a job
    across nodes or in a queue runs whole or not at all, and only GPU pods count.

    \b
    Example:
      gpufleet capacity t4-lab
      gpufleet capacity --format json
    """
    with progress_bar("Placing") as progress:
        fleet = compile_fleet(Repository(root), names, _capacity, progress)
    stop_on_errors(fleet.findings)
    clusters = {name: capacity for name, capacity in fleet.results.items() if capacity}
    if form == "json":
        by_name = {name: analysis.as_json(capacity) for name, capacity in clusters.items()}
        click.echo(as_json({"clusters": by_name}))
    else:
        click.echo("\n\n".join(capacity_table(*cluster) for cluster in clusters.items()))


def _capacity(compiled: Compiled) -> ClusterCapacity | None:
    return analysis.summarize(compiled.outcome) if compiled.outcome else None


def capacity_table(name: str, capacity: ClusterCapacity) -> str:
    pools = [row for pool in capacity.pools for row in _pool_rows(pool)]
    headings = ["Pool", "GPU", "Nodes", "Resource", "Per node", "Used", ""]
    lines = [paint(name, "cyan"), *columns([headings, *pools], right=(2, 4, 5))]
    lines += [f"  Pool {pool.name} {pool.note}." for pool in capacity.pools if pool.note]
    if capacity.shares:
        headings = ["Tenant", "Pool", "Resource", "Guaranteed", "At most", "Used", "Borrowed"]
        rows = [
            [
                *map(printable, (s.tenant, s.pool, s.resource)),
                *map(str, (s.guaranteed, s.most, s.used, s.borrowed)),
            ]
            for s in capacity.shares
        ]
        lines += ["", *columns([headings, *rows], right=(3, 4, 5, 6))]
    if capacity.workloads:
        rows = [_workload_row(workload) for workload in capacity.workloads]
        lines += ["", *columns([["Workload", "Running", "", ""], *rows], right=(1,))]
    return "\n".join(lines)


def _bar(part: int, whole: int, colour: str) -> str:
    """Empty only for none, and full only for all."""
    filled = _BAR if part >= whole else min(max(part * _BAR // whole, bool(part)), _BAR - 1)
    filled = filled if whole else 0
    return paint("█" * filled, colour) + "░" * (_BAR - filled)


def _pool_rows(pool: PoolCapacity) -> list[list[str]]:
    rows = []
    for index, usage in enumerate(pool.advertised + pool.stated):
        each, used, total = (
            format_amount(usage.resource, n) for n in (usage.per_node, usage.used, usage.total)
        )
        lead = ["", "", ""] if index else [pool.name, pool.gpu, str(pool.nodes)]
        bar = _bar(usage.used, usage.total, "blue")
        rows.append([*lead, usage.resource, each, f"{used}/{total}", bar])
    return rows


def _workload_row(workload: WorkloadCapacity) -> list[str]:
    waiting = workload.requested - workload.running
    verb = "waits" if waiting == 1 else "wait"
    notes = [
        f"{waiting} {verb}: {workload.reason}" if waiting else None,
        workload.loan,
        workload.caveat,
    ]
    return [
        printable(workload.name),
        f"{workload.running}/{workload.requested}",
        _bar(workload.running, workload.requested, "yellow" if any(notes) else "green"),
        printable("; ".join(filter(None, [*notes, workload.remark]))),
    ]
