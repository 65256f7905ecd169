"""What changes to the Network and SR-IOV operators, and to their policies and networks, do."""

from gpufleet.extension.planning.comparison import Comparison
from gpufleet.extension.planning.descriptors import FeatureImpacts
from gpufleet.extension.planning.first_sync import FirstSync, with_whole_spec
from gpufleet.features.network.impacts import capacity, install, leftovers, networks, nic, sriov
from gpufleet.kube.kinds import kinds
from gpufleet.kube.objects import Object, text

_POLICIES = ("SriovNetworkNodePolicy", "NicClusterPolicy", "SriovNetworkPoolConfig")
_KINDS = (*_POLICIES, "IPPool", *kinds("network"))


def _first_sync(c: Comparison, sync: FirstSync) -> None:
    sync.if_unseen("SriovNetworkNodePolicy", "reboots these nodes", sriov.groups_with_vfs(c))
    covered = [group for group in c.groups if nic.running(c.after, group.after)]
    sync.if_unseen("NicClusterPolicy", "swaps the NIC driver on these nodes", covered)
    sync.worth_listing += _not_in_use(c, c.before.of(*_KINDS))


def _not_in_use(c: Comparison, objects: list[Object]) -> list[Object]:
    """Without what the spec's `existing` fabrics rely on, which nobody should clean up."""
    fabrics = c.after.cluster.fabrics.values() if c.after.cluster else ()
    existing = [fabric for fabric in fabrics if fabric.spec.mode == "existing"]
    resources = {name.rpartition("/")[2] for each in existing for name in each.spec.resources}
    names = {network.name for each in existing for network in each.networks}

    def is_used(obj: Object) -> bool:
        is_named = obj["kind"] in kinds("network") and obj["metadata"]["name"] in names
        return is_named or text(obj, "spec", "resourceName") in resources

    ipams = " ".join(text(obj, "spec", "ipam") for obj in objects if is_used(obj))
    unused = (obj for obj in objects if not is_used(obj))
    return [o for o in unused if o["kind"] != "IPPool" or f'"{o["metadata"]["name"]}"' not in ipams]


IMPACTS = FeatureImpacts(
    operators={"network": install.NETWORK, "sriov": install.SRIOV},
    classifiers=(sriov.changes, nic.changes, install.daemon_changes, networks.changes),
    field_types={
        "SriovNetwork": {"spec.resourceName": str},
        "SriovIBNetwork": {"spec.resourceName": str},
        "SriovNetworkNodePolicy": {
            "spec.resourceName": str,
            **dict.fromkeys(("spec.numVfs", "spec.priority", "spec.mtu"), int),
            **dict.fromkeys(("spec.nicSelector.pfNames", "spec.nicSelector.rootDevices"), list),
        },
    },
    clashes=(leftovers.clashes,),
    advertised=(capacity.advertised,),
    labels_nodes=lambda cluster: False,
    node_policies=("SriovNetworkNodePolicy",),
    leftovers={"fabrics": ("sriovnetworknodepolicy.yaml",), "nic-policy": ("kustomization.yaml",)},
    worker_pods={},
    dumped=dict.fromkeys((*_KINDS, "SriovOperatorConfig"), with_whole_spec),
    first_sync=(_first_sync,),
)
