"""`--base` and `--shard`, and what a command says of the clusters that it leaves out."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import click

from gpufleet.cli.console import say
from gpufleet.findings import UsageError, count
from gpufleet.scope import Scope, since

Shard = tuple[int, int]
WHOLE: Shard = (1, 1)


def _read_shard(ctx: click.Context, param: click.Parameter, value: str | None) -> Shard:
    if value is None:
        return WHOLE
    found = re.fullmatch("([0-9]{1,4})/([0-9]{1,4})", value)
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        raise UsageError(
            f'--shard is "{value}"',
            "Write a job's number from 1 and the number of jobs, such as 2/4.",
        )
    return int(found[1]), int(found[2])


base = click.option(
    "--base", metavar="REF", help="Skip the clusters that no change since this Git ref can reach."
)
shard = click.option(
    "--shard",
    metavar="I/N",
    callback=_read_shard,
    help="Take only the Ith of N parts of the fleet, for parallel CI jobs.",
)


def _load_the_compiler() -> None:
    from gpufleet.platforms.registry import load_rules

    load_rules()


def scope_of(
    root: Path,
    names: Sequence[str],
    ref: str | None,
    part: Shard,
    meanwhile: Callable[[], object] = _load_the_compiler,
) -> Scope:
    """A cluster that is named is never left out."""
    if names and part != WHOLE:
        raise UsageError("--shard chooses the clusters itself", "Name no cluster, or leave it out.")
    if ref is not None and names:
        from gpufleet.tools.git import commit_of

        commit_of(root, ref)
    return Scope(shard=part) if ref is None or names else since(root, ref, part, meanwhile)


def say_skipped(scope: Scope, skipped: int, ref: str | None) -> None:
    if scope.changed is not None:
        say(f"Skipped {count(skipped, 'cluster')} that no change since {ref} reaches.")
    if scope.doubted:
        say(
            f"{count(scope.doubted, 'unchanged cluster')} could not be skipped: nothing shows that "
            f"this gpufleet rendered overlays/ at {ref} from these specs."
        )
