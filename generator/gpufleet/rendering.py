"""Brings overlays/ in line with clusters/, or says how the two differ."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, cast

from msgspec import Struct

from gpufleet.findings import Finding, Place, Rule, has_errors, listing
from gpufleet.output import hub
from gpufleet.output.changes import FolderChange, compare, removal
from gpufleet.output.overlays import base_tree
from gpufleet.output.records import Record, digest_of, encode_records, folder_id, written_records
from gpufleet.output.tree import (
    HUB,
    LISTING,
    OVERLAYS,
    Listing,
    Tree,
    base_folder,
    read_listing,
    written_folders,
)
from gpufleet.output.writer import locked, stage, staging_area, write
from gpufleet.parallel import Progress
from gpufleet.pipeline import Compiled, Fleet, compile_fleet, in_order
from gpufleet.scope import EVERYTHING, Scope
from gpufleet.spec.repository import Repository
from gpufleet.spec.types import Platform

ORPHAN = Rule(
    "spec-is-gone",
    "Without its folder a cluster runs on with nothing to sync it, so removing that takes a flag.",
    "Restore the spec, or remove the folder with `gpufleet render --prune`.",
)
SHARED_BASE = Rule(
    "base-is-shared",
    "Rendering some clusters must never change what the others build.",
    "Run `gpufleet render` without naming clusters.",
)


class Rendered(Struct, frozen=True):
    findings: list[Finding]
    clusters: list[str]
    # The files that differed, each with `create`, `update` or `delete`. Empty after an error.
    changes: dict[str, str] = {}
    # The clusters whose folders were removed.
    pruned: list[str] = []


class _Compared(NamedTuple):
    change: FolderChange | None
    member: hub.Member | None
    record: Record | None


def check(
    root: Path,
    names: Sequence[str] = (),
    progress: Progress | None = None,
    keep: Callable[[Compiled], Any] = lambda compiled: None,
    scope: Scope = EVERYTHING,
) -> Fleet[Any]:
    """What is wrong with these clusters, alone and together. Only a scope reads overlays/."""
    repository = Repository(root)
    fleet = compile_fleet(repository, names, lambda c: (keep(c), _member(c)), progress, (), scope)
    members = [member for _, member in fleet.results.values() if member]
    together = list(
        hub.conflicts(members + (left_out_members(root, fleet, scope) if members else []))
    )
    if together and not scope.is_whole:
        # Which of two clusters is blamed depends on all of them.
        return check(root, names, progress, keep)
    kept = {name: result for name, (result, _) in fleet.results.items()}
    return Fleet(in_order([*fleet.findings, *together]), kept, fleet.names)


def left_out_members(root: Path, fleet: Fleet[Any], scope: Scope) -> list[hub.Member]:
    """The hub's clusters that the scope left out, as their file lists tell of them."""
    if scope.is_whole or not (root / OVERLAYS / HUB).exists():
        return []
    names = sorted(fleet.names - fleet.results.keys())
    listings = {name: read_listing(root / OVERLAYS / name) for name in names}
    return hub.written_members({name: each for name, each in listings.items() if each})


def render(
    root: Path,
    names: Sequence[str] = (),
    *,
    dry_run: bool = False,
    prune: bool = False,
    strict: bool = False,
    progress: Progress | None = None,
    scope: Scope = EVERYTHING,
) -> Rendered:
    """Writes nothing at all if there is an error or, with `strict`, a warning.

    A scope is only for a dry run.
    """
    repository = Repository(root)
    root = repository.root
    repository.require_clusters()
    with locked(root, shared=dry_run), nullcontext() if dry_run else staging_area(root):
        written = written_folders(root / OVERLAYS) if prune and names else {}
        folders = [name for name in written if name[0] != "_"]
        keep, finish = partial(_compare, root, dry_run), partial(_stage, root, dry_run)
        fleet = compile_fleet(repository, names, keep, progress, folders, scope, finish)
        findings, clusters = list(fleet.findings), list(fleet.results)
        if has_errors(findings) or (strict and findings):
            return Rendered(findings, clusters)
        others = written_folders(root / OVERLAYS, skip=fleet.results.keys())
        gone = [name for name in others if name[0] != "_" and name not in fleet.names]
        pruned = [name for name in gone if prune and (not names or name in names)]
        for name in () if names or prune else filter(scope.is_in_shard, gone):
            place = Place(f"{OVERLAYS}/{name}/{LISTING}")
            findings.append(ORPHAN.at(place, f"cluster {name} has no spec", cluster=name))
        changes = [each.change for each in fleet.results.values() if each.change]
        changes += [removal(root, name, others.pop(name)) for name in pruned]
        members = [each.member for each in fleet.results.values() if each.member]
        members += hub.written_members(others)
        together = list(hub.conflicts(members))
        changes = _base_changes(root, changes, others) + changes
        if members:
            changes.append(compare(root, hub.hub_tree(members)))
        elif HUB in others:
            changes.append(removal(root, HUB, others[HUB]))
        conflicts = [conflict for change in changes for conflict in change.conflicts]
        if not scope.is_whole and (together or SHARED_BASE.id in {c.rule for c in conflicts}):
            return render(root, names, dry_run=True, prune=prune, strict=strict, progress=progress)
        if has_errors(findings := findings + together + conflicts):
            return Rendered(in_order(findings), clusters)
        needed = [change for change in changes if not change.is_empty]
        if not dry_run:
            # Only beside another change, so that an upgrade alone rewrites nothing.
            write(root, needed, _records(root, fleet) if needed else b"")
    verbs = {path: verb for change in needed for path, verb in change.paths().items()}
    return Rendered(findings, clusters, verbs, pruned)


def _compare(root: Path, dry_run: bool, compiled: Compiled) -> _Compared:
    if not (tree := compiled.tree()):
        return _Compared(None, _member(compiled), None)
    record = None if dry_run else _record(compiled, tree)
    return _Compared(compare(root, tree), _member(compiled), record)


def _stage(root: Path, dry_run: bool, compared: _Compared) -> None:
    """Apart from the rest, whose code the kernel's would push out of the processor's cache."""
    if compared.change and not (dry_run or compared.change.is_empty):
        stage(root, compared.change)


def _record(compiled: Compiled, tree: Tree) -> Record:
    base = base_folder(tree.about)
    base_id = _base_id(tree.about["platform"], tree.about["stack"]) if base else ""
    digest = digest_of(compiled.name, compiled.inputs, folder_id(tree), base_id)
    return Record(compiled.name, digest, base, list(compiled.inputs))


@cache
def _base_id(platform: Platform, stack: str) -> str:
    return folder_id(base_tree(platform, stack))


def _records(root: Path, fleet: Fleet[_Compared]) -> bytes:
    left_out = fleet.names - fleet.results.keys()
    kept = [each for each in written_records(root) if each.name in left_out] if left_out else []
    return encode_records([*kept, *(each.record for each in fleet.results.values() if each.record)])


def _member(compiled: Compiled) -> hub.Member | None:
    outcome = compiled.outcome
    return hub.member(outcome.cluster, outcome.built) if outcome else None


def _base_changes(
    root: Path, changes: list[FolderChange], others: dict[str, Listing]
) -> list[FolderChange]:
    """Writes the bases that the rendered clusters use, and removes those that nothing uses."""
    wanted = {base_folder(change.new.about): change.new.about for change in changes if change.new}
    users: dict[str | None, list[str]] = {}
    for name, other in others.items():
        users.setdefault(base_folder(other.about), []).append(name)
    bases = []
    for folder, about in wanted.items():
        if folder is None:
            continue
        change = compare(root, base_tree(cast(Platform, about["platform"]), about["stack"]))
        if change.old and not change.is_empty and folder in users:
            message = f"{folder} would change, and {listing(users[folder])} also build on it"
            place = Place(f"{OVERLAYS}/{folder}/{LISTING}")
            change.conflicts.append(SHARED_BASE.at(place, message))
        bases.append(change)
    unused = [name for name in others if "/" in name and name not in wanted and name not in users]
    return bases + [removal(root, name, others[name]) for name in unused]
