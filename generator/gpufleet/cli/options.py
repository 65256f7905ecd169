"""Arguments and options that several commands take."""

from pathlib import Path

import click

from gpufleet.findings import GpufleetError, UsageError


def _complete(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    from gpufleet.spec.loading import cluster_name
    from gpufleet.spec.repository import Repository

    repository = Repository(Path(ctx.find_root().params.get("root") or "."))
    try:
        files, _ = repository.spec_files()
    except (GpufleetError, OSError):
        return []
    names = (cluster_name(repository, file) for file in files)
    return [name for name in names if name.startswith(start)]


def _not_empty(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    """As from a variable that is not set, which must not stand for the default."""
    if value == "":
        raise UsageError(f"{param.opts[0]} is empty", "Give it a value, or leave the option out.")
    return value


clusters = click.argument("names", metavar="[CLUSTER]...", nargs=-1, shell_complete=_complete)
cluster = click.argument("name", metavar="CLUSTER", shell_complete=_complete)
strict = click.option("--strict", is_flag=True, help="Fail on warnings too.")
context = click.option(
    "--context",
    metavar="NAME",
    callback=_not_empty,
    help="The kubectl context. Default: the current one.",
)
kubeconfig = click.option(
    "--kubeconfig",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Default: kubectl's own.",
)
