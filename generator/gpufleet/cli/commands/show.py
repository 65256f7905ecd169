from pathlib import Path

import click

from gpufleet.cli import options
from gpufleet.cli.findings import stop_on_errors
from gpufleet.pipeline import compile_one
from gpufleet.spec.origins import with_origins
from gpufleet.spec.repository import Repository
from gpufleet.yamltext import dump, dump_all


@click.command("show")
@options.cluster
@click.option("--spec", is_flag=True, help="Print the merged spec, with each value's origin.")
@click.pass_obj
def command(root: Path, name: str, spec: bool) -> None:
    """Print a cluster's final objects as one YAML stream.

    For Slurm and workstations it prints each file's text, by path.

    \b
    Example:
      gpufleet show t4-lab
      gpufleet show t4-lab --spec
    """
    compiled = compile_one(Repository(root), name)
    if spec and compiled.source:
        # Also for an invalid spec, since this is how one finds where a value came from.
        click.echo(with_origins(compiled.source), nl=False)
    stop_on_errors(compiled.findings)
    if not spec and compiled.outcome:
        built = compiled.outcome.built
        is_kube = compiled.outcome.cluster.is_kube
        click.echo(dump_all(built.objects()) if is_kube else dump(built.files), nl=False)
