from importlib import import_module
from pathlib import Path

import click
from msgspec.structs import replace

from gpufleet.cli import scoping
from gpufleet.cli.console import paint, printable, say
from gpufleet.cli.progress import progress_bar
from gpufleet.findings import count


@click.command("validate")
@click.argument("clusters", metavar="[CLUSTER]...", nargs=-1)
@click.option(
    "--crd",
    "crds",
    metavar="FILE_OR_DIR",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="CRDs for kinds that gpufleet has no schema for. May be repeated.",
)
@scoping.base
@scoping.shard
@click.pass_obj
def command(
    root: Path,
    clusters: tuple[str, ...],
    crds: tuple[Path, ...],
    base: str | None,
    shard: scoping.Shard,
) -> None:
    """Build overlays/ with kustomize and check every object with kubeconform.

    An unknown field fails, and so does a kind that has no schema. Schemas that are not in
    the cache yet are downloaded. Exits with 1 if anything is invalid, and with 2 if a
    program or a download is missing.

    Slurm and workstation trees go through shellcheck, systemd-analyze and the like, as far as
    these are installed. What was not checked is listed.

    \b
    Example:
      gpufleet validate
      gpufleet validate t4-lab --crd crds/
    """
    scope = scoping.scope_of(
        root, clusters, base, shard, meanwhile=lambda: import_module("gpufleet.analysis.validate")
    )
    from gpufleet.analysis.validate import validate
    from gpufleet.tools.crd_schemas import read_crds

    own = read_crds(crds)
    inside = [path.resolve().relative_to(root) for path in crds if root in path.resolve().parents]
    if len(inside) < len(crds) or any(scope.may_differ(path.as_posix()) for path in inside):
        # Another schema can refuse any cluster's objects.
        scope = replace(scope, unchanged={})
    with progress_bar("Building") as progress:
        report = validate(root, clusters, own, progress, scope)
    scoping.say_skipped(scope, len(scope.skipped), base)
    for problem in report.problems:
        what = ": ".join(filter(None, (problem.object, problem.field, problem.message)))
        click.echo(f"{printable(problem.folder)}: {paint('error', 'red')}: {printable(what)}")
        click.echo(f"  fix: {printable(problem.fix)}")
    for name in report.foreign:
        say(f"overlays/{name} was not validated: it has no .gpufleet.json")
    for what in report.unchecked:
        say(f"Not checked: {what}")
    extent = f"{count(report.objects, 'object')} in {count(report.folders, 'folder')}"
    if report.host_files or report.unchecked:
        files = count(report.host_files, "host file")
        extent = f"{extent} and {files}" if report.folders else files
    extent += f" of {count(report.clusters, 'cluster')}"
    if not report.problems:
        say(f"Valid: {extent}.")
        return
    say(f"Invalid: {count(len(report.problems), 'error')} among {extent}.")
    if any(problem.object for problem in report.problems):
        say("Mend objects in the spec (see its `patches` and `manifests`), then render again.")
    raise click.exceptions.Exit(1)
