"""Declares rules, runs them, and applies `ignore`."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple, TypeVar

from msgspec import Struct, structs

from gpufleet.extension.built import Built
from gpufleet.findings import RULES, Finding, KeyPath, Place, Rule, Severity, suggest
from gpufleet.kube.containers import Container, all_containers
from gpufleet.kube.objects import Object
from gpufleet.model.capacity import Capacity, place
from gpufleet.model.cluster import Cluster
from gpufleet.model.queues import Queues

KUBE = ("openshift", "kubernetes")
SCHEDULED = (*KUBE, "slurm")
ANYWHERE = (*SCHEDULED, "workstation")

# What a mistake can leave wrong besides its own key. Checks that read this then stay quiet.
Consequence = Literal[
    # What a pool, tenant or workload offers or requests is not what its author meant.
    "capacity",
    # A workload has shares of GPUs, and can use none.
    "shares",
    # Objects that are built from a fabric have the same name.
    "object-names",
]

BAD_IGNORE = Rule(
    "invalid-ignore",
    "An `ignore` entry names no rule, or one without which nothing can be built.",
    "Correct the id, or remove the entry.",
)


class Problem(NamedTuple):
    """What a rule yields. `path` gives the finding its place, and tells which `ignore` applies."""

    path: KeyPath
    message: str
    # Default: the rule's own fix.
    fix: str | None = None
    # For a place outside the spec, such as a carried manifest.
    place: Place | None = None
    # Another pool or workload whose `ignore` also silences this.
    about: KeyPath = ()


class Outcome(Struct, frozen=True, dict=True):
    """What rules about the built result see: objects after patches, and what will run."""

    cluster: Cluster
    built: Built
    _refused: dict[str, set[KeyPath]] = {}
    derived: dict[object, list[Any]] = {}

    @cached_property
    def capacity(self) -> Capacity:
        return place(self.cluster, self.built.demands, self.built.quotas, self.built.queues)

    @cached_property
    def capacity_once_repaired(self) -> Capacity:
        """With the nodes in `maintenance` back in service."""
        pools = self.cluster.pools
        if not any(pool.maintenance for pool in pools.values()):
            return self.capacity
        whole = {name: structs.replace(pool, maintenance=[]) for name, pool in pools.items()}
        cluster = structs.replace(self.cluster, pools=whole)
        return place(cluster, self.built.demands, self.built.quotas, self.queues_once_repaired)

    @cached_property
    def queues_once_repaired(self) -> Queues | None:
        if not (queues := self.built.queues):
            return None
        spare = dict(queues.spare)
        for pool in (pool for pool in self.cluster.pools.values() if pool.maintenance):
            for resource, each in pool.advertised.items():
                key = pool.name, resource
                back = min(each * len(pool.maintenance), each * pool.node_count - queues.total(key))
                spare[key] = spare.get(key, 0) + max(back, 0)
        return Queues(queues.shares, spare)

    @cached_property
    def edited(self) -> list[Object]:
        """The objects that users had a hand in: carried, patched, or with a workload's `pod`."""
        with_pod = {each.path for each in self.cluster.workloads.values() if each.spec.pod}
        if not (with_pod or self.cluster.spec.patches or self.cluster.spec.manifests):
            return []
        origins = ((obj, self.built.origin(obj)) for obj in self.built.objects())
        return [obj for obj, at in origins if at.place or at.patches or at.path in with_pod]

    @cached_property
    def containers(self) -> list[Container]:
        """Of every object, since a workload's `env` and `args` are the user's too."""
        return list(all_containers([*self.built.objects("ConfigMap"), *self.built.with_pods]))

    def is_refused(self, entry: KeyPath, *by: Rule) -> bool:
        """Whether one of these model rules reports this pool, workload or other entry.

        An outcome rule asks before it reports what may only follow from that mistake.
        """
        return any(entry[:2] in self._refused_by(rule) for rule in by)

    def has_consequence(self, entry: KeyPath, consequence: Consequence) -> bool:
        """The same for every rule that declares this consequence, whichever feature has it."""
        return self.is_refused(entry, *_CAUSES[consequence])

    def _refused_by(self, rule: Rule) -> set[KeyPath]:
        if rule.id not in self._refused:
            checks = [check for check in _MODEL if check[0] is rule]
            found = (p for _, each in _problems(self.cluster, checks, self.cluster) for p in each)
            self._refused[rule.id] = {path[:2] for p in found for path in (p.path, p.about)}
        return self._refused[rule.id]


ModelCheck = Callable[[Cluster], Iterable[Problem]]
OutcomeCheck = Callable[[Outcome], Iterable[Problem]]
# Gives every rule by id, also those of back ends that are not imported yet.
EveryRule = Callable[[], dict[str, Rule]]
T = TypeVar("T")
_Checks = list[tuple[Rule, tuple[str, ...], Callable[[T], Iterable[Problem]]]]
# Pauses after each check, so that the clusters of a batch can take turns at it.
Checking = Generator[None, None, list[Finding]]
_MODEL: _Checks[Cluster] = []
_OUTCOME: _Checks[Outcome] = []
_UNEDITED: _Checks[Outcome] = []
_CAUSES: defaultdict[Consequence, list[Rule]] = defaultdict(list)


def once_for_each_outcome(derive: Callable[[Outcome], Iterable[T]]) -> Callable[[Outcome], list[T]]:
    """For what several rules ask. What it gives must not refer to the outcome: that is a cycle."""

    def recall(outcome: Outcome) -> list[T]:
        if derive not in outcome.derived:
            outcome.derived[derive] = list(derive(outcome))
        return outcome.derived[derive]

    return recall


def _declare(
    severity: Severity,
    id: str,
    *,
    reason: str,
    fix: str,
    source: str,
    ignorable: bool = True,
    consequences: tuple[Consequence, ...] = (),
) -> Rule:
    """A rule that users may `ignore`, unless doing so could never give a working result."""
    rule = Rule(id, reason, fix, source, severity, ignorable)
    for consequence in consequences:
        _CAUSES[consequence].append(rule)
    return rule


# Each declares a rule of that severity.
error = partial(_declare, "error")
warning = partial(_declare, "warning")


def checks_model(rule: Rule, on: tuple[str, ...] = KUBE) -> Callable[[ModelCheck], ModelCheck]:
    """Runs the function on each cluster of these platforms, also on one that is not complete."""

    def register(check: ModelCheck) -> ModelCheck:
        _MODEL.append((rule, on, check))
        return check

    return register


def checks_outcome(
    rule: Rule, on: tuple[str, ...] = KUBE, *, if_edited: bool = False
) -> Callable[[OutcomeCheck], OutcomeCheck]:
    """Runs the function on each cluster of these platforms that could be built.

    `if_edited` spares the clusters in which users have patched or carried nothing.
    """

    def register(check: OutcomeCheck) -> OutcomeCheck:
        _OUTCOME.append((rule, on, check))
        if not if_edited:
            _UNEDITED.append((rule, on, check))
        return check

    return register


def platforms_of(rule: Rule) -> list[str]:
    """Where a rule's checks run. Empty for one that the reader, a back end or the writer raises."""
    found = {name for each, on, _ in (*_MODEL, *_OUTCOME) if each is rule for name in on}
    return [name for name in ANYWHERE if name in found and rule.ignorable]


def check_model(cluster: Cluster, all_rules: EveryRule) -> Checking:
    return _findings(cluster, _MODEL, cluster, [*_check_ignores(cluster, all_rules)])


def check_outcome(outcome: Outcome) -> Checking:
    checks = _OUTCOME if outcome.edited else _UNEDITED
    return _findings(outcome.cluster, checks, outcome, [*outcome.built.findings])


def _ignores(cluster: Cluster) -> dict[KeyPath, dict[str, str]]:
    spec = cluster.spec
    return {
        (): spec.ignore,
        **{("pools", name): pool.ignore for name, pool in spec.pools.items()},
        **{("workloads", name): workload.ignore for name, workload in spec.workloads.items()},
    }


def _problems(
    cluster: Cluster, checks: _Checks[T], subject: T
) -> Iterator[tuple[Rule, list[Problem]]]:
    """For each check, what it finds on this cluster's platform and `ignore` does not silence."""
    ignores, platform = _ignores(cluster), cluster.spec.platform
    for rule, platforms, check in checks:
        found = []
        for problem in check(subject) if platform in platforms else ():
            scopes = ((), problem.path[:2], problem.about[:2])
            if not (rule.ignorable and any(rule.id in ignores.get(scope, ()) for scope in scopes)):
                found.append(problem)
        yield rule, found


def _findings(cluster: Cluster, checks: _Checks[T], subject: T, found: list[Finding]) -> Checking:
    """Adds to those that are `found` already."""
    for rule, problems in _problems(cluster, checks, subject):
        for problem in problems:
            where = problem.place or cluster.source.place(problem.path)
            found.append(rule.at(where, problem.message, problem.fix, cluster.name))
        yield
    return found


def _check_ignores(cluster: Cluster, all_rules: EveryRule) -> Iterator[Finding]:
    for scope, ignored in _ignores(cluster).items():
        for rule_id in ignored:
            rule = RULES.get(rule_id) or all_rules().get(rule_id)
            where = cluster.source.place((*scope, "ignore", rule_id), key=True)
            if rule is None:
                ids = [known.id for known in all_rules().values() if known.ignorable]
                fix = suggest(rule_id, ids, "Use an id that `gpufleet explain rules` lists.")
                yield BAD_IGNORE.at(where, f'there is no rule "{rule_id}"', fix, cluster.name)
            elif not rule.ignorable:
                fix = "Remove this entry, and mend what the rule finds."
                yield BAD_IGNORE.at(where, f"{rule_id} cannot be ignored", fix, cluster.name)
