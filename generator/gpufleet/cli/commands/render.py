from collections import Counter
from pathlib import Path

import click

from gpufleet.cli import options, scoping
from gpufleet.cli.console import printable, say
from gpufleet.cli.findings import fails, print_findings, summary
from gpufleet.cli.progress import progress_bar
from gpufleet.findings import UsageError, count

_MOST_LISTED = 50


@click.command("render")
@options.clusters
@click.option("--check", is_flag=True, help="Write nothing, and fail if overlays/ is stale.")
@click.option(
    "--prune",
    is_flag=True,
    help="Remove the folders of clusters whose spec is gone. With names, only theirs.",
)
@options.strict
@scoping.base
@scoping.shard
@click.pass_obj
def command(
    root: Path,
    names: tuple[str, ...],
    check: bool,
    prune: bool,
    strict: bool,
    base: str | None,
    shard: scoping.Shard,
) -> None:
    """Check the specs in clusters/, then write overlays/.

    \b
    Example:
      gpufleet render
      gpufleet render --check
    """
    if not check and (base is not None or shard != scoping.WHOLE):
        raise UsageError(
            "--base and --shard are for --check", "To write only some clusters, name them."
        )
    scope = scoping.scope_of(root, names, base, shard)
    from gpufleet.rendering import render

    with progress_bar("Rendering") as progress:
        result = render(
            root, names, dry_run=check, prune=prune, strict=strict, progress=progress, scope=scope
        )
    scoping.say_skipped(scope, len(scope.skipped.difference(result.clusters)), base)
    print_findings(result.findings)
    checked = summary(result.findings, len(result.clusters))
    if fails(result.findings, strict=strict):
        say(f"Checked {checked}. Nothing was written.")
        raise click.exceptions.Exit(1)
    for name in result.pruned:
        say(f"{'Would remove' if check else 'Removed'} overlays/{name}/, whose spec is gone.")
    if not result.changes:
        say(f"Checked {checked}. overlays/ is up to date.")
    elif check:
        for path, verb in list(result.changes.items())[:_MOST_LISTED]:
            click.echo(printable(f"would {verb} {path}"))
        say(f"overlays/ is stale in {count(len(result.changes), 'file')}. Run: gpufleet render")
        raise click.exceptions.Exit(1)
    else:
        verbs = Counter(result.changes.values())
        done = ", ".join(f"{count(n, 'file')} {verb}d" for verb, n in sorted(verbs.items()))
        say(f"Checked {checked}. In overlays/, {done}.")
