"""Prints a cluster's objects, or its merged spec with the file and line of each value."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from gpufleet.cli import options
from gpufleet.cli.findings import stop_on_errors
from gpufleet.findings import KeyPath
from gpufleet.pipeline import compile_one
from gpufleet.spec.loading import Source
from gpufleet.spec.repository import Repository
from gpufleet.yamltext import dump, dump_all, quote

_COMMENT_COLUMN = 48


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


def with_origins(source: Source) -> str:
    return "\n".join(_lines(source, source.data, (), "", "")) + "\n"


def _lines(source: Source, value: Any, path: KeyPath, lead: str, indent: str) -> Iterator[str]:
    """The lines of a map or list. Each that holds a value ends in its origin."""
    for step in value if isinstance(value, dict) else range(len(value)):
        item, here = value[step], (*path, step)
        head = f"{lead}{quote(step)}:" if isinstance(step, str) else f"{lead}-"
        if not (item and isinstance(item, dict | list)):
            text = f"{head} {quote(item) if isinstance(item, str) else dump([item])[2:-1]}"
            place = source.place(here)
            yield f"{text:<{_COMMENT_COLUMN}}  # {quote(place.file)}:{place.line}"
        elif isinstance(step, str):
            yield head
            yield from _lines(source, item, here, indent + "  ", indent + "  ")
        else:
            yield from _lines(source, item, here, f"{head} ", indent + "  ")
        lead = indent
