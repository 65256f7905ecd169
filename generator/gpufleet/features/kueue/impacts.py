"""Which running work an edit of the queues, or new work in them, may evict."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from gpufleet.extension.planning.changes import OWN_PODS_RESTART, UNKNOWN, Change, Impact
from gpufleet.extension.planning.comparison import Comparison, change
from gpufleet.extension.planning.descriptors import ValueImpacts, controller_only
from gpufleet.extension.planning.edits import edits, embedded, in_words, look_up
from gpufleet.extension.planning.nodes import NodeGroup
from gpufleet.extension.planning.state import State
from gpufleet.extension.pods import NAME_LABEL, gpu_templates
from gpufleet.features.kueue import names
from gpufleet.features.kueue.reading import QueueObjects, quotas
from gpufleet.findings import listing
from gpufleet.kube.kinds import kinds
from gpufleet.kube.merging import merge_patch
from gpufleet.kube.objects import Object, describe, dig, dig_map, identity, pod_templates, text
from gpufleet.kube.quantities import pod_requests
from gpufleet.kube.scaling import most_replicas
from gpufleet.kube.selectors import match, of_pods
from gpufleet.model.admission import Admission, admit, borrowed_pods
from gpufleet.model.demand import Demand
from gpufleet.model.queues import PoolResource, Queues, Share

_EVICTED = "An evicted job loses its pods, and starts again from the beginning once there is room."
_REFUSED = "Kueue refuses this edit, until someone deletes the object."
_NO_SHARE = Share(0, 0)


class _Work(NamedTuple):
    demand: Demand
    admission: Admission
    borrowed: int


def _demands(state: State, found: QueueObjects) -> Iterator[Demand]:
    grown = most_replicas(state.of("ScaledObject"))
    for obj in state.of(*kinds("workload")):
        for template, replicas in pod_templates(obj):
            pods = grown.get(identity(obj)[1:], replicas)
            if template not in gpu_templates(obj):
                continue
            spec = dig_map(template, "spec")
            selector = of_pods(spec, dig(spec, "affinity", "nodeAffinity"))
            labelled = {
                n: dig_map(f, "spec", "nodeLabels") for n, f in found.of("ResourceFlavor").items()
            }
            pools = [
                names.pool_name(n)
                for n, own in labelled.items()
                if own and match(selector, own, own)
            ]
            own = text(obj, "metadata", "labels", NAME_LABEL)
            name = f"workload {own}" if own else describe(obj)
            yield found.queued(
                Demand(
                    name, (), pods or 0, pod_requests(template), pools, obj=obj, template=template
                )
            )


def _work(state: State, found: QueueObjects) -> dict[object, _Work]:
    demands = [demand for demand in _demands(state, found) if demand.queue and demand.pools]
    admissions = [each for _, each in sorted(admit(demands, found.queues).items())]
    # As if all of it ran, which it may.
    most = [(d, a.pool, a.at_most) for d, a in zip(demands, admissions, strict=True)]
    rows = zip(demands, admissions, borrowed_pods(most, found.queues), strict=True)
    return {identity(row[0].obj): _Work(*row) for row in rows}


def _groups(c: Comparison, pools: Iterable[str]) -> list[NodeGroup]:
    wanted = set(pools)
    return [group for group in c.groups if wanted & {view.pool_name for view in group.views}]


def _at_risk(work: Iterable[_Work], key: PoolResource, tenants: list[str]) -> list[str]:
    return [
        each.demand.name
        for each in work
        if each.demand.queue in tenants
        and each.borrowed
        and each.admission.pool == key[0]
        and key[1] in each.demand.requests
    ]


def _share_changes(c: Comparison, old: Queues, new: Queues, work: list[_Work]) -> Iterator[Change]:
    for tenant, shares in new.shares.items():
        before, queue = old.shares.get(tenant, {}), c.after.named("ClusterQueue", tenant)
        for key in {**before, **shares}:
            was, now = before.get(key, _NO_SHARE), shares.get(key, _NO_SHARE)
            about = f"tenant {tenant}, {key[1]} in pool {key[0]}"
            if was.guaranteed != now.guaranteed:
                summary = f"{about}: {was.guaranteed} to {now.guaranteed} guaranteed"
                others = [
                    name
                    for name in old.shares
                    if name != tenant and old.most(name, key) > old.guaranteed(name, key)
                ]
                losers = [tenant] if now.guaranteed < was.guaranteed else others
                if not losers:
                    yield change(summary, "none", objects=[queue])
                    continue
                named = [*_at_risk(work, key, losers), f"what {listing(losers)} submitted by hand"]
                reason = f"Work beyond a guarantee may be evicted: {listing(named, 12)}. {_EVICTED}"
                yield change(summary, "rerun", _groups(c, key[:1]), reason, [queue], "at-once")
            if was.borrow != now.borrow and key in before and new.total(key):
                limits = ("all that is idle" if n is None else n for n in (was.borrow, now.borrow))
                summary = f"{about}: may borrow {' to '.join(map(str, limits))}"
                yield change(summary, "none", (), "Work that has been admitted goes on.", [queue])


def _evictions(
    c: Comparison, before: dict[object, _Work], after: dict[object, _Work]
) -> Iterator[Change]:
    """Work that stays in Git, and that other work may now crowd out."""
    grown = [
        w
        for key, w in after.items()
        if key not in before or w.demand.pods > before[key].demand.pods
    ]
    for key, (demand, now, _) in after.items():
        was = before[key].admission if key in before else None
        if not was or now.at_least >= min(was.at_most, demand.pods):
            continue
        rivals = [
            each.demand.name
            for each in grown
            if each.admission.pool == now.pool
            and (each.demand.queue != demand.queue or each.demand.priority > demand.priority)
        ]
        if rivals:
            impact: Impact = "rerun" if demand.gang else "restart"
            summary = f"{demand.name} may be evicted for {listing(rivals)}"
            yield change(summary, impact, _groups(c, [now.pool]), _EVICTED, [demand.obj], "at-once")


def _edited(c: Comparison, old: Object, new: Object) -> Iterator[Change]:
    kind, found = new["kind"], list(edits(dig_map(old, "spec"), dig_map(new, "spec")))
    found += edits(old.get("value"), new.get("value"), ("value",))
    # The shares tell what other quotas do, unless a patch has added a limit that they do not know.
    is_plain = not any("lendingLimit" in quota for obj in (old, new) for _, quota in quotas(obj))
    others = [edit for edit in found if not (is_plain and edit.under("resourceGroups"))]
    if kind == "Cohort" and others != found:
        yield change(
            "what no tenant is guaranteed changes", "none", (), "Admitted work goes on.", [new]
        )
    if not (found := others):
        return
    summary = f"{describe(new)}: {in_words(found)}"
    is_fixed = kind in ("Topology", "LocalQueue") or dig(old, "spec", "topologyName")
    if dig(new, "spec", "stopPolicy") == "HoldAndDrain":
        yield change(
            summary, "rerun", c.gpu_groups, f"All of its work is evicted. {_EVICTED}", [new]
        )
    elif all(edit.under("stopPolicy") for edit in found):
        yield change(summary, "none", (), "Admitted work goes on.", [new])
    elif kind == "ResourceFlavor" and not is_fixed:
        yield change(summary, "none", (), "It holds for work that is admitted from now on.", [new])
    else:
        yield change(summary, "unknown", (), _REFUSED if is_fixed else "", [new])


def _queues(c: Comparison) -> Iterator[Change]:
    """A site's own queues, in a cluster without ours, stay `unknown`."""
    old, new = QueueObjects(c.before.objects.values()), QueueObjects(c.after.objects.values())
    if not (old.queues.shares or new.queues.shares):
        return
    added = []
    for kind in (
        "Topology",
        "ResourceFlavor",
        "WorkloadPriorityClass",
        "Cohort",
        "ClusterQueue",
        "LocalQueue",
    ):
        for was, now in c.pairs(kind):
            if was and now:
                yield from _edited(c, was, now)
            elif was:
                reason = (
                    "Admitted work goes on, and waiting work is stranded. It stays until its "
                    "work ends."
                )
                yield change(f"{describe(was)} is deleted", "delete", (), reason, [was])
            elif now:
                added.append(now)
    if added:
        yield change(f"new: {in_words(map(describe, added))}", "none", objects=added)
    before, after = _work(c.before, old), _work(c.after, new)
    yield from _share_changes(
        c, old.queues, new.queues, [w for key, w in after.items() if key in before]
    )
    yield from _evictions(c, before, after)


def _settings(c: Comparison) -> Iterator[Change]:
    for old, new in c.pairs("Kueue"):
        if new and not old:
            yield change(f"{describe(new)} is new", "none", objects=[new])
        elif old and (found := list(edits(old.get("spec"), dig(new, "spec")))):
            is_ours = all(edit.under("config.resources", "logLevel") for edit in found)
            summary = f"{describe(old)}: {in_words(found)}"
            impact, reason = OWN_PODS_RESTART if is_ours else UNKNOWN
            yield change(summary, impact, (), reason, [old], "rolling" if is_ours else None)


_CONFIG = "values.managerConfig.controllerManagerConfigYaml"
_VERDICTS = dict.fromkeys(
    ("values.controllerManager", f"{_CONFIG}.resources", f"{_CONFIG}.waitForPodsReady.timeout"),
    OWN_PODS_RESTART,
)
_VALUES = ValueImpacts(
    compared=lambda install: merge_patch(
        install.values,
        {
            "managerConfig": {
                "controllerManagerConfigYaml": embedded(
                    dig(install.values, *_CONFIG.split(".")[1:])
                )
            }
        },
    ),
    upgrades=(),
    judge=lambda c, edit: look_up(edit, _VERDICTS, UNKNOWN),
    in_daemons=(),
    cluster_wide=(),
)
_KUEUE = controller_only("kueue", used_for="ClusterQueue")
IMPACTS = replace(
    _KUEUE,
    operators={
        "kueue": replace(_KUEUE.operators["kueue"], values=_VALUES),
        **controller_only("certManager", used_for="Certificate").operators,
    },
    classifiers=(_queues, _settings),
)
