from dataclasses import asdict
from pathlib import Path

import click

from gpufleet.cli import options, scoping
from gpufleet.cli.console import as_json, say
from gpufleet.cli.findings import fails, print_findings, summary
from gpufleet.cli.progress import progress_bar


@click.command("check")
@options.clusters
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "github", "sarif"]),
    default="text",
    help="github annotates a pull request from GitHub Actions; sarif is for code scanning.",
)
@options.strict
@scoping.base
@scoping.shard
@click.pass_obj
def command(
    root: Path,
    names: tuple[str, ...],
    form: str,
    strict: bool,
    base: str | None,
    shard: scoping.Shard,
) -> None:
    """Check specs against the schema and the rules. Writes nothing.

    \b
    Example:
      gpufleet check t4-lab --format json
      gpufleet check --base origin/main
    """
    scope = scoping.scope_of(root, names, base, shard)
    from gpufleet.rendering import check

    with progress_bar("Checking") as progress:
        checked = check(root, names, progress, scope=scope)
    scoping.say_skipped(scope, len(scope.skipped - checked.results.keys()), base)
    findings = checked.findings
    if form == "json":
        click.echo(as_json({"findings": [asdict(f) for f in findings]}))
    elif form == "text":
        print_findings(findings)
    else:
        from gpufleet.cli.annotations import sarif, workflow_commands
        from gpufleet.tools.checkout import checkout_prefix

        prefix = checkout_prefix(root)
        if form == "sarif":
            click.echo(as_json(sarif(findings, prefix)))
        else:
            for line in workflow_commands(findings, prefix):
                click.echo(line)
    if form in ("text", "github"):
        say(f"Checked {summary(findings, len(checked.results))}.")
    if fails(findings, strict=strict):
        raise click.exceptions.Exit(1)
