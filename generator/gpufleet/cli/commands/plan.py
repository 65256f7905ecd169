from pathlib import Path
from typing import Literal

import click

from gpufleet.cli import options, scoping
from gpufleet.cli.console import say
from gpufleet.cli.findings import stop_on_errors
from gpufleet.cli.plan_formats.as_json import as_json
from gpufleet.cli.plan_formats.as_markdown import as_markdown
from gpufleet.cli.plan_formats.as_text import as_text
from gpufleet.cli.progress import progress_bar
from gpufleet.extension.planning.changes import IMPACTS, Change, Impact, reaches
from gpufleet.findings import UsageError, count

_FORMATS = {"text": as_text, "markdown": as_markdown, "json": as_json}
_Gate = Impact | Literal["at-once"]


@click.command("plan")
@options.clusters
@click.option("--base", metavar="REF", help="Compare with the overlays committed at this Git ref.")
@click.option(
    "--live",
    "dumps",
    metavar="FILE...",
    multiple=True,
    help="Compare one cluster with dumps of its objects: files, folders, or - for standard input.",
)
@click.option("--format", "form", type=click.Choice(list(_FORMATS)), default="text")
@click.option(
    "--fail-on",
    "gates",
    multiple=True,
    type=click.Choice((*IMPACTS, "at-once"), case_sensitive=False),
    help="Exit with 1 if a change has this impact or a worse one or, with at-once, if it stops "
    "its pods together. May be repeated.",
)
@click.option("--strict", is_flag=True, help="With --live, exit with 1 on a warning of two owners.")
@scoping.shard
@click.pass_obj
def command(
    root: Path,
    names: tuple[str, ...],
    base: str | None,
    dumps: tuple[str, ...],
    form: str,
    gates: tuple[_Gate, ...],
    strict: bool,
    shard: scoping.Shard,
) -> None:
    """Say what the specs, as they are now, will do to each cluster. Writes nothing.

    \b
    Example:
      gpufleet plan --base origin/main --fail-on reboot --fail-on at-once
      gpufleet plan t4-lab --live nodes.yaml objects.yaml
    """
    if (base is None) == (not dumps):
        fix = "Run `gpufleet plan --base origin/main`, or `gpufleet plan CLUSTER --live FILE`."
        raise UsageError("plan needs one of --base and --live", fix)
    if strict and not dumps:
        raise UsageError("--strict is for --live", "With --base, use --fail-on IMPACT.")
    if dumps and not names:
        raise UsageError("--live needs a cluster", "Run `gpufleet plan CLUSTER --live FILE...`.")
    scope = scoping.scope_of(root, names, base, shard)
    if base is None:
        from gpufleet.analysis.plan.live import plan_live

        # An option takes one value, so the files after the first arrive among the arguments.
        plan, findings = plan_live(root, names[0], [*dumps, *names[1:]])
    else:
        from gpufleet.analysis.plan.base import plan_against

        with progress_bar("Planning") as progress:
            plan, findings = plan_against(root, base, names, progress, scope)
        if scope.skipped:
            scoping.say_skipped(scope, len(scope.skipped), base)
    stop_on_errors(findings)
    click.echo(_FORMATS[form](plan))
    clusters = plan.clusters.values()
    changes = [change for cluster in clusters for change in cluster.changes]
    stopped = {gate: n for gate in gates if (n := sum(_stops(gate, each) for each in changes))}
    for gate, number in stopped.items():
        say(f"--fail-on {gate} stops {count(number, 'change')}.")
    if stopped or (strict and any(cluster.warnings for cluster in clusters)):
        raise click.exceptions.Exit(1)


def _stops(gate: _Gate, change: Change) -> bool:
    return change.pace == gate if gate == "at-once" else reaches(change.impact, gate)
