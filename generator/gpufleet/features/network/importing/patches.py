"""Keeps the site's NIC policy, SR-IOV policies and networks field for field."""

from gpufleet.dumps.reading import Dumped
from gpufleet.extension.importing.differences import Defaults, difference
from gpufleet.extension.importing.draft import Draft
from gpufleet.extension.importing.site import Site
from gpufleet.extension.importing.steps import KindPatching
from gpufleet.extension.importing.values import Data, take
from gpufleet.features.gpu.importing import policy_fields
from gpufleet.features.gpu.importing.patches import driver_difference
from gpufleet.kube.kinds import kinds
from gpufleet.kube.merging import without_nulls
from gpufleet.kube.objects import describe, text

# From the CRDs of Mellanox/network-operator and the SR-IOV operator. Pods are set as the GPU's are.
_DEFAULTS: Defaults = {
    **policy_fields.DEFAULTS,
    ("ofedDriver", "terminationGracePeriodSeconds"): 300,
    ("priority",): 99,
    ("deviceType",): "netdevice",
    ("eSwitchMode",): "legacy",
    ("configurationMode",): "daemon",
    ("logLevel",): "info",
    ("mode",): "bridge",
}
_GONE = (("nvPeerDriver",), ("psp",), ("secondaryNetwork", "ipamPlugin"))


def _exact(site: Site, draft: Draft, dumped: Dumped, ours: Data) -> Data:
    return difference(without_nulls(site.spec_of(dumped)), ours, _DEFAULTS, exact=True)


def _nic_policy(site: Site, draft: Draft, dumped: Dumped, ours: Data) -> Data:
    theirs = without_nulls(site.spec_of(dumped))
    for path in _GONE:
        if take(theirs, *path):
            site.notes.leave(
                f"{'.'.join(path)} of the NicClusterPolicy: the stack's operator has no such field."
            )
    return driver_difference(site, theirs, ours, _DEFAULTS, "ofedDriver")


def _sriov_policy(site: Site, draft: Draft, dumped: Dumped, ours: Data) -> Data:
    theirs = without_nulls(site.spec_of(dumped))
    if any(each.dumped is dumped and each.selector is None for each in draft.selections):
        site.notes.guess(
            f"{describe(dumped.obj)} selects no node, so it gets the selector of the pool that "
            "offers its resource."
        )
        theirs["nodeSelector"] = ours["nodeSelector"]
    # The webhook sets it for InfiniBand.
    theirs.setdefault("isRdma", True)
    if text(theirs, "linkType").lower() == text(ours, "linkType").lower():
        theirs["linkType"] = ours.get("linkType")
    return difference(theirs, ours, _DEFAULTS, exact=True)


KINDS = {
    "NicClusterPolicy": KindPatching(_nic_policy, only_if_there=False, negotiable=False),
    "SriovOperatorConfig": KindPatching(_exact, only_if_there=False, negotiable=False),
    "SriovNetworkNodePolicy": KindPatching(_sriov_policy, only_if_there=True, negotiable=False),
} | {
    kind: KindPatching(_exact, only_if_there=True, negotiable=False)
    for kind in ("SriovNetworkPoolConfig", *kinds("network"), "IPPool")
}
