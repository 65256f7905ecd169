"""Where an SR-IOV policy that stays behind is in the way of one in Git."""

from collections.abc import Iterator
from itertools import combinations

from gpufleet.extension.planning.comparison import Clash, Comparison
from gpufleet.extension.planning.edits import folded, in_words
from gpufleet.extension.planning.nodes import NodeGroup
from gpufleet.features.network.impacts import sriov
from gpufleet.kube.objects import identity


def clashes(c: Comparison) -> Iterator[Clash]:
    for group in c.groups:
        yield from _ports(c, group)
        yield from _resources(c, group)


def _ports(c: Comparison, group: NodeGroup) -> Iterator[Clash]:
    claims = sriov.claims(c.after, group.after)
    shared: dict[str, list[str]] = {}
    for port, own in claims.items():
        sharers = own + (claims.get(sriov.ANY_PORT, []) if port != sriov.ANY_PORT else [])
        for one, other in combinations(sharers, 2):
            overlap = max(one.vfs.start, other.vfs.start) < min(one.vfs.stop, other.vfs.stop)
            if overlap and c.differ_in_owner(one.policy, other.policy):
                old = one.policy if identity(one.policy) in c.left else other.policy
                shared.setdefault(port, []).append(old["metadata"]["name"])
    if shared:
        names = in_words(name for names in shared.values() for name in names)
        text = (
            f"{group.title}: two SR-IOV policies would claim {folded(shared)}, since {names} "
            "stays. The operator's webhook refuses the second. Keep the old name with a patch, "
            "or delete the old policy."
        )
        yield text, [group]


def _resources(c: Comparison, group: NodeGroup) -> Iterator[Clash]:
    """A rail moves to another port, or to another name of its port, and the old policy stays."""
    claims = sriov.claims(c.after, group.after)
    ours = {
        (port, claim.settings.get("resourceName"))
        for port, own in claims.items()
        for claim in own
        if identity(claim.policy) not in c.left
    }
    ports, resources = {port for port, _ in ours}, {resource for _, resource in ours}
    stale = {
        port: claim.policy["metadata"]["name"]
        for port, own in claims.items()
        for claim in own
        if port not in (*ports, sriov.ANY_PORT) and claim.settings.get("resourceName") in resources
    }
    if stale:
        text = (
            f"{group.title}: the SR-IOV policy {folded(stale.values())} stays, and still feeds a "
            f"resource from {folded(stale)}. Pods may get a VF of the old port; if it is the same "
            "port, two policies claim it. Delete the old policy, which drains the nodes."
        )
        yield text, [group]
