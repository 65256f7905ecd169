"""The whole way from a spec to its tree, for one cluster and for a fleet."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Generic, TypeVar

from msgspec import Struct, structs

from gpufleet.extension.rules import Outcome, check_model, check_outcome
from gpufleet.features import FEATURES
from gpufleet.findings import Finding, Place, Rule, UsageError, has_errors, suggest
from gpufleet.model.resolve import resolve
from gpufleet.output.overlays import cluster_tree
from gpufleet.output.tree import Tree
from gpufleet.parallel import Progress, map_in_batches
from gpufleet.platforms.registry import all_rules, build, load_rules
from gpufleet.scope import EVERYTHING, Scope
from gpufleet.spec.loading import Source, cluster_name, load
from gpufleet.spec.repository import Repository

T = TypeVar("T")

DUPLICATE_CLUSTER = Rule(
    "duplicate-cluster",
    "Two clusters of one name would be written to one folder.",
    "Rename one of the files, or give it a `name`.",
)


class Compiled(Struct, frozen=True):
    """How far one spec came. `outcome` is there if it could be built, even with errors."""

    name: str
    file: str
    findings: list[Finding]
    source: Source | None = None
    outcome: Outcome | None = None
    # The digest of each file that was read for it.
    inputs: dict[str, str] = {}

    def tree(self) -> Tree | None:
        if self.outcome is None or has_errors(self.findings):
            return None
        return cluster_tree(self.outcome.cluster, self.outcome.built)


def _stages(repository: Repository, file: str) -> Iterator[Compiled | None]:
    """read, merge, validate -> resolve -> model rules -> build, patch -> outcome rules

    It pauses with None after each stage and each rule, and ends with the result.
    """
    loaded = load(repository, file, FEATURES.fields)
    findings, outcome = list(loaded.findings), None
    yield None
    if loaded.spec and loaded.source:
        cluster, unresolved = resolve(loaded.spec, loaded.source, FEATURES)
        yield None
        findings += unresolved
        if cluster:
            findings += yield from check_model(cluster, all_rules)
        if cluster and cluster.complete:
            outcome = Outcome(cluster, build(cluster, repository))
            yield None
            findings += yield from check_outcome(outcome)
    name = cluster_name(repository, file)
    findings = in_order(replace(finding, cluster=name) for finding in findings)
    yield Compiled(name, file, findings, loaded.source, outcome, dict(repository.inputs))


def compile_clusters(repository: Repository, files: Sequence[str]) -> list[Compiled]:
    """They take turns at each stage and rule, whose code thus stays in the processor's cache."""
    load_rules()
    runs = [(file, _stages(repository, file), dict[str, str]()) for file in files]
    done: dict[str, Compiled] = {}
    while runs := [run for run in runs if run[0] not in done]:
        for file, stages, inputs in runs:
            repository.inputs = inputs
            if compiled := next(stages):
                done[file] = compiled
    return [done[file] for file in files]


class Fleet(Struct, Generic[T], frozen=True):
    findings: list[Finding]
    # What was kept of each chosen cluster, by name, in the order of their files.
    results: dict[str, T]
    # The name of every cluster that has a spec, chosen or not.
    names: frozenset[str]


def compile_fleet(
    repository: Repository,
    names: Sequence[str],
    keep: Callable[[Compiled], T],
    progress: Progress | None = None,
    gone: Collection[str] = (),
    scope: Scope = EVERYTHING,
    finish: Callable[[T], None] = lambda kept: None,
) -> Fleet[T]:
    """Compiles the named clusters, or all of the scope. Large fleets use every core.

    `keep` runs beside the compiler, and what it returns is pickled: keep it small. `finish` follows
    it there, after a whole batch. `gone` has the names that may be given without a spec.
    """
    files, findings = repository.spec_files()
    named = _names(repository, files, scope) if names or not scope.is_whole else {}
    for name in names:
        if name not in named.values() and name not in gone:
            fix = (
                suggest(name, [*named.values(), *gone])
                if named or gone
                else "Add a spec to clusters/."
            )
            raise UsageError(f'there is no cluster "{name}"', fix)
    wanted = set(names or named.values())
    chosen = [file for file in files if file not in scope.unchanged]
    chosen = [
        f for f in chosen if not named or (named[f] in wanted and scope.is_in_shard(named[f]))
    ]
    load_rules()
    results = {}
    work = partial(_compile_and_keep, repository, keep, finish)
    for file, (name, found, kept) in zip(
        chosen, map_in_batches(work, chosen, progress), strict=True
    ):
        named[file], results[name] = name, kept
        findings += found
    findings += _duplicates(named, results.keys())
    return Fleet(in_order(findings), results, frozenset(named.values()))


def _names(repository: Repository, files: list[str], scope: Scope) -> dict[str, str]:
    named = {}
    for file in files:
        named[file] = scope.unchanged.get(file) or cluster_name(repository, file)
        repository.forget(file)
    return named


def compile_one(repository: Repository, name: str) -> Compiled:
    """One cluster by name, with the findings of the repository that concern it."""
    fleet = compile_fleet(repository, [name], lambda compiled: compiled)
    return structs.replace(fleet.results[name], findings=fleet.findings)


def _compile_and_keep(
    repository: Repository,
    keep: Callable[[Compiled], T],
    finish: Callable[[T], None],
    files: Sequence[str],
) -> list[tuple[str, list[Finding], T]]:
    batch = compile_clusters(repository, files)
    for file in files:
        repository.forget(file)
    results = [(compiled.name, compiled.findings, keep(compiled)) for compiled in batch]
    for _, _, kept in results:
        finish(kept)
    return results


def _duplicates(named: dict[str, str], chosen: Collection[str]) -> list[Finding]:
    first: dict[str, str] = {}
    return [
        DUPLICATE_CLUSTER.at(Place(file), f"{first[name]} is also cluster {name}", cluster=name)
        for file, name in named.items()
        if first.setdefault(name, file) != file and name in chosen
    ]


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(
        dict.fromkeys(findings), key=lambda f: (f.file, f.line, f.column, f.cluster or "", f.rule)
    )
