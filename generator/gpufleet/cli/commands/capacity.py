import json
from pathlib import Path

import click

from gpufleet.analysis.capacity import ClusterCapacity, as_json, summarize
from gpufleet.cli import options
from gpufleet.cli.capacity_table import capacity_table
from gpufleet.cli.findings import stop_on_errors
from gpufleet.cli.progress import progress_bar
from gpufleet.pipeline import Compiled, compile_fleet
from gpufleet.spec.repository import Repository


@click.command("capacity")
@options.clusters
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
@click.pass_obj
def command(root: Path, names: tuple[str, ...], form: str) -> None:
    """Show what each pool will advertise, which pods will run, and why the rest will wait.

    Workloads are placed in the order declared. Nothing finishes, an MPI job runs whole or not at
    all, and only GPU pods count.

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
        document = {"clusters": {name: as_json(capacity) for name, capacity in clusters.items()}}
        click.echo(json.dumps(document, indent=2))
    else:
        click.echo("\n\n".join(capacity_table(*cluster) for cluster in clusters.items()))


def _capacity(compiled: Compiled) -> ClusterCapacity | None:
    return summarize(compiled.outcome) if compiled.outcome else None
