from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path

import click

from gpufleet.cli import options
from gpufleet.cli.console import say
from gpufleet.cli.findings import fails, print_findings, summary
from gpufleet.cli.progress import progress_bar
from gpufleet.pipeline import compile_fleet
from gpufleet.spec.repository import Repository


@click.command("check")
@options.clusters
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
@options.strict
@click.pass_obj
def command(root: Path, names: tuple[str, ...], form: str, strict: bool) -> None:
    """Check specs against the schema and the rules. Writes nothing.

    \b
    Example:
      gpufleet check t4-lab --format json
    """
    with progress_bar("Checking") as progress:
        fleet = compile_fleet(Repository(root), names, lambda compiled: None, progress)
    if form == "json":
        click.echo(json.dumps({"findings": [asdict(f) for f in fleet.findings]}, indent=2))
    else:
        print_findings(fleet.findings)
        say(f"Checked {summary(fleet.findings, len(fleet.results))}.")
    if fails(fleet.findings, strict=strict):
        raise click.exceptions.Exit(1)
