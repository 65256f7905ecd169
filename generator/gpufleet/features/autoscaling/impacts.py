"""Which edits make an autoscaler replace nodes: kubernetes-sigs/karpenter pkg/apis/v1/nodepool.go,
`Hash`, and aws/karpenter-provider-aws pkg/apis/v1/ec2nodeclass.go.
"""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from gpufleet.extension.planning.changes import Change, Impact, Pace, by_limit
from gpufleet.extension.planning.comparison import Comparison, change
from gpufleet.extension.planning.descriptors import NO_IMPACTS
from gpufleet.extension.planning.edits import Edit, edits, in_words, without_defaults
from gpufleet.extension.planning.first_sync import with_whole_spec
from gpufleet.extension.planning.nodes import NodeGroup
from gpufleet.features.autoscaling.prerequisites import node_group
from gpufleet.kube.objects import Object, describe, dig, dig_map, dig_maps

_DEFAULTS = {
    "template": {"spec": {"expireAfter": "720h"}},
    "disruption": {
        "consolidationPolicy": "WhenEmptyOrUnderutilized",
        "consolidateAfter": "0s",
        "budgets": [{"nodes": "10%"}],
    },
}
_REQUIREMENTS = "template.spec.requirements"
_REPLACED = (
    "Karpenter drains and replaces every node of the pool, by default a tenth at a time. A node "
    "whose pods are marked do-not-disrupt waits until they end."
)
_REASONS: dict[Impact, str] = {
    "reboot": _REPLACED,
    "drain": "Karpenter may now evict pods in order to remove or replace nodes.",
    "none": "No node is replaced.",
}


def _pace(node_pool: Object, groups: list[NodeGroup]) -> Pace:
    """The strictest of the budgets that always hold."""
    budgets = dig_maps(node_pool, "spec", "disruption", "budgets") or [{"nodes": "10%"}]
    always = [
        each.get("nodes", "10%")
        for each in budgets
        if "schedule" not in each and "Drifted" in str(each.get("reasons", "Drifted"))
    ]
    size = max((group.pool_size for group in groups), default=2)
    return "rolling" if any(by_limit(limit, size) == "rolling" for limit in always) else "at-once"


def _groups(c: Comparison, node_pool: Object) -> list[NodeGroup]:
    name = node_pool["metadata"]["name"]
    return [g for g in c.groups if name in (g.before.pool_name, g.after.pool_name)]


def _on_its_nodes(
    c: Comparison, node_pool: Object, summary: str, impact: Impact, reason: str, obj: Object
) -> Change:
    groups = [] if impact == "none" else _groups(c, node_pool)
    pace = "at-once" if impact == "delete" else _pace(node_pool, groups)
    found = change(summary, impact, groups, reason, [obj], pace)
    if groups or impact == "none":
        return found
    return replace(found, unnamed=(f"the nodes of {describe(node_pool)}",))


def _only_widens(old: Object, new: Object) -> bool:
    """Whether every node that fitted the old requirements fits the new."""
    was, now = (dig_maps(obj, "spec", *_REQUIREMENTS.split(".")) for obj in (old, new))

    def is_implied(test: dict[str, Any]) -> bool:
        same = [t for t in was if (t.get("key"), t.get("operator")) == (test.get("key"), "In")]
        allowed = test.get("values") if test.get("operator") == "In" else None
        if not isinstance(allowed, list):
            return test in was
        return any(
            isinstance(t.get("values"), list) and all(v in allowed for v in t["values"])
            for t in same
        )

    return all(map(is_implied, now))


def _impact(edit: Edit, old: Object, new: Object) -> Impact:
    if edit.under(_REQUIREMENTS):
        return "none" if _only_widens(old, new) else "reboot"
    if edit.under("template"):
        return "reboot"
    if edit.under("disruption"):
        spares_pods = dig(new, "spec", "disruption", "consolidationPolicy") == "WhenEmpty"
        # A wider budget lets a replacement go ahead that was waiting.
        return "none" if spares_pods and not edit.under("disruption.budgets") else "drain"
    return "none" if edit.under("limits", "weight") else "unknown"


def _short(edit: Edit) -> Edit:
    return edit._replace(
        path=tuple(s for s in edit.path if s not in ("template", "spec", "metadata")) or edit.path
    )


def _node_pools(c: Comparison) -> Iterator[Change]:
    for old, new in c.pairs("NodePool"):
        if old and new:
            alike: dict[Impact, list[Edit]] = {}
            for edit in edits(
                *(without_defaults(dig_map(o, "spec"), _DEFAULTS) for o in (old, new))
            ):
                alike.setdefault(_impact(edit, old, new), []).append(_short(edit))
            for impact, found in alike.items():
                verb = " replaces its nodes" if impact == "reboot" else ""
                summary = f"{describe(new)}{verb}: {in_words(found)}"
                yield _on_its_nodes(c, new, summary, impact, _REASONS.get(impact, ""), new)
        elif old:
            reason = "Karpenter drains and terminates all of its nodes."
            yield _on_its_nodes(c, old, f"{describe(old)} is deleted", "delete", reason, old)
        elif new:
            reason = "Karpenter launches its nodes once pods wait for them."
            yield change(f"{describe(new)} is new", "none", (), reason, [new])


def _overlays(c: Comparison) -> Iterator[Change]:
    for old, new in c.pairs("NodeOverlay"):
        if (found := list(edits(dig(old, "spec"), dig(new, "spec")))) and (obj := new or old):
            # Another price can make Karpenter move pods to a cheaper node.
            is_quiet = not any(edit.under("price", "priceAdjustment") for edit in found)
            what = f": {in_words(found)}" if old and new else " is new" if new else " is deleted"
            reason = "It changes only how many nodes Karpenter launches." if is_quiet else ""
            yield change(
                f"{describe(obj)}{what}", "none" if is_quiet else "unknown", (), reason, [obj]
            )


def _node_classes(c: Comparison) -> Iterator[Change]:
    """A selector replaces only the nodes that it no longer matches, which may be all."""
    for old, new in c.pairs("EC2NodeClass"):
        if old and new and (found := list(edits(old.get("spec"), new.get("spec")))):
            # A value may be user data, which a comment on a pull request should not hold.
            summary = (
                f"{describe(new)} replaces its nodes: "
                f"{in_words(e.path[0] for e in found if e.path)}"
            )
            name = new["metadata"]["name"]
            users = [
                p
                for p in c.after.of("NodePool")
                if dig(p, "spec", "template", "spec", "nodeClassRef", "name") == name
            ]
            for node_pool in users:
                yield _on_its_nodes(c, node_pool, summary, "reboot", _REPLACED, new)
            others = (f"the nodes of any other NodePool that uses {describe(new)}",)
            yield Change(summary, "reboot", (), others, _REPLACED, (describe(new),), "rolling")
        elif old and not new:
            reason = "It stays until its last node is gone, and no new node can be launched."
            yield change(f"{describe(old)} is deleted", "delete", (), reason, [old])
        elif new and not old:
            yield change(f"{describe(new)} is new", "none", objects=[new])


def _node_groups(c: Comparison) -> Iterator[Change]:
    """A cloud's own groups are not in Git, so only the specs tell."""
    before, after = c.before.cluster, c.after.cluster
    for name, pool in after.pools.items() if before and after else ():
        was = before.pools.get(name) if before else None
        if not (before and after and was and pool.spec.autoscale and not pool.node_class):
            continue
        if was.spec.autoscale and node_group(before, was) == node_group(after, pool):
            continue
        old, new = ((p.machine_id, p.spec.autoscale and p.spec.autoscale.zone) for p in (was, pool))
        groups = [group for group in c.groups if group.after.pool_name == name]
        reason = "No sync reaches it. The cluster's README says what it needs now."
        if old != new:
            summary = f"pool {name}: replace its node group by hand, for another machine or zone"
            yield change(summary, "reboot", groups, reason, pace="manual")
        else:
            yield change(f"pool {name}: update its node group by hand", "none", groups, reason)


IMPACTS = replace(
    NO_IMPACTS,
    classifiers=(_node_pools, _overlays, _node_classes, _node_groups),
    dumped=dict.fromkeys(("NodePool", "NodeOverlay"), with_whole_spec),
)
