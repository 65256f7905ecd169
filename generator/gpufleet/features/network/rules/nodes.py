"""Fabrics against what the spec tells of the nodes: their number, ports and CNI folders."""

import re
from collections.abc import Iterator

from gpufleet.extension.inspection import blame, is_changed, is_on, texts
from gpufleet.extension.object_checks import final_values
from gpufleet.extension.rules import Outcome, Problem, checks_model, checks_outcome, warning
from gpufleet.extension.shared_rules import ONLY_NODE_DRAINED
from gpufleet.features.network.rules.fabrics import SRIOV_OPERATOR, managed_fabrics
from gpufleet.findings import listing
from gpufleet.kube.objects import describe, dig, text
from gpufleet.model.cluster import Cluster

# The kernel and systemd start an interface's name with its link type.
_NAMES = {
    "infiniband": re.compile(r"ib([0-9]|[opsP][0-9])"),
    "ethernet": re.compile(r"eth[0-9]|en[opsP][0-9]"),
}
_TITLES = {"infiniband": "InfiniBand", "ethernet": "Ethernet"}

WRONG_LINK = warning(
    "port-has-another-link",
    reason="Ports called ib* are InfiniBand, and those called en* or eth* are Ethernet. The SR-IOV "
    "operator would change their firmware's link type, and they would then lose these names.",
    fix="Correct `link`. To change the ports' link type, name them in `pciAddresses`.",
    source=f"{SRIOV_OPERATOR} pkg/vendors/mellanox/mellanox.go; systemd.net-naming-scheme(7)",
)
CNI_FOLDERS = warning(
    "cni-folders-not-set",
    reason="k3s and MicroK8s keep their CNI files in folders of their own. Multus installed in the "
    "usual ones is never called, so pods start without their rails.",
    fix="Set the folders in `operators.network.values`. If your CNI uses /opt/cni/bin and "
    "/etc/cni/net.d, as one that replaces k3s's Flannel does, set those.",
    source="Mellanox/network-operator deployment/network-operator/values.yaml",
)


def _contradiction(link: str, ports: list[str]) -> str | None:
    (other,) = _NAMES.keys() - {link}
    if wrong := [port for port in ports if _NAMES[other].match(port)]:
        return f"is {_TITLES[link]}, but {wrong[0]} is the name of an {_TITLES[other]} port"
    return None


@checks_model(WRONG_LINK)
def ports_are_of_their_link(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.fabric_pools:
        for name in dict.fromkeys(port.fabric for port in pool.ports):
            ports = [port.name for port in pool.ports_on(name)]
            if found := _contradiction(cluster.fabrics[name].spec.link, ports):
                path = (*pool.path, "fabrics", name, "interfaces")
                yield Problem(path, f"fabric {name} {found}")


@checks_outcome(WRONG_LINK)
def policies_keep_the_link(outcome: Outcome) -> Iterator[Problem]:
    policies = outcome.built.objects("SriovNetworkNodePolicy")
    changed, pools = [o for o in policies if is_changed(outcome, o)], outcome.cluster.fabric_pools
    if not changed or any(outcome.is_refused(pool.path, WRONG_LINK) for pool in pools):
        return
    for obj in changed:
        link = {"IB": "infiniband", "ETH": "ethernet"}.get(text(obj, "spec", "linkType").upper())
        ports = texts(dig(obj, "spec", "nicSelector", "pfNames"))
        if link and (found := _contradiction(link, ports)):
            yield blame(outcome, obj, "linkType", f"{describe(obj)} {found}")


@checks_outcome(CNI_FOLDERS, on=("kubernetes",))
def multus_is_where_the_runtime_looks(outcome: Outcome) -> Iterator[Problem]:
    cluster, distribution = outcome.cluster, outcome.cluster.spec.distribution
    attached = [fabric for fabric in managed_fabrics(cluster) if fabric.is_attached]
    if not (cluster.distribution.cni_folders and attached):
        return
    plugins, configs = cluster.distribution.cni_folders
    wanted = {"operator.cniBinDirectory": plugins, "operator.cniNetworkDirectory": configs}
    if cluster.installs("sriov"):
        wanted["sriov-network-operator.operator.cniBinPath"] = plugins
    for values, _ in final_values(outcome, "network"):
        if missing := [key for key in wanted if not dig(values, *key.split("."))]:
            settings = listing(f"`{key}: {wanted[key]}`" for key in missing)
            fix = f"In `operators.network.values`, set {settings}, each as nested keys."
            message = f"fabric {attached[0].name} needs the CNI folders of {distribution}"
            yield Problem(attached[0].path, message, fix)


def _drains(outcome: Outcome) -> bool:
    """Whether the SR-IOV operator or an upgrade of the NIC driver drains nodes."""
    built, chart = outcome.built, ("sriov-network-operator", "sriovOperatorConfig")
    configs = [obj.get("spec") for obj in built.objects("SriovOperatorConfig")]
    if outcome.cluster.installs("sriov"):
        configs += [dig(values, *chart) for values, _ in final_values(outcome, "network")]
    policies = built.objects("NicClusterPolicy")
    upgrades = [dig(obj, "spec", "ofedDriver", "upgradePolicy") for obj in policies]
    return any(not is_on(config, "disableDrain") for config in configs) or any(
        is_on(each, "autoUpgrade") and is_on(each, "drain", "enable") for each in upgrades
    )


@checks_outcome(ONLY_NODE_DRAINED)
def the_only_node_is_not_drained(outcome: Outcome) -> Iterator[Problem]:
    fabrics = [fabric for fabric in managed_fabrics(outcome.cluster) if fabric.spec.drain]
    node = outcome.cluster.only_node
    if node and fabrics and _drains(outcome):
        message = f"fabric {fabrics[0].name} drains {node}, which is the spec's only node"
        fix = "If the cluster has no other worker, set `drain: false`. Otherwise `ignore` this."
        yield Problem(fabrics[0].path, message, fix)
