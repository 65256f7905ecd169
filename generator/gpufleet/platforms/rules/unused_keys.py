"""Keys that the schema accepts but that do nothing, given the rest of the spec."""

from __future__ import annotations

from collections.abc import Iterator

from gpufleet.extension.inheritance import is_written_here
from gpufleet.extension.rules import Problem, checks_model, declare
from gpufleet.features.mpi.fields import MpiFields
from gpufleet.findings import KeyPath
from gpufleet.model.cluster import Cluster
from gpufleet.spec.validation import dotted

_INSTALL_KEYS = ("version", "repo", "channel", "approval", "values")

NO_EFFECT = declare(
    "key-has-no-effect",
    "error",
    reason="Another key, or the lack of one, leaves this key with nothing to do, so the cluster "
    "would not get what it says. A key that a shared parent sets for other clusters passes.",
    fix="Remove the key, or change the one that the message names.",
    source="gpufleet's spec format",
)
UNUSED = declare(
    "setting-unused",
    "warning",
    reason="Nothing in this cluster needs the part that its own file configures. What a shared "
    "parent sets passes.",
    fix="Remove it, or move it to a shared parent.",
    source="gpufleet's spec format",
)


def _void(cluster: Cluster, path: KeyPath, why: str, switch: KeyPath = ()) -> Iterator[Problem]:
    if is_written_here(cluster, path, beside=switch):
        yield Problem(path, f"{dotted(path)} does nothing {why}")


def _written(cluster: Cluster, section: str) -> list[str]:
    return list(cluster.source.data.get(section, ()))


@checks_model(NO_EFFECT)
def pool_keys(cluster: Cluster) -> Iterator[Problem]:
    rebooting = next((p.name for p in cluster.pools.values() if p.spec.mig_reboot), None)
    for pool in cluster.pools.values():
        reboot = (*pool.path, "migReboot")
        if not pool.spec.mig:
            yield from _void(cluster, (*pool.path, "migStrategy"), "without `mig`")
            if pool.spec.mig_reboot and is_written_here(cluster, reboot):
                fix = "Remove it. While the pool's nodes are leaving MIG, `ignore` this instead."
                yield Problem(reboot, f"{dotted(reboot)} does nothing without `mig`", fix)
        elif rebooting and not pool.spec.mig_reboot:
            yield from _void(cluster, reboot, f"while pool {rebooting} turns it on cluster-wide")
        sharing = pool.spec.sharing
        if sharing and sharing.allow_multiple and not allows_several_shares(cluster, pool.name):
            path = (*pool.path, "sharing", "allowMultiple")
            yield from _void(cluster, path, f"with MPS on stack {cluster.spec.stack}")


def allows_several_shares(cluster: Cluster, pool: str) -> bool:
    """The device plugin of stack 26.3 refuses several MPS shares whatever its config says."""
    sharing = cluster.pools[pool].spec.sharing
    if sharing is None or not sharing.allow_multiple:
        return False
    return sharing.mode != "mps" or cluster.spec.stack != "26.3"


@checks_model(NO_EFFECT)
def port_keys(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values():
        for name in pool.spec.fabrics.keys() & cluster.fabrics.keys():
            mode = cluster.fabrics[name].spec.mode
            keys = ["vfs", "externallyManaged", "policyNames"] if mode != "sriov" else []
            keys += ["interfaces", "pciAddresses"] if mode == "existing" else []
            for key in keys:
                path = (*pool.path, "fabrics", name, key)
                yield from _void(cluster, path, f"in mode {mode}", ("fabrics", name, "mode"))


@checks_model(NO_EFFECT)
def fabric_keys(cluster: Cluster) -> Iterator[Problem]:
    for fabric in cluster.fabrics.values():
        switch = (*fabric.path, "mode")
        if not fabric.is_attached:
            for key in ("exclude", "mtu", "namespace", "networkNames", "gateways", "routes"):
                yield from _void(cluster, (*fabric.path, key), "without `subnets`", switch)
        elif fabric.spec.mode == "shared" and fabric.spec.link == "infiniband":
            why = "on shared InfiniBand, where pods get the port's own MTU"
            yield from _void(cluster, (*fabric.path, "mtu"), why, switch)
        elif fabric.spec.mode == "existing" and not fabric.networks:
            yield from _void(cluster, (*fabric.path, "namespace"), "without `networkNames`", switch)


@checks_model(NO_EFFECT)
def driver_keys(cluster: Cluster) -> Iterator[Problem]:
    spec = cluster.spec
    for section, operator, is_preinstalled, kept in (
        # GDRCopy also tells the device plugin to give pods the host's device.
        ("driver", "gpu", spec.driver.preinstalled, ("preinstalled", "gdrcopy")),
        ("toolkit", "gpu", False, ("preinstalled",)),
        ("nicDriver", "network", spec.nic_driver.preinstalled, ("preinstalled",)),
    ):
        if getattr(spec.operators, operator).manage == "none":
            switch: KeyPath = ("operators", operator, "manage")
            why, kept = f"with `{dotted(switch)}: none`", ("preinstalled",)
        elif is_preinstalled:
            switch, why = (section, "preinstalled"), "beside `preinstalled`"
        else:
            continue
        for key in _written(cluster, section):
            if key not in kept and cluster.source.data[section][key] is not False:
                yield from _void(cluster, (section, key), why, switch)


@checks_model(NO_EFFECT)
def operator_keys(cluster: Cluster) -> Iterator[Problem]:
    for key in _written(cluster, "operators"):
        operator, path = cluster.operators.get(key), ("operators", key)
        manage = getattr(cluster.spec.operators, key).manage
        if operator and not operator.installed:
            # On Kubernetes the SR-IOV operator is installed only with the network chart.
            switch = ("operators", key if manage != "all" else "network", "manage")
            keys = _INSTALL_KEYS + (() if operator.configured else ("policyName",))
            for name in keys:
                why = "for an operator that someone else installs"
                yield from _void(cluster, (*path, name), why, switch)
        elif operator and key == "sriov" and not cluster.is_openshift:
            for name in ("version", "repo"):
                why = "on Kubernetes, where the network chart brings this operator"
                yield from _void(cluster, (*path, name), why, ("platform",))


@checks_model(NO_EFFECT)
def other_keys(cluster: Cluster) -> Iterator[Problem]:
    gitops, proxy = cluster.spec.gitops, cluster.spec.proxy
    if gitops and gitops.source:
        # `repo` still has a use there: the README says what the source must point at.
        yield from _void(cluster, ("gitops", "revision"), "beside `source`, which has its own")
    if proxy and not (proxy.http or proxy.https):
        yield from _void(cluster, ("proxy", "noProxy"), "without `http` or `https`")
    for load in cluster.workloads.values():
        if isinstance(load.spec, MpiFields) and load.spec.gpu_direct and not load.fabric:
            yield from _void(cluster, (*load.path, "gpuDirect"), "without `fabric`")


@checks_model(UNUSED)
def parts_are_needed(cluster: Cluster) -> Iterator[Problem]:
    if not cluster.complete:
        return
    spec = cluster.spec
    used = {name for pool in spec.pools.values() for name in pool.fabrics}
    used |= {load.fabric for load in spec.workloads.values() if load.fabric}
    idle = [f for f in cluster.fabrics.values() if f.name not in used]
    idle = [f for f in idle if f.spec.mode != "existing" and is_written_here(cluster, f.path)]
    for fabric in idle:
        fix = "Add its ports to a pool's `fabrics`, or remove it."
        yield Problem(fabric.path, f"no pool has ports on fabric {fabric.name}", fix)
    if idle:
        return
    for key in _written(cluster, "operators"):
        path = ("operators", key)
        sets_install = any(is_written_here(cluster, (*path, name)) for name in _INSTALL_KEYS)
        if sets_install and key not in cluster.operators:
            yield Problem(path, f"nothing here needs the {key} operator, so it is not installed")
    settings = [key for key in _written(cluster, "nicDriver") if key != "preinstalled"]
    if not cluster.fabric_pools and any(
        is_written_here(cluster, ("nicDriver", k)) for k in settings
    ):
        yield Problem(("nicDriver",), "no pool has ports on a fabric, so there is no NIC driver")
    if spec.proxy and not _downloads(cluster) and is_written_here(cluster, ("proxy",)):
        yield Problem(("proxy",), "no driver is built and no model is downloaded through `proxy`")


def _downloads(cluster: Cluster) -> bool:
    spec = cluster.spec
    return (
        (cluster.configures("gpu") and not spec.driver.preinstalled)
        or (cluster.configures("network") and not spec.nic_driver.preinstalled)
        or any(load.type == "stable-diffusion" for load in spec.workloads.values())
    )
