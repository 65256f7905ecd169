"""Prints findings as text, and turns them into an exit status."""

from dataclasses import replace

import click

from gpufleet.cli.console import paint, printable, printable_line, say
from gpufleet.findings import Finding, count, has_errors, listing


def grouped(findings: list[Finding]) -> dict[Finding, list[str]]:
    """Each finding once, with its clusters: a parent's mistake shows in every child."""
    groups: dict[Finding, list[str]] = {}
    for finding in findings:
        clusters = groups.setdefault(replace(finding, cluster=None), [])
        clusters += [finding.cluster] if finding.cluster else []
    return groups


def print_findings(findings: list[Finding], *, err: bool = False) -> None:
    """With `err`, to stderr: for commands whose result is something else."""
    for finding, clusters in grouped(findings).items():
        stem = finding.file.rpartition("/")[2].rpartition(".")[0]
        whose = f" (in {listing(clusters, 3)})" if clusters and clusters != [stem] else ""
        severity = paint(finding.severity, "red" if finding.severity == "error" else "yellow")
        place = printable(f"{finding.file}:{finding.line}:{finding.column}")
        message = printable_line(f"{finding.message}{whose}")
        click.echo(f"{place}: {severity}: {message} [{finding.rule}]", err=err)
        click.echo(printable_line(f"  fix: {finding.fix}"), err=err)


def summary(findings: list[Finding], clusters: int) -> str:
    severities = [finding.severity for finding in grouped(findings)]
    counts = [count(severities.count(kind), kind) for kind in ("error", "warning")]
    return f"{count(clusters, 'cluster')}: {', '.join(counts)}"


def fails(findings: list[Finding], *, strict: bool) -> bool:
    return has_errors(findings) or (strict and bool(findings))


def stop_on_errors(findings: list[Finding]) -> None:
    """For commands that need valid specs, and leave warnings to `check`."""
    if errors := [finding for finding in findings if finding.severity == "error"]:
        print_findings(errors, err=True)
        say("Mend the errors first.")
        raise click.exceptions.Exit(1)
