"""The NIC driver's image, settings and upgrades."""

from collections.abc import Iterator

from gpufleet.catalog.images import images
from gpufleet.extension import inheritance, shared_rules
from gpufleet.extension.inspection import blame, is_on
from gpufleet.extension.object_checks import SAFEGUARDS, Flaw, lost_variables, needs_packages
from gpufleet.extension.rules import Outcome, Problem, checks_model, checks_outcome, error, warning
from gpufleet.features.gpu.rules.drivers import node_os_of
from gpufleet.features.gpu.rules.final_drivers import final_drivers
from gpufleet.features.network.build.nic_policy import driver_env
from gpufleet.features.network.build.operands import NIC_POLICY_KINDS
from gpufleet.features.network.rules.fabrics import managed_fabrics
from gpufleet.findings import listing
from gpufleet.kube.objects import Object, dig_map, text
from gpufleet.model.cluster import Cluster
from gpufleet.model.pools import MOFED_WAIT_LABEL

_LOWER_CASE_PROXY = ("http_proxy", "https_proxy", "no_proxy")
# For a version that the catalogue does not know.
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


def _drivers(outcome: Outcome) -> Iterator[tuple[Object, str, bool]]:
    """Each policy that installs a NIC driver, with its version and whether NVIDIA built it."""
    path = outcome.cluster.stack.images["ofedDriver"].rpartition(":")[0].partition("/")[2]
    for obj in outcome.built.objects("NicClusterPolicy"):
        if driver := dig_map(obj, "spec", "ofedDriver"):
            # An air gap has moved the image to the mirror by now.
            is_nvidias = f"{text(driver, 'repository')}/{text(driver, 'image')}".endswith(path)
            is_own = outcome.cluster.spec.nic_driver.image or not is_nvidias
            yield obj, text(driver, "version"), not is_own


@checks_outcome(shared_rules.NO_DRIVER_IMAGE)
def nic_driver_images_exist(outcome: Outcome) -> Iterator[Problem]:
    cluster = outcome.cluster
    name = cluster.stack.images["ofedDriver"].rpartition(":")[0]
    for obj, version, is_nvidias in _drivers(outcome):
        if version.endswith(("-amd64", "-arm64")):
            message = "the operator appends the OS and the architecture to this version itself"
            problem = blame(outcome, obj, version, message, "Remove them from its end.")
            is_written = version == cluster.spec.nic_driver.version
            yield problem._replace(path=("nicDriver", "version")) if is_written else problem
        facts = images().get(f"{name}:{version}")
        systems = facts.systems if facts else _NIC_DRIVER_OS
        for pool in cluster.fabric_pools if is_nvidias else ():
            node_os, path = node_os_of(cluster, pool)
            if node_os and not node_os.startswith(tuple(systems)):
                fix = "Set `nicDriver.preinstalled`, or name your own build in `nicDriver.image`."
                fix += f" Images exist for {listing(systems, 12)}."
                yield Problem(path, f"NVIDIA has no NIC driver image for {node_os}", fix)


@checks_outcome(shared_rules.UNSIGNED_DRIVER)
def secure_boot_has_a_signed_image(outcome: Outcome) -> Iterator[Problem]:
    if outcome.cluster.spec.secure_boot and any(theirs for _, _, theirs in _drivers(outcome)):
        fix = "Set `nicDriver.preinstalled`, or name your own signed build in `nicDriver.image`."
        yield Problem(("secureBoot",), "NVIDIA's NIC driver is unsigned", fix)


@checks_outcome(PEERMEM_ALONE)
def peermem_has_a_nic_driver(outcome: Outcome) -> Iterator[Problem]:
    cluster, spec = outcome.cluster, outcome.cluster.spec
    has_existing = any(fabric.mode == "existing" for fabric in spec.fabrics.values())
    is_others = spec.nic_driver.preinstalled or spec.operators.network.manage == "none"
    is_others |= any(outcome.built.origin(obj).place for obj, _, _ in _drivers(outcome))
    # Where others set the NIC driver up, the spec does not tell which nodes have it.
    if is_others or (has_existing and not cluster.fabric_pools):
        return
    on_existing = {workload.pool.name for workload in cluster.workloads.values() if workload.fabric}
    for final in final_drivers(outcome):
        pool, policy = final.pool, dig_map(final.policy, "spec")
        uses_the_hosts = is_on(policy.get("driver", policy), "rdma", "useHostMofed")
        is_off_fabric = not pool.spec.fabrics and pool.name not in on_existing
        if final.driver.peermem and is_off_fabric and not uses_the_hosts:
            message = f"pool {pool.name} is on no fabric, so `peermem` finds no NIC driver there"
            yield final.problem("peermem", message)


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
        names = [name for name in driver_env(cluster) if name not in _LOWER_CASE_PROXY]
        yield from lost_variables(obj, "ofedDriver", names)
