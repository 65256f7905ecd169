from pathlib import Path
from typing import BinaryIO

import click

from gpufleet.analysis.drift import Comparison, Drift, compare
from gpufleet.cli import options
from gpufleet.cli.console import as_json, paint, printable_line, say
from gpufleet.cli.findings import stop_on_errors
from gpufleet.dumps.nodes import live_nodes, read_nodes
from gpufleet.extension.drifting import Difference
from gpufleet.findings import UsageError, count
from gpufleet.pipeline import compile_one
from gpufleet.spec.ranges import fold
from gpufleet.spec.repository import Repository
from gpufleet.tools.kubectl import Kubectl

# More nodes than this with one fault are printed as ranges.
_NAMED_SINGLY = 8


@click.command("drift")
@options.cluster
@click.option(
    "--nodes",
    "dumps",
    metavar="FILE",
    multiple=True,
    type=click.File("rb", lazy=True),
    help="The output of `kubectl get nodes -o json` or `-o yaml`; - is standard input. "
    "May be repeated. Default: ask kubectl.",
)
@options.context
@options.kubeconfig
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
@click.pass_obj
def command(
    root: Path,
    name: str,
    dumps: tuple[BinaryIO, ...],
    context: str | None,
    kubeconfig: Path | None,
    form: str,
) -> None:
    """Compare a cluster's spec with its live nodes. Only reads.

    Exits with 1 if they differ, and with 2 if kubectl is missing or cannot list the nodes. Nodes
    in `maintenance` are listed apart, and do not count.

    \b
    Example:
      gpufleet drift mixed-prod --context prod
      gpufleet drift mixed-prod --nodes nodes.json --format json
    """
    if dumps and (context or kubeconfig):
        message = "--nodes reads a file, so --context and --kubeconfig would do nothing"
        raise UsageError(message, "Give one or the other.")
    compiled = compile_one(Repository(root), name)
    stop_on_errors(compiled.findings)
    assert compiled.outcome
    if not compiled.outcome.cluster.is_kube:
        platform = compiled.outcome.cluster.spec.platform
        message = f"{name} has `platform: {platform}`, and drift reads Kubernetes nodes"
        raise UsageError(message, "Name a Kubernetes or OpenShift cluster.")
    if dumps:
        names = ["<stdin>" if dump.name == "-" else dump.name for dump in dumps]
        objects = [obj for nodes in map(read_nodes, dumps, names) for obj in nodes]
        source = ", ".join(names)
    else:
        kubectl = Kubectl(context, kubeconfig, "Or give a dump with --nodes.")
        objects, source = kubectl.items("nodes"), kubectl.source()
    comparison = compare(compiled.outcome, live_nodes(objects))
    if form == "json":
        document = {"cluster": name, "pools": comparison.pools, "drift": _entries(comparison.drift)}
        document["maintenance"] = {n: _entries(d) for n, d in comparison.maintenance.items()}
        click.echo(as_json(document))
    else:
        _print(comparison, name, source)
    if comparison.drift:
        raise click.exceptions.Exit(1)


def _entries(found: list[Drift]) -> list[dict[str, str | None]]:
    return [{"node": each.node, "pool": each.pool} | each.difference._asdict() for each in found]


def _print(comparison: Comparison, name: str, source: str) -> None:
    alike: dict[tuple[str | None, Difference], list[str]] = {}
    for drift in comparison.drift:
        alike.setdefault((drift.pool, drift.difference), []).append(drift.node)
    for (pool, difference), nodes in alike.items():
        names = ", ".join(nodes if len(nodes) <= _NAMED_SINGLY else fold(nodes))
        kind, message, cause, fix = map(printable_line, difference)
        where = f" (pool {pool})" if pool else ""
        click.echo(f"{paint(printable_line(names), 'red')}{where}: {message} [{kind}]")
        click.echo(f"  likely cause: {cause}\n  fix: {fix}")
    for node, differences in comparison.maintenance.items():
        notes = "; ".join(each.difference.message for each in differences)
        state = f"is in maintenance, and {notes}" if notes else "is in maintenance"
        click.echo(f"{paint(printable_line(node), 'yellow')}: {printable_line(state)}")
    found = ", ".join(f"{pool}: {len(nodes)}" for pool, nodes in comparison.pools.items())
    drifted = len({drift.node for drift in comparison.drift})
    verdict = f"Drift on {count(drifted, 'node')}" if drifted else "No drift"
    say(f"{verdict} of {name}. Nodes in {source}, by pool: {found}.")
