from pathlib import Path

import click

from gpufleet.analysis.report.clusters import cluster_view
from gpufleet.analysis.report.page import check_destination, render_page, write_page
from gpufleet.cli import options
from gpufleet.cli.console import say
from gpufleet.cli.findings import summary
from gpufleet.cli.progress import progress_bar
from gpufleet.findings import has_errors
from gpufleet.rendering import check


@click.command("report")
@options.clusters
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    required=True,
    type=click.Path(path_type=Path, allow_dash=True, readable=False),
    help="Where to write the page; - is standard output. Only an earlier report is replaced.",
)
@click.pass_obj
def command(root: Path, names: tuple[str, ...], output: Path) -> None:
    """Draw the fleet as one HTML page that works offline.

    Clusters with errors are on the page too; the exit status is then 1.

    \b
    Example:
      gpufleet report -o fleet.html
      gpufleet report mixed-prod -o mixed-prod.html
    """
    to_stdout = str(output) == "-"
    if not to_stdout:
        check_destination(output, root)
    with progress_bar("Reading") as progress:
        fleet = check(root, names, progress, cluster_view)
    if to_stdout:
        click.echo(render_page(fleet), nl=False)
    else:
        write_page(output, render_page(fleet))
    where = "the page" if to_stdout else output
    say(f"Wrote {where} for {summary(fleet.findings, len(fleet.results))}.")
    if has_errors(fleet.findings):
        say("The page shows the errors, and so does `gpufleet check`.")
        raise click.exceptions.Exit(1)
