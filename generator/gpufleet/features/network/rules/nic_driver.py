"""The NIC driver's image, settings and upgrades."""

from collections.abc import Iterator

from gpufleet.extension import inheritance, shared_rules
from gpufleet.extension.building import proxy_env
from gpufleet.extension.object_checks import SAFEGUARDS, Flaw, lost_variables, needs_packages
from gpufleet.extension.rules import Outcome, Problem, checks_model, checks_outcome, error, warning
from gpufleet.features.gpu.rules.drivers import driver_setting, installed_drivers, node_os_of
from gpufleet.features.network.build.operands import NIC_POLICY_KINDS
from gpufleet.features.network.rules.fabrics import managed_fabrics
from gpufleet.kube.objects import Object, dig_map
from gpufleet.model.cluster import Cluster
from gpufleet.model.pools import MOFED_WAIT_LABEL

_NIC_DRIVER_OS = ("ubuntu", "rhel", "rhcos", "sles")

PEERMEM_ALONE = error(
    "peermem-without-nic-driver",
    reason="With `peermem`, a node that gets no NIC driver waits for one for ever, and never "
    "advertises a GPU.",
    fix="Turn `peermem` off, since DMA-BUF needs none. Or use `driver.perPool`, and turn it on "
    "only for pools on a fabric.",
    source="NVIDIA/k8s-driver-manager cmd/driver-manager/main.go",
)
UPGRADE_STALLS = warning(
    "nic-upgrade-on-one-worker",
    reason="`drain: false` says that there is one worker, where an automatic upgrade cannot end.",
    fix="Remove `nicDriver.upgrade.auto`.",
    source="Mellanox/network-operator-docs openshift/deployment-guide-openshift.rst",
)


def _installs_nic_driver(cluster: Cluster) -> bool:
    return cluster.configures("network") and not cluster.spec.nic_driver.preinstalled


inheritance.PROXY_USERS.append(_installs_nic_driver)


@checks_model(shared_rules.NO_DRIVER_IMAGE)
def nic_driver_images_exist(cluster: Cluster) -> Iterator[Problem]:
    if _installs_nic_driver(cluster) and not cluster.spec.nic_driver.image:
        for pool in cluster.fabric_pools:
            node_os, path = node_os_of(cluster, pool)
            if node_os and not node_os.startswith(_NIC_DRIVER_OS):
                fix = "Set `nicDriver.preinstalled`, or name your own build in `nicDriver.image`."
                yield Problem(path, f"NVIDIA has no NIC driver image for {node_os}", fix)


@checks_model(shared_rules.NO_DRIVER_IMAGE)
def nic_driver_versions_have_no_suffix(cluster: Cluster) -> Iterator[Problem]:
    version = cluster.spec.nic_driver.version or ""
    if _installs_nic_driver(cluster) and version.endswith(("-amd64", "-arm64")):
        message = "the operator appends the OS and the architecture to this version itself"
        yield Problem(("nicDriver", "version"), message, "Remove them from its end.")


@checks_model(shared_rules.UNSIGNED_DRIVER)
def secure_boot_has_a_signed_image(cluster: Cluster) -> Iterator[Problem]:
    spec = cluster.spec
    if spec.secure_boot and _installs_nic_driver(cluster) and not spec.nic_driver.image:
        fix = "Set `nicDriver.preinstalled`, or name your own signed build in `nicDriver.image`."
        yield Problem(("secureBoot",), "NVIDIA's NIC driver is unsigned", fix)


@checks_model(PEERMEM_ALONE)
def peermem_has_a_nic_driver(cluster: Cluster) -> Iterator[Problem]:
    spec = cluster.spec
    has_existing = any(fabric.mode == "existing" for fabric in spec.fabrics.values())
    is_others = spec.nic_driver.preinstalled or spec.operators.network.manage == "none"
    # Where others set the NIC driver up, the spec does not tell which nodes have it.
    if is_others or (has_existing and not cluster.fabric_pools):
        return
    on_existing = {workload.pool.name for workload in cluster.workloads.values() if workload.fabric}
    for pool, driver in installed_drivers(cluster):
        if driver.peermem and not pool.spec.fabrics and pool.name not in on_existing:
            message = f"pool {pool.name} is on no fabric, so `peermem` finds no NIC driver there"
            yield Problem(driver_setting(cluster, pool, "peermem"), message, about=pool.path)


@checks_model(UPGRADE_STALLS)
def nic_upgrades_can_drain(cluster: Cluster) -> Iterator[Problem]:
    driver = cluster.spec.nic_driver
    undrained = [fabric.name for fabric in managed_fabrics(cluster) if not fabric.spec.drain]
    if undrained and driver.upgrade.auto and not driver.preinstalled:
        message = f"the NIC driver upgrades itself, but fabric {undrained[0]} has `drain: false`"
        yield Problem(("nicDriver", "upgrade", "auto"), message)


@checks_model(shared_rules.NO_EFFECT)
def nic_driver_keys_have_an_effect(cluster: Cluster) -> Iterator[Problem]:
    kept = () if cluster.spec.nic_driver.preinstalled else None
    return inheritance.unused_section_keys(cluster, "nicDriver", "network", kept)


@checks_model(shared_rules.UNUSED)
def nic_driver_is_needed(cluster: Cluster) -> Iterator[Problem]:
    keys = set(inheritance.written_keys(cluster, "nicDriver")) - {"preinstalled"}
    is_set_here = any(inheritance.is_written_here(cluster, ("nicDriver", key)) for key in keys)
    is_unneeded = is_set_here and cluster.complete and not cluster.fabric_pools
    if is_unneeded and not inheritance.idle_fabrics(cluster):
        yield Problem(("nicDriver",), "no pool has ports on a fabric, so there is no NIC driver")


@checks_model(shared_rules.RESERVED_LABEL)
def wait_label_is_the_operators(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values():
        for key in (key for key in pool.spec.labels if key.startswith(MOFED_WAIT_LABEL)):
            yield Problem((*pool.path, "labels", key), f"an operator sets the label {key} itself")


@checks_outcome(shared_rules.NO_PACKAGES)
def nic_driver_has_a_package_mirror(outcome: Outcome) -> Iterator[Problem]:
    spec = outcome.cluster.spec
    for obj in outcome.built.objects(*NIC_POLICY_KINDS) if spec.airgap else ():
        driver = dig_map(obj, "spec", "ofedDriver")
        # A digest, and an image that is signed for Secure Boot, hold built modules.
        is_built = (
            driver.get("forcePrecompiled")
            or str(driver.get("version")).startswith("sha256:")
            or (spec.secure_boot and spec.nic_driver.image)
        )
        if driver and not is_built and not driver.get("repoConfig"):
            yield needs_packages(outcome, obj, "NIC")


@SAFEGUARDS.append
def nic_driver_keeps_its_variables(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    if obj["kind"] == "NicClusterPolicy":
        cluster = outcome.cluster
        names = [*filter(str.isupper, proxy_env(cluster)), *cluster.spec.nic_driver.env]
        yield from lost_variables(obj, "ofedDriver", dict.fromkeys(names))
