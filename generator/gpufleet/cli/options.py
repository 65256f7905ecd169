"""Arguments and options that several commands take."""

from pathlib import Path

import click

from gpufleet.findings import GpufleetError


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


clusters = click.argument("names", metavar="[CLUSTER]...", nargs=-1, shell_complete=_complete)
cluster = click.argument("name", metavar="CLUSTER", shell_complete=_complete)
strict = click.option("--strict", is_flag=True, help="Fail on warnings too.")
