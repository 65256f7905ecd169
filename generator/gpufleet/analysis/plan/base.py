"""`plan --base`: the work tree's specs against what a commit holds under overlays/."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from gpufleet.analysis.plan.cluster import cluster_plan
from gpufleet.analysis.plan.committed import CommittedOverlays, CommittedSpecs
from gpufleet.analysis.plan.model import ClusterPlan, Plan
from gpufleet.analysis.plan.state import committed_state, compiled_state
from gpufleet.extension.planning.changes import Change, Snapshot
from gpufleet.extension.planning.comparison import UNCLASSIFIED
from gpufleet.findings import Finding, has_errors, listing
from gpufleet.output import hub
from gpufleet.output.overlays import base_tree, cluster_tree
from gpufleet.output.tree import HUB, OVERLAYS, Tree
from gpufleet.parallel import Progress
from gpufleet.pipeline import Compiled, compile_fleet
from gpufleet.rendering import left_out_members
from gpufleet.scope import EVERYTHING, Scope
from gpufleet.spec.loading import cluster_name
from gpufleet.spec.repository import Repository
from gpufleet.tools import git

_NO_SPEC = "The base has no spec for it that compiles, so nodes and capacity come from objects."
# That fit on Git's command line.
_MOST_PATHS = 400


class _Base:
    def __init__(self, commit: git.Commit, scope: Scope) -> None:
        self.commit, self._scope = commit, scope
        self.overlays = CommittedOverlays(commit)
        # Where overlays/ is committed, or is about to be, a cluster without a folder is new.
        self.specs_only = not (self.overlays.clusters or scope.unchanged) and (
            not (commit.folder / OVERLAYS).exists() or git.is_ignored(commit.folder, OVERLAYS)
        )

    @cached_property
    def specs(self) -> CommittedSpecs:
        return CommittedSpecs(self.commit, self._scope.unchanged)

    @property
    def clusters(self) -> list[str]:
        return list(self.specs.named) if self.specs_only else self.overlays.clusters

    def plan_compiled(self, compiled: Compiled) -> tuple[ClusterPlan, hub.Member | None] | None:
        tree, outcome = compiled.tree(), compiled.outcome
        if tree is None or outcome is None:
            return None
        spec = outcome.cluster.spec
        same_bases = not spec.stack or self.overlays.holds(base_tree(spec.platform, spec.stack))
        member = hub.member(outcome.cluster, outcome.built)
        if same_bases and self.overlays.holds(tree):
            return ClusterPlan(), member
        after = replace(_snapshot(tree), cluster=outcome.cluster, built=outcome.built)
        return self.plan(after, compiled.file, same_bases=same_bases), member

    def plan(
        self, after: Snapshot, likely_file: str = "", *, same_bases: bool = False
    ) -> ClusterPlan:
        before, everything = self.overlays.snapshot(after.name)
        known = self.specs.compile(after.name, likely_file)
        if known and self.specs_only:
            before = _snapshot(cluster_tree(*known))
        if known and before.exists:
            before = replace(before, cluster=known[0], built=known[1])
        if not (before.exists or after.exists):
            return ClusterPlan()
        if self.specs_only:
            return cluster_plan(before, after, lambda: compiled_state(before))
        files = {f"{after.name}/{path}": data for path, data in everything.items()}
        files |= self.overlays.bases
        alike = after if same_bases else None
        plan = cluster_plan(
            before,
            after,
            lambda: committed_state(before, files, alike),
            lambda: self.overlays.earlier_policies(after.name),
        )
        needs_note = before.exists and not known and not plan.is_empty
        return replace(plan, notes=(*plan.notes, _NO_SPEC)) if needs_note else plan

    def hub_plan(
        self, members: list[hub.Member], skipped: list[hub.Member]
    ) -> dict[str, ClusterPlan]:
        """Only for what no member's own plan tells: the hub's files follow from its members."""
        before, _ = self.overlays.snapshot(HUB)
        if not before.exists:
            return {}
        unchanged = set(self._scope.unchanged.values())
        listed = {member.name: member for member in skipped if member.name in unchanged}
        listed |= {each.name: each for each in hub.written_members(self.overlays.listings())}
        was = sorted(listed.values(), key=lambda member: member.name)
        expected = hub.hub_tree(was or members).files
        files = [f for f in {**before.files, **expected} if before.files.get(f) != expected.get(f)]
        synced = tuple(file for file in files if not file.endswith(".md"))
        found = Change(f"{listing(synced)} changes", "unknown", reason=UNCLASSIFIED, objects=synced)
        return {HUB: ClusterPlan((found,))} if synced else {}


def _snapshot(tree: Tree) -> Snapshot:
    return Snapshot(tree.folder, tree.files, tree.executables, tree.about)


def _read_base(root: Path, ref: str, scope: Scope) -> git.Commit:
    """Without the folders of the unchanged clusters, which are most of a large commit."""
    commit, paths = git.commit_of(root, ref), []
    if scope.unchanged:
        unread = {OVERLAYS, *(f"{OVERLAYS}/{name}" for name in scope.unchanged.values())}
        paths = [
            p
            for inner in ("", f"{OVERLAYS}/")
            for p in git.entries(root, commit, inner)
            if p not in unread
        ]
    return git.read_commit(root, commit, paths if len(paths) <= _MOST_PATHS else ())


def plan_against(
    root: Path,
    ref: str,
    names: Sequence[str] = (),
    progress: Progress | None = None,
    scope: Scope = EVERYTHING,
) -> tuple[Plan, list[Finding]]:
    """A cluster whose spec has errors is left out of the plan."""
    repository = Repository(root)
    repository.require_clusters()
    base = _Base(_read_base(repository.root, ref, scope), scope)
    in_specs = {cluster_name(repository, f) for f in repository.spec_files()[0]} if names else set()
    removed = [name for name in names if name not in in_specs and name in base.clusters]
    plans: dict[str, ClusterPlan] = {}
    members: list[hub.Member] = []
    others: list[hub.Member] = []
    findings: list[Finding] = []
    if not names or len(removed) < len(names):
        chosen = [name for name in names if name not in removed]
        fleet = compile_fleet(repository, chosen, base.plan_compiled, progress, (), scope)
        plans = {name: result[0] for name, result in fleet.results.items() if result}
        members = [result[1] for result in fleet.results.values() if result and result[1]]
        others = left_out_members(root, fleet, scope)
        together = list(hub.conflicts(members := members + others))
        if together and not scope.is_whole:
            return plan_against(root, ref, names, progress)
        findings = [*fleet.findings, *together]
        if not names:
            removed = [name for name in base.clusters if name not in fleet.names]
    plans |= {name: base.plan(Snapshot(name)) for name in filter(scope.is_in_shard, removed)}
    plans |= dict.fromkeys(scope.skipped, ClusterPlan())
    if members and not names and scope.is_in_shard(HUB) and not has_errors(findings):
        plans |= base.hub_plan(members, others)
    notes = []
    if base.specs_only and base.clusters:
        notes.append(
            f"{OVERLAYS}/ is not committed, so the base is what its specs give today. "
            "An upgrade of gpufleet that changes the output does not show."
        )
    short = base.commit.id[:12]
    against = short if base.commit.id.startswith(ref) else f"{ref} ({short})"
    return Plan(against, dict(sorted(plans.items())), tuple(notes)), findings
