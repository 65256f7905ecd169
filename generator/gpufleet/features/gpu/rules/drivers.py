"""The GPU and NIC drivers against the cards, the nodes' OS and each other."""

from __future__ import annotations

from collections.abc import Iterator

from gpufleet.extension.rules import Problem, checks_model, declare
from gpufleet.features.mpi.fields import MpiFields
from gpufleet.findings import KeyPath, listing
from gpufleet.model.cluster import Cluster, Driver, Pool

_DOCS = "NVIDIA/cloud-native-docs gpu-operator/"
_CONTROLS = "NVIDIA/gpu-operator controllers/object_controls.go"
_TURING = (7, 5)
_BLACKWELL = (10, 0)
_FIRST_FOR_BLACKWELL = "570"
_LAST_BEFORE_TURING = "580"
_NIC_DRIVER_OS = ("ubuntu", "rhel", "rhcos", "sles")

WRONG_MODULE = declare(
    "kernel-module-not-for-card",
    "error",
    reason="The open kernel module needs Turing or newer. Grace Hopper and Blackwell need it.",
    fix="Remove `kernelModule`, so that the driver chooses.",
    source="NVIDIA/open-gpu-kernel-modules README.md",
)
WRONG_BRANCH = declare(
    "driver-not-for-card",
    "error",
    reason="A driver knows only the cards of its time, and branch 580 is the last for Volta.",
    fix="Set a `driver.version` that runs the card; with `driver.perPool`, on this pool alone.",
    source=f"{_DOCS}platform-support.rst",
)
NO_IMAGE = declare(
    "driver-image-missing",
    "error",
    reason="NVIDIA builds driver images for whole versions and a few operating systems, and "
    "precompiled ones for Ubuntu alone. The pod would fail to pull.",
    fix="Use `preinstalled: true`, or name your own build in `image`.",
    source=f"{_DOCS}platform-support.rst",
)
MIXED_OS = declare(
    "node-os-differs",
    "error",
    reason="A ClusterPolicy has one driver image for all nodes, built for one OS.",
    fix="Set `driver.perPool: true`, which runs a driver for each OS, or `driver.preinstalled`.",
    source=f"{_DOCS}getting-started.rst",
)
GDRCOPY_PRECOMPILED = declare(
    "gdrcopy-with-precompiled",
    "error",
    reason="The operator refuses GDRCopy beside a precompiled driver, and deploys no driver.",
    fix="Turn off `gdrcopy` or `precompiled`.",
    source=_CONTROLS,
)
PER_POOL = declare(
    "per-pool-driver-unavailable",
    "error",
    reason="A pool can have its own driver only through NVIDIADriver objects, which need "
    "`driver.perPool`, stack 26.7 and a driver that the operator installs.",
    fix="Set `driver.perPool: true`, or move the settings to the cluster's `driver`.",
    source="NVIDIA/gpu-operator controllers/nvidiadriver_controller.go",
    ignorable=False,
)
PEERMEM_ALONE = declare(
    "peermem-without-nic-driver",
    "error",
    reason="With `peermem`, a node that gets no NIC driver waits for one for ever, and never "
    "advertises a GPU.",
    fix="Turn `peermem` off, since DMA-BUF needs none. Or use `driver.perPool`, and turn it on "
    "only for pools on a fabric.",
    source="NVIDIA/k8s-driver-manager cmd/driver-manager/main.go",
)
NO_GPUDIRECT = declare(
    "gpudirect-unavailable",
    "warning",
    reason="DMA-BUF needs the open kernel module. Without it or `peermem`, NCCL copies through "
    "host memory in silence.",
    fix="Set `driver.peermem: true`, use the open module, or set `gpuDirect: false`.",
    source=f"{_DOCS}gpu-operator-rdma.rst",
)
UNSIGNED = declare(
    "secure-boot-unsigned-driver",
    "error",
    reason="A module that is compiled on the node is unsigned, and so is every NIC driver image "
    "of NVIDIA's. Under Secure Boot the kernel refuses them.",
    fix="Use a preinstalled or precompiled GPU driver, and a preinstalled or signed NIC driver.",
    source=f"{_DOCS}precompiled-drivers.rst; Mellanox/network-operator-docs platform-support.rst",
)
NO_ISOLATION = declare(
    "isolation-needs-toolkit",
    "error",
    reason="Isolation is a variable of the toolkit's pod, and a preinstalled toolkit has none.",
    fix="Remove `isolation`, and set accept-nvidia-visible-devices-envvar-when-unprivileged = "
    "false in the hosts' config.toml.",
    source=_CONTROLS,
)


def _drivers(cluster: Cluster) -> Iterator[tuple[Pool, Driver]]:
    """Each pool whose driver gpufleet sets up."""
    for pool in cluster.pools.values() if cluster.configures("gpu") else ():
        is_refused = pool.spec.driver is not None and not cluster.spec.driver.per_pool
        if pool.driver and not pool.driver.preinstalled and not is_refused:
            yield pool, pool.driver


def _setting(cluster: Cluster, pool: Pool, key: str) -> KeyPath:
    """Where a pool's driver gets a setting from; for a default, the pool's card."""
    paths = [(*pool.path, "driver", key), ("driver", key)]
    return next((path for path in paths if cluster.source.has(*path)), (*pool.path, "gpu"))


def _os(cluster: Cluster, pool: Pool) -> tuple[str | None, KeyPath]:
    if pool.spec.node_os:
        return pool.spec.node_os, (*pool.path, "nodeOS")
    return cluster.spec.node_os, ("nodeOS",)


def _os_tag(cluster: Cluster, node_os: str) -> str:
    is_major_only = node_os.startswith(tuple(cluster.stack.major_only_os))
    return node_os.partition(".")[0] if is_major_only else node_os


def _is_nvidias(cluster: Cluster, driver: Driver) -> bool:
    return driver.image == cluster.stack.images["driver"].rpartition(":")[0]


def _installs_nic_driver(cluster: Cluster) -> bool:
    return cluster.configures("network") and not cluster.spec.nic_driver.preinstalled


def _only_module(pool: Pool) -> str | None:
    return pool.gpu.kernel_module or ("proprietary" if pool.gpu.capability < _TURING else None)


@checks_model(WRONG_MODULE)
def modules_run_the_cards(cluster: Cluster) -> Iterator[Problem]:
    for pool, driver in _drivers(cluster):
        if (needed := _only_module(pool)) and driver.kernel_module not in ("auto", needed):
            message = (
                f"the {pool.gpu_id} of pool {pool.name} needs the {needed} kernel module, "
                f"not the {driver.kernel_module} one"
            )
            yield Problem(_setting(cluster, pool, "kernelModule"), message, about=pool.path)


def _is_before(version: str, other: str) -> bool:
    """A branch alone is neither before nor after its own releases."""
    pairs = zip(version.split("."), other.split("."), strict=False)
    return next((int(ours) < int(theirs) for ours, theirs in pairs if ours != theirs), False)


@checks_model(WRONG_BRANCH)
def versions_know_the_cards(cluster: Cluster) -> Iterator[Problem]:
    for pool, driver in _drivers(cluster):
        gpu, version = pool.gpu, driver.version
        first = gpu.oldest_driver or (
            _FIRST_FOR_BLACKWELL if gpu.capability >= _BLACKWELL else None
        )
        last = gpu.newest_driver or (_LAST_BEFORE_TURING if gpu.capability < _TURING else None)
        if version.startswith("sha256:"):
            continue
        if first and _is_before(version, first):
            needs = f"driver {first} or newer"
        elif last and _is_before(last, version):
            needs = f"driver branch {last} or older"
        else:
            continue
        message = f"the {pool.gpu_id} of pool {pool.name} needs {needs}, not {version}"
        yield Problem(_setting(cluster, pool, "version"), message, about=pool.path)


@checks_model(NO_IMAGE)
def gpu_driver_images_exist(cluster: Cluster) -> Iterator[Problem]:
    for pool, driver in _drivers(cluster):
        node_os, os_path = _os(cluster, pool)
        if not _is_nvidias(cluster, driver) or driver.version.startswith("sha256:"):
            continue
        if node_os and _os_tag(cluster, node_os) not in cluster.stack.driver_os:
            known = listing(cluster.stack.driver_os, 12)
            fix = f"Set `driver.preinstalled`. Images exist for {known}."
            yield Problem(os_path, f"NVIDIA has no GPU driver image for {node_os}", fix)
        elif driver.precompiled and (cluster.is_openshift or (node_os or "ubuntu")[:6] != "ubuntu"):
            message = f"NVIDIA has no precompiled driver for {node_os or 'OpenShift'}"
            yield Problem(_setting(cluster, pool, "precompiled"), message)
        elif not driver.precompiled and "." not in driver.version:
            message = f"{driver.version} is a branch, and only precompiled images go by branch"
            fix = "Give a whole version, such as 580.126.20."
            yield Problem(_setting(cluster, pool, "version"), message, fix)


@checks_model(NO_IMAGE)
def nic_driver_images_exist(cluster: Cluster) -> Iterator[Problem]:
    if _installs_nic_driver(cluster) and not cluster.spec.nic_driver.image:
        for pool in cluster.fabric_pools:
            node_os, path = _os(cluster, pool)
            if node_os and not node_os.startswith(_NIC_DRIVER_OS):
                fix = "Set `nicDriver.preinstalled`, or name your own build in `nicDriver.image`."
                yield Problem(path, f"NVIDIA has no NIC driver image for {node_os}", fix)


@checks_model(NO_IMAGE)
def nic_driver_versions_have_no_suffix(cluster: Cluster) -> Iterator[Problem]:
    version = cluster.spec.nic_driver.version or ""
    if _installs_nic_driver(cluster) and version.endswith(("-amd64", "-arm64")):
        message = "the operator appends the OS and the architecture to this version itself"
        yield Problem(("nicDriver", "version"), message, "Remove them from its end.")


@checks_model(MIXED_OS)
def one_driver_has_one_os(cluster: Cluster) -> Iterator[Problem]:
    tags: dict[str, Pool] = {}
    for pool, _ in () if cluster.spec.driver.per_pool else _drivers(cluster):
        node_os, _path = _os(cluster, pool)
        if node_os and (tag := _os_tag(cluster, node_os)) in cluster.stack.driver_os:
            tags.setdefault(tag, pool)
    if len(tags) > 1:
        odd = [pool for pool in tags.values() if pool.spec.node_os][-1]
        found = listing(f"{pool.name} runs {tag}" for tag, pool in tags.items())
        yield Problem((*odd.path, "nodeOS"), f"the pools share one driver, but {found}")


@checks_model(GDRCOPY_PRECOMPILED)
def gdrcopy_can_compile(cluster: Cluster) -> Iterator[Problem]:
    for pool, driver in _drivers(cluster):
        if driver.gdrcopy and driver.precompiled:
            message = "`gdrcopy` does not work with a precompiled driver"
            yield Problem(_setting(cluster, pool, "gdrcopy"), message)


@checks_model(PER_POOL)
def pools_can_have_drivers(cluster: Cluster) -> Iterator[Problem]:
    driver = cluster.spec.driver
    if driver.per_pool and not (driver.preinstalled or cluster.stack.per_pool_drivers):
        message = f"stack {cluster.spec.stack} has no drivers per pool"
        yield Problem(("driver", "perPool"), message, 'Use stack "26.7", or remove `perPool`.')
    for pool in cluster.pools.values():
        path = (*pool.path, "driver")
        if pool.spec.driver is not None and driver.preinstalled:
            message = f"pool {pool.name} has a `driver`, but the hosts' driver is preinstalled"
            yield Problem(path, message, "Remove one of the two.")
        elif pool.spec.driver is not None and not driver.per_pool:
            yield Problem(path, f"the `driver` of pool {pool.name} needs `driver.perPool`")


@checks_model(PEERMEM_ALONE)
def peermem_has_a_nic_driver(cluster: Cluster) -> Iterator[Problem]:
    spec = cluster.spec
    # Where others set the NIC driver up, the spec does not tell which nodes have it.
    if spec.nic_driver.preinstalled or spec.operators.network.manage == "none":
        return
    on_existing = {load.pool.name for load in cluster.workloads.values() if load.fabric}
    has_existing = any(fabric.mode == "existing" for fabric in spec.fabrics.values())
    for pool, driver in () if has_existing and not cluster.fabric_pools else _drivers(cluster):
        if driver.peermem and not pool.spec.fabrics and pool.name not in on_existing:
            message = f"pool {pool.name} is on no fabric, so `peermem` finds no NIC driver there"
            yield Problem(_setting(cluster, pool, "peermem"), message, about=pool.path)


@checks_model(NO_GPUDIRECT)
def gpudirect_has_a_way(cluster: Cluster) -> Iterator[Problem]:
    without = {
        pool.name
        for pool, driver in _drivers(cluster)
        if not driver.peermem and (_only_module(pool) or driver.kernel_module) == "proprietary"
    }
    for load in cluster.workloads.values():
        wants_it = isinstance(load.spec, MpiFields) and load.fabric and load.spec.gpu_direct
        if wants_it and load.pool.name in without:
            message = f"pool {load.pool.name} has the proprietary module and no `peermem`"
            yield Problem((*load.path, "fabric"), f"{load.name} gets no GPUDirect: {message}")


@checks_model(UNSIGNED)
def secure_boot_has_signed_modules(cluster: Cluster) -> Iterator[Problem]:
    if not cluster.spec.secure_boot:
        return
    if pools := [pool.name for pool, driver in _drivers(cluster) if not driver.precompiled]:
        message = f"the GPU driver of pool {listing(pools)} is compiled on the node, and unsigned"
        fix = "Set `driver.precompiled` or `driver.preinstalled`."
        yield Problem(("secureBoot",), message, fix)
    if _installs_nic_driver(cluster) and not cluster.spec.nic_driver.image:
        fix = "Set `nicDriver.preinstalled`, or name your own signed build in `nicDriver.image`."
        yield Problem(("secureBoot",), "NVIDIA's NIC driver is unsigned", fix)


@checks_model(NO_ISOLATION)
def isolation_has_a_toolkit_pod(cluster: Cluster) -> Iterator[Problem]:
    toolkit, path = cluster.spec.toolkit, ("toolkit", "isolation")
    if toolkit.preinstalled and toolkit.isolation and cluster.source.has(*path):
        yield Problem(path, "with a preinstalled toolkit, the hosts decide about isolation")
