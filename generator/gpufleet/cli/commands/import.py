import os
import sys
from dataclasses import replace
from pathlib import Path

import click

from gpufleet.catalog.gpus import find_gpu
from gpufleet.cli.console import say
from gpufleet.cli.findings import print_findings
from gpufleet.dumps.reading import read_dump
from gpufleet.findings import GpufleetError, UsageError, count, has_errors
from gpufleet.importer.adoption import import_cluster
from gpufleet.output.writer import write_new
from gpufleet.spec.formats import unknown_gpu


@click.command("import")
@click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(allow_dash=True)
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the spec to this new file, instead of printing it.",
)
@click.option("--gpu", metavar="CARD", help="The card, where the input does not tell enough of it.")
def command(files: tuple[str, ...], output: Path | None, gpu: str | None) -> None:
    """Write a spec for a cluster that is already running.

    Each FILE is a node dump, manifests, GPU Operator Helm values, a folder of those, or - for
    standard input. The spec starts with a list of what was guessed or left out.

    \b
    Example:
      kubectl get nodes -o json > nodes.json
      gpufleet import nodes.json gpu-manifests/ -o clusters/prod.yaml
    """
    if output and os.path.lexists(output):
        raise GpufleetError(f"{output} exists, and import overwrites nothing", "Name a new file.")
    card = find_gpu(gpu) if gpu else None
    if gpu and not card:
        mistake = unknown_gpu("", gpu, [])
        raise UsageError(mistake.message, mistake.fix or mistake.rule.fix)
    imported = import_cluster(read_dump(files), card)
    if output:
        write_new(output, imported.text.encode())
    else:
        click.echo(imported.text, nl=False)
    if output or not sys.stdout.isatty():
        for title, notes in imported.notes.sections().items():
            say("\n  - ".join([f"{title}:", *(note.replace("\n", " ") for note in notes)]))
    file = str(output or "<spec>")
    print_findings([replace(f, file=file, cluster=None) for f in imported.findings], err=True)
    written = f" into {output}" if output else ""
    say(f"Imported {count(imported.nodes, 'node')} as {count(imported.pools, 'pool')}{written}.")
    if has_errors(imported.findings):
        say("The spec says what the site has, and `check` refuses that. Mend the errors above.")
        raise click.exceptions.Exit(1)
