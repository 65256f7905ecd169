"""Fills in the keys that a stack, a distribution, a node image or a machine implies.

A key that is written always stands. Rules report one that contradicts what would be implied.
"""

from typing import Any

from msgspec.structs import replace

from gpufleet.catalog.distributions import DISTRIBUTIONS, NodeImage, node_image
from gpufleet.catalog.gpus import find_gpu
from gpufleet.catalog.machines import Machine, find_machine
from gpufleet.catalog.stacks import stacks
from gpufleet.spec import types
from gpufleet.spec.loading import Source

# These have no released output that a default could change.
_LATER_DISTRIBUTIONS = ("eks", "aks", "talos")


def machine_of(pool: types.Pool) -> tuple[str, Machine] | None:
    return find_machine(pool.machine) if pool.machine else None


def with_defaults(spec: types.Spec, source: Source) -> types.Spec:
    if spec.stack:
        spec = _with_drivers(_with_distribution(spec, source), source)
    pools = {name: _pool(spec, source, name) for name in spec.pools}
    fabrics = {name: _fabric(spec, source, name) for name in spec.fabrics}
    return replace(spec, pools=pools, fabrics=fabrics)


def images_of(spec: types.Spec) -> list[NodeImage]:
    return [
        each for pool in spec.pools.values() if (each := node_image(pool.node_os or spec.node_os))
    ]


def images_decide(spec: types.Spec, source: Source) -> bool:
    """False for a spec that rendered before node images were known, and so must not change."""
    if stacks()[spec.stack or ""].defaults.from_distribution:
        return True
    is_own_way = any(source.has("driver", key) for key in ("preinstalled", "image"))
    is_own_way |= spec.operators.gpu.manage == "none" or "no-driver-image" in spec.ignore
    return not is_own_way or source.data.get("distribution") in _LATER_DISTRIBUTIONS


def _with_distribution(spec: types.Spec, source: Source) -> types.Spec:
    if spec.distribution == "generic" and not source.has("distribution"):
        implied = [image.distribution for image in images_of(spec) if image.distribution]
        if implied and images_decide(spec, source):
            spec = replace(spec, distribution=implied[0])
    return replace(spec, node_os=spec.node_os or DISTRIBUTIONS[spec.distribution].node_os)


def _with_drivers(spec: types.Spec, source: Source) -> types.Spec:
    driver, toolkit = spec.driver, spec.toolkit
    if driver.per_pool is None:
        driver = replace(driver, per_pool=stacks()[spec.stack or ""].defaults.per_pool_drivers)
    images = images_of(spec) if images_decide(spec, source) else []
    if images and not source.has("driver", "preinstalled"):
        driver = replace(driver, preinstalled=True)
    comes_with_driver = driver.preinstalled and DISTRIBUTIONS[spec.distribution].host_runtime
    has_toolkit = comes_with_driver or any(image.has_toolkit for image in images)
    if has_toolkit and not source.has("toolkit", "preinstalled"):
        toolkit = replace(toolkit, preinstalled=True)
    return replace(spec, driver=driver, toolkit=toolkit)


def _pool(spec: types.Spec, source: Source, name: str) -> types.Pool:
    pool, implied = spec.pools[name], dict[str, Any]()
    _, machine = machine_of(pool) or ("", None)
    if machine:
        implied |= _hardware(spec, pool, machine)
        implied["fabrics"] = {
            key: _ports(
                ports,
                spec.fabrics.get(key),
                machine,
                source.has("pools", name, "fabrics", key, "vfs"),
            )
            for key, ports in pool.fabrics.items()
        }
    if spec.stack:
        distribution = DISTRIBUTIONS[spec.distribution]
        is_derived = stacks()[spec.stack].defaults.from_distribution
        if is_derived and distribution.taints:
            implied["tolerate"] = list(dict.fromkeys([*pool.tolerate, *distribution.taints]))
        if pool.mig and not source.has("pools", name, "migReboot"):
            card = find_gpu(pool.gpu or implied["gpu"], spec.gpu_models)
            is_virtual = (machine and machine.cloud) or (is_derived and distribution.cloud)
            # Google's installer keeps the driver loaded, whatever the card.
            is_googles = is_derived and distribution.host_driver_folder and spec.driver.preinstalled
            implied["mig_reboot"] = bool(
                is_googles or (is_virtual and card and card[1].mig_needs_reset)
            )
    return replace(pool, **implied) if implied else pool


def _hardware(spec: types.Spec, pool: types.Pool, machine: Machine) -> dict[str, Any]:
    # Slurm's `CPUs` describes the hardware, and slurmd needs none of its own.
    cpus = machine.vcpus if spec.platform == "slurm" else machine.usable_cpus
    memory = machine.usable_memory_gib
    if spec.platform == "workstation":
        cpus = memory = None
    return {
        "gpu": pool.gpu or machine.gpu,
        "gpus_per_node": pool.gpus_per_node or machine.gpus,
        "cpus": pool.cpus or (cpus and str(cpus)),
        "memory": pool.memory or (memory and f"{memory}Gi"),
    }


def _ports(
    ports: types.PoolFabric, fabric: types.Fabric | None, machine: Machine, has_vfs: bool
) -> types.PoolFabric:
    if machine.max_vfs and not has_vfs:
        ports = replace(ports, vfs=min(ports.vfs, machine.max_vfs))
    if fabric is None or not fabric.has_ports or ports.interfaces or ports.pci_addresses:
        return ports
    if fabric.mode == "sriov" or machine.has_virtual_rails:
        # An address outlasts a change of the link type, and a site's own names.
        return replace(
            ports, pci_addresses=[rail.pci for rail in machine.rails if rail.pci] or None
        )
    names = [rail.name for rail in machine.rails if rail.name and fabric.link == machine.link]
    return replace(ports, interfaces=names or None)


def _fabric(spec: types.Spec, source: Source, name: str) -> types.Fabric:
    """Ports whose names are not known can only be offered together."""
    fabric = spec.fabrics[name]
    for pool in spec.pools.values() if fabric.mode == "shared" else ():
        found, ports = machine_of(pool), pool.fabrics.get(name)
        is_unnamed = found and found[1].has_virtual_rails and ports and not ports.interfaces
        if is_unnamed and not source.has("fabrics", name, "perRail"):
            return replace(fabric, per_rail=False)
    return fabric
