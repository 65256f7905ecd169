from collections import Counter
from pathlib import Path

import click

from gpufleet.cli import options
from gpufleet.cli.console import as_json, paint, printable_line, say
from gpufleet.cli.findings import stop_on_errors
from gpufleet.extension.verifying import STATUSES, Verdict
from gpufleet.features import FEATURES
from gpufleet.findings import UsageError
from gpufleet.pipeline import compile_one
from gpufleet.spec.ranges import fold
from gpufleet.spec.repository import Repository
from gpufleet.tools.kubectl import Kubectl

_COLOURS = {"failed": "red", "passed": "green"}


@click.command("verify")
@options.cluster
@options.context
@options.kubeconfig
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
@click.pass_obj
def command(root: Path, name: str, context: str | None, kubeconfig: Path | None, form: str) -> None:
    """Read a burn-in's results, and name the nodes at fault. Only reads.

    Exits with 1 unless every node has passed, and with 2 if the cluster has no burn-in, or if
    kubectl is missing or cannot list the tests.

    \b
    Example:
      gpufleet verify ai-factory --context prod
      gpufleet verify ai-factory --format json
    """
    compiled = compile_one(Repository(root), name)
    stop_on_errors(compiled.findings)
    kubectl, parts = Kubectl(context, kubeconfig), FEATURES.modules("verifying")
    verdicts: list[Verdict] = [
        v for part in parts for v in part.verdicts(compiled.outcome, kubectl)
    ]
    if not verdicts:
        fix = "Add a workload such as `accept: {type: burn-in, pool: <pool>}`, and sync it."
        raise UsageError(f"{name} has no burn-in", fix)
    verdicts.sort(key=lambda verdict: STATUSES.index(verdict.status))
    totals = Counter(verdict.status for verdict in verdicts)
    has_passed = totals.keys() == {"passed"}
    if form == "json":
        nodes = [verdict._asdict() for verdict in verdicts]
        click.echo(as_json({"cluster": name, "passed": has_passed, "nodes": nodes}))
    else:
        _print(verdicts)
        figures = ", ".join(f"{n} {status.replace('-', ' ')}" for status, n in totals.items())
        say(f"Nodes of {name} in {kubectl.source()}: {figures}.")
    if not has_passed:
        raise click.exceptions.Exit(1)


def _print(verdicts: list[Verdict]) -> None:
    alike: dict[tuple[str, ...], list[Verdict]] = {}
    for each in verdicts:
        alike.setdefault(
            (each.workload, each.status, each.cause, each.detail, each.fix), []
        ).append(each)
    for (workload, status, cause, detail, fix), same in alike.items():
        nodes = printable_line(", ".join(fold(each.node for each in same)))
        word = paint(status.replace("-", " "), _COLOURS.get(status, "yellow"))
        said = f": {detail} [{cause}]" if cause else _least_bandwidth(same)
        click.echo(f"{nodes} ({workload}): {word}{printable_line(said)}")
        if fix:
            click.echo(printable_line(f"  fix: {fix}"))


def _least_bandwidth(verdicts: list[Verdict]) -> str:
    tests = dict.fromkeys(test for each in verdicts for test in each.bandwidth)
    least = {t: min(v.bandwidth[t] for v in verdicts if t in v.bandwidth) for t in tests}
    return "".join(f", at least {figure:.0f} GB/s as a {test}" for test, figure in least.items())
