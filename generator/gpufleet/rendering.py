"""Brings overlays/ in line with clusters/, or says how the two differ."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, cast

from msgspec import Struct

from gpufleet.findings import Finding, Place, Rule, has_errors, listing
from gpufleet.output import hub
from gpufleet.output.changes import FolderChange, compare, removal
from gpufleet.output.overlays import base_tree
from gpufleet.output.tree import HUB, LISTING, OVERLAYS, Listing, base_folder, written_folders
from gpufleet.output.writer import locked, write
from gpufleet.parallel import Progress
from gpufleet.pipeline import Compiled, Fleet, compile_fleet, in_order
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


def check(
    root: Path,
    names: Sequence[str] = (),
    progress: Progress | None = None,
    keep: Callable[[Compiled], Any] = lambda compiled: None,
) -> Fleet[Any]:
    """What is wrong with these clusters, alone and together. Reads nothing of overlays/."""
    fleet = compile_fleet(Repository(root), names, lambda c: (keep(c), _member(c)), progress)
    together = hub.conflicts([member for _, member in fleet.results.values() if member])
    kept = {name: result for name, (result, _) in fleet.results.items()}
    return Fleet(in_order([*fleet.findings, *together]), kept, fleet.names)


def render(
    root: Path,
    names: Sequence[str] = (),
    *,
    dry_run: bool = False,
    prune: bool = False,
    strict: bool = False,
    progress: Progress | None = None,
) -> Rendered:
    """Writes nothing at all if there is an error or, with `strict`, a warning."""
    repository = Repository(root)
    root = repository.root
    repository.require_clusters()
    with locked(root, shared=dry_run):
        written = written_folders(root / OVERLAYS) if prune and names else {}
        folders = [name for name in written if name[0] != "_"]
        fleet = compile_fleet(repository, names, partial(_compare, root), progress, folders)
        findings, clusters = list(fleet.findings), list(fleet.results)
        if has_errors(findings) or (strict and findings):
            return Rendered(findings, clusters)
        changes = [change for change, _ in fleet.results.values() if change]
        others = written_folders(root / OVERLAYS, skip=fleet.results.keys())
        gone = [name for name in others if name[0] != "_" and name not in fleet.names]
        pruned = [name for name in gone if prune and (not names or name in names)]
        for name in gone:
            if name in pruned:
                changes.append(removal(root, name, others.pop(name)))
            elif not names:
                place = Place(f"{OVERLAYS}/{name}/{LISTING}")
                findings.append(ORPHAN.at(place, f"cluster {name} has no spec", cluster=name))
        members = [member for _, member in fleet.results.values() if member]
        members += hub.written_members(others)
        findings += hub.conflicts(members)
        changes = _base_changes(root, changes, others) + changes
        if members:
            changes.append(compare(root, hub.hub_tree(members)))
        elif HUB in others:
            changes.append(removal(root, HUB, others[HUB]))
        findings += [conflict for change in changes for conflict in change.conflicts]
        if has_errors(findings):
            return Rendered(in_order(findings), clusters)
        paths = [change.paths() for change in changes]
        if not dry_run:
            write(root, [change for change, some in zip(changes, paths, strict=True) if some])
    verbs = {path: verb for some in paths for path, verb in some.items()}
    return Rendered(findings, clusters, verbs, pruned)


def _compare(root: Path, compiled: Compiled) -> tuple[FolderChange | None, hub.Member | None]:
    tree = compiled.tree()
    return compare(root, tree) if tree else None, _member(compiled)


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
        if change.old and change.paths() and folder in users:
            message = f"{folder} would change, and {listing(users[folder])} also build on it"
            place = Place(f"{OVERLAYS}/{folder}/{LISTING}")
            change.conflicts.append(SHARED_BASE.at(place, message))
        bases.append(change)
    unused = [name for name in others if "/" in name and name not in wanted and name not in users]
    return bases + [removal(root, name, others[name]) for name in unused]
