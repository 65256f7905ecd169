"""The GPU driver and the toolkit against the cards and the nodes' OS."""

from collections.abc import Iterator

from gpufleet.catalog.images import images
from gpufleet.extension import shared_rules
from gpufleet.extension.inheritance import PROXY_USERS, unused_section_keys
from gpufleet.extension.object_checks import needs_packages
from gpufleet.extension.rules import Outcome, Problem, checks_model, checks_outcome, error, warning
from gpufleet.features.gpu.build.operands import os_tag
from gpufleet.features.gpu.rules.final_drivers import (
    FinalDriver,
    driver_policies,
    final_drivers,
    is_before,
    lacks_per_pool,
)
from gpufleet.findings import KeyPath, listing
from gpufleet.model.cluster import Cluster, Driver, Pool

_DOCS = "NVIDIA/cloud-native-docs gpu-operator/"
_CONTROLS = "NVIDIA/gpu-operator controllers/object_controls.go"
_TURING = (7, 5)
_BLACKWELL = (10, 0)
_FIRST_FOR_BLACKWELL = "570"
_LAST_BEFORE_TURING = "580"

WRONG_MODULE = error(
    "kernel-module-not-for-card",
    reason="The open kernel module needs Turing or newer. Grace Hopper and Blackwell need it.",
    fix="Remove `kernelModule`, so that the driver chooses.",
    source="NVIDIA/open-gpu-kernel-modules README.md",
)
WRONG_BRANCH = error(
    "driver-not-for-card",
    reason="A driver knows only the cards of its time, and branch 580 is the last for Volta.",
    fix="Set a `driver.version` that runs the card; with `driver.perPool`, on this pool alone.",
    source=f"{_DOCS}platform-support.rst",
)
OLDER_THAN_ITS_OS = warning(
    "driver-older-than-os",
    reason="NVIDIA does not build old drivers for a new system, so the driver's pod fails to pull.",
    fix="Use a newer `driver.version`, or name your own build in `driver.image`.",
    source="NVIDIA/gpu-driver-container .common-ci.yml",
)
MIXED_OS = error(
    "node-os-differs",
    reason="A ClusterPolicy has one driver image for all nodes, built for one OS.",
    fix="Set `driver.perPool: true`, which runs a driver for each OS, or `driver.preinstalled`.",
    source=f"{_DOCS}getting-started.rst",
)
GDRCOPY_PRECOMPILED = error(
    "gdrcopy-with-precompiled",
    reason="The operator refuses GDRCopy beside a precompiled driver, and deploys no driver.",
    fix="Turn off `gdrcopy` or `precompiled`.",
    source=_CONTROLS,
)
PER_POOL = error(
    "per-pool-driver-unavailable",
    reason="A pool can have its own driver only through NVIDIADriver objects, which need "
    "`driver.perPool`, stack 26.7 or newer, and a driver that the operator installs.",
    fix="Set `driver.perPool: true`, or move the settings to the cluster's `driver`.",
    source="NVIDIA/gpu-operator controllers/nvidiadriver_controller.go",
    ignorable=False,
)
NO_ISOLATION = error(
    "isolation-needs-toolkit",
    reason="Isolation is a variable of the toolkit's pod, and a preinstalled toolkit has none.",
    fix="Remove `isolation`, and set accept-nvidia-visible-devices-envvar-when-unprivileged = "
    "false in the hosts' config.toml.",
    source=_CONTROLS,
)


def _installed_drivers(cluster: Cluster) -> Iterator[tuple[Pool, Driver]]:
    """Each pool whose driver gpufleet sets up."""
    for pool in cluster.pools.values() if cluster.configures("gpu") else ():
        if pool.driver and not pool.driver.preinstalled and not lacks_per_pool(cluster, pool):
            yield pool, pool.driver


def node_os_of(cluster: Cluster, pool: Pool) -> tuple[str | None, KeyPath]:
    if pool.spec.node_os:
        return pool.spec.node_os, (*pool.path, "nodeOS")
    return cluster.spec.node_os, ("nodeOS",)


def required_module(pool: Pool) -> str | None:
    return pool.gpu.kernel_module or ("proprietary" if pool.gpu.capability < _TURING else None)


@checks_outcome(WRONG_MODULE)
def modules_run_the_cards(outcome: Outcome) -> Iterator[Problem]:
    for final in final_drivers(outcome):
        pool, module = final.pool, final.driver.kernel_module
        if (needed := required_module(pool)) and module not in ("auto", needed):
            needs = f"the {needed} kernel module, not the {module} one"
            yield final.problem(
                "kernelModule", f"the {pool.gpu_id} of pool {pool.name} needs {needs}"
            )


@checks_outcome(WRONG_BRANCH)
def versions_know_the_cards(outcome: Outcome) -> Iterator[Problem]:
    for final in final_drivers(outcome):
        pool, version = final.pool, final.driver.version
        gpu, capability = pool.gpu, pool.gpu.capability
        first = gpu.oldest_driver or (_FIRST_FOR_BLACKWELL if capability >= _BLACKWELL else None)
        last = gpu.newest_driver or (_LAST_BEFORE_TURING if capability < _TURING else None)
        if first and is_before(version, first):
            needs = f"driver {first} or newer"
        elif last and is_before(last, version):
            needs = f"driver branch {last} or older"
        else:
            continue
        message = f"the {pool.gpu_id} of pool {pool.name} needs {needs}, not {version}"
        yield final.problem("version", message)


def _nvidias_builds(outcome: Outcome) -> Iterator[FinalDriver]:
    """The drivers whose tag the operator completes, and looks for among NVIDIA's images."""
    image = outcome.cluster.stack.images["driver"].rpartition(":")[0]
    for final in final_drivers(outcome):
        if final.driver.image == image and not final.driver.version.startswith("sha256:"):
            yield final


@checks_outcome(shared_rules.NO_DRIVER_IMAGE)
def gpu_driver_images_exist(outcome: Outcome) -> Iterator[Problem]:
    cluster = outcome.cluster
    for final in _nvidias_builds(outcome):
        driver, (node_os, os_path) = final.driver, node_os_of(cluster, final.pool)
        if final.pool.image:
            continue
        if node_os and os_tag(cluster, node_os) not in cluster.stack.driver_os:
            known = listing(cluster.stack.driver_os, 12)
            fix = f"Set `driver.preinstalled`. Images exist for {known}."
            yield Problem(os_path, f"NVIDIA has no GPU driver image for {node_os}", fix)
        elif driver.precompiled and (cluster.is_openshift or (node_os or "ubuntu")[:6] != "ubuntu"):
            message = f"NVIDIA has no precompiled driver for {node_os or 'OpenShift'}"
            yield final.problem("precompiled", message)
        elif not driver.precompiled and "." not in driver.version:
            message = f"{driver.version} is a branch, and only precompiled images go by branch"
            yield final.problem("version", message, "Give a whole version, such as 580.126.20.")
        elif "-" in driver.version:
            message = "the operator appends the OS to this version itself"
            yield final.problem("version", message, "Remove it from the version's end.")


@checks_outcome(OLDER_THAN_ITS_OS, on=("kubernetes",))
def drivers_were_built_for_the_os(outcome: Outcome) -> Iterator[Problem]:
    for final in _nvidias_builds(outcome):
        node_os, version = node_os_of(outcome.cluster, final.pool)[0], final.driver.version
        tag = os_tag(outcome.cluster, node_os or "")
        first = images()[final.driver.image].oldest_version.get(tag)
        if first and is_before(version, first):
            message = f"NVIDIA's driver images for {tag} start at {first}, so none has {version}"
            yield final.problem("version", message)


@checks_model(MIXED_OS)
def one_driver_has_one_os(cluster: Cluster) -> Iterator[Problem]:
    tags: dict[str, Pool] = {}
    for pool, _ in () if cluster.spec.driver.per_pool else _installed_drivers(cluster):
        node_os, _path = node_os_of(cluster, pool)
        if node_os and (tag := os_tag(cluster, node_os)) in cluster.stack.driver_os:
            tags.setdefault(tag, pool)
    if len(tags) > 1:
        odd = [pool for pool in tags.values() if pool.spec.node_os][-1]
        found = listing(f"{pool.name} runs {tag}" for tag, pool in tags.items())
        yield Problem((*odd.path, "nodeOS"), f"the pools share one driver, but {found}")


@checks_model(GDRCOPY_PRECOMPILED)
def gdrcopy_can_compile(cluster: Cluster) -> Iterator[Problem]:
    for pool, driver in _installed_drivers(cluster):
        if driver.gdrcopy and driver.precompiled:
            message = "`gdrcopy` does not work with a precompiled driver"
            own = (*pool.path, "driver", "gdrcopy")
            yield Problem(own if cluster.source.has(*own) else ("driver", "gdrcopy"), message)


@checks_model(PER_POOL)
def pools_can_have_drivers(cluster: Cluster) -> Iterator[Problem]:
    driver = cluster.spec.driver
    if driver.per_pool and not (driver.preinstalled or cluster.stack.per_pool_drivers):
        message = f"stack {cluster.spec.stack} has no drivers per pool"
        yield Problem(("driver", "perPool"), message, 'Use stack "26.7-2", or remove `perPool`.')
    for pool in cluster.pools.values():
        path = (*pool.path, "driver")
        if pool.spec.driver is not None and driver.preinstalled:
            message = f"pool {pool.name} has a `driver`, but the hosts' driver is preinstalled"
            yield Problem(path, message, "Remove one of the two.")
        elif lacks_per_pool(cluster, pool):
            yield Problem(path, f"the `driver` of pool {pool.name} needs `driver.perPool`")


@checks_outcome(shared_rules.UNSIGNED_DRIVER)
def secure_boot_has_signed_modules(outcome: Outcome) -> Iterator[Problem]:
    drivers = final_drivers(outcome) if outcome.cluster.spec.secure_boot else ()
    if pools := [final.pool.name for final in drivers if not final.driver.precompiled]:
        message = f"the GPU driver of pool {listing(pools)} is compiled on the node, and unsigned"
        fix = "Set `driver.precompiled` or `driver.preinstalled`."
        yield Problem(("secureBoot",), message, fix)


@checks_model(NO_ISOLATION)
def isolation_has_a_toolkit_pod(cluster: Cluster) -> Iterator[Problem]:
    toolkit, path = cluster.spec.toolkit, ("toolkit", "isolation")
    if toolkit.preinstalled and toolkit.isolation and cluster.source.has(*path):
        yield Problem(path, "with a preinstalled toolkit, the hosts decide about isolation")


@checks_model(shared_rules.NO_EFFECT)
def driver_keys_have_an_effect(cluster: Cluster) -> Iterator[Problem]:
    # GDRCopy also tells the device plugin to give pods the host's device.
    kept = ("gdrcopy",) if cluster.spec.driver.preinstalled else None
    images = [pool.image for pool in cluster.pools.values() if pool.image]
    cause = f"on {images[0].title}, which brings its own driver" if images else None
    yield from unused_section_keys(cluster, "driver", "gpu", kept, cause)
    yield from unused_section_keys(cluster, "toolkit", "gpu", None)


@checks_model(shared_rules.NAME_TOO_LONG)
def pool_driver_names_fit(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values() if cluster.spec.driver.per_pool else ():
        if pool.driver_selector or pool.canary:
            # The operator labels each node with the name of its NVIDIADriver.
            name = pool.canary.name if pool.canary else f"pool-{pool.name}"
            subject, limit = f"the NVIDIADriver {name}", shared_rules.LABEL_LENGTH
            yield from shared_rules.too_long(pool.path, subject, len(name), limit)


@checks_outcome(shared_rules.NO_PACKAGES, on=("kubernetes",))
def driver_has_a_package_mirror(outcome: Outcome) -> Iterator[Problem]:
    """On OpenShift the Driver Toolkit has the headers."""
    for obj, driver in driver_policies(outcome):
        has_modules = driver.get("usePrecompiled") or driver.get("repoConfig")
        if outcome.cluster.spec.airgap and not has_modules:
            yield needs_packages(outcome, obj, "GPU")


PROXY_USERS.append(
    lambda cluster: cluster.configures("gpu") and not cluster.spec.driver.preinstalled
)
