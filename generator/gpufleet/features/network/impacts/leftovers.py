"""Where an SR-IOV policy that stays behind is in the way of one in Git."""

from collections.abc import Iterator
from itertools import combinations

from gpufleet.extension.planning.comparison import Clash, Comparison
from gpufleet.extension.planning.edits import folded, in_words
from gpufleet.features.network.impacts import sriov
from gpufleet.kube.objects import identity


def clashes(c: Comparison) -> Iterator[Clash]:
    for group in c.groups:
        claims = sriov.claims(c.after, group.after)
        for text in (*_ports(c, claims), *_resources(c, claims)):
            yield f"{group.title}: {text}", [group]


def _ports(c: Comparison, claims: dict[str, list[sriov.PortRequest]]) -> Iterator[str]:
    shared: dict[str, list[str]] = {}
    for port in claims:
        for one, other in combinations(sriov.on_port(claims, port), 2):
            overlap = max(one.vfs.start, other.vfs.start) < min(one.vfs.stop, other.vfs.stop)
            if overlap and c.differ_in_owner(one.policy, other.policy):
                old = one.policy if identity(one.policy) in c.left else other.policy
                shared.setdefault(port, []).append(old["metadata"]["name"])
    if shared:
        names = in_words(name for names in shared.values() for name in names)
        yield (
            f"two SR-IOV policies would claim {folded(shared)}, since {names} stays. "
            "The operator's webhook refuses the second. Keep the old name with a patch, "
            "or delete the old policy."
        )


def _resources(c: Comparison, claims: dict[str, list[sriov.PortRequest]]) -> Iterator[str]:
    """A rail moves to another port, or to another name of its port, and the old policy stays."""
    each = [(port, claim) for port, own in claims.items() for claim in own]
    in_git = [(port, claim) for port, claim in each if identity(claim.policy) not in c.left]
    ports = {port for port, _ in in_git} | {sriov.ANY_PORT}
    resources = {claim.settings.get("resourceName") for _, claim in in_git}
    stale = {
        port: claim.policy["metadata"]["name"]
        for port, claim in each
        if port not in ports and claim.settings.get("resourceName") in resources
    }
    if stale:
        yield (
            f"the SR-IOV policy {folded(stale.values())} stays, and still feeds a resource from "
            f"{folded(stale)}. Pods may get a VF of the old port; if it is the same port, "
            "two policies claim it. Delete the old policy, which drains the nodes."
        )
