"""The images that a ClusterPolicy or an NVIDIADriver names, and whether the operator runs each."""

from typing import Any

from gpufleet.extension.built import Built
from gpufleet.extension.operands import DriverTag, Operand, Operands, image_sections, os_of, selects
from gpufleet.kube.objects import Object, dig, dig_map
from gpufleet.model.cluster import Cluster, Pool

# NVIDIA/gpu-operator controllers/state_manager.go, isStateEnabled, and each section's IsEnabled.
_SANDBOX = (
    "vgpuManager",
    "vgpuDeviceManager",
    "vfioManager",
    "sandboxDevicePlugin",
    "kataSandboxDevicePlugin",
    "ccManager",
)
_DRIVER_SIDECARS = ("gds", "gdrcopy")
_OFF_BY_DEFAULT = (*_SANDBOX, *_DRIVER_SIDECARS, "nodeStatusExporter")
# These get the driver's suffix too (NVIDIA/gpu-operator controllers/object_controls.go,
# resolveDriverTag).
_MODULES = (("gds",), ("gdrcopy",), ("vgpuManager",))


def operands(cluster: Cluster, built: Built, policy: Object) -> Operands:
    kind, spec, pools = policy["kind"], dig_map(policy, "spec"), _pools(cluster, built, policy)
    found = []
    for path, fields in image_sections(spec):
        is_driver = path == (() if kind == "NVIDIADriver" else ("driver",))
        tag = DriverTag(_suffix, is_driver and bool(fields.get("usePrecompiled")), pools)
        runs = bool(pools) and _section_runs(kind, spec, path)
        found.append(Operand(fields, runs, tag if is_driver or path in _MODULES else None))
    return Operands(found, {})


def runs_driver(policy: Object) -> bool:
    """Whether a ClusterPolicy runs a driver itself, rather than the host or an NVIDIADriver."""
    driver = dig_map(policy, "spec", "driver")
    return driver.get("enabled") is not False and not driver.get("useNvidiaDriverCRD")


def _section_runs(kind: str, spec: dict[str, Any], path: tuple[str, ...]) -> bool:
    if not path:
        return True
    section = path[0]
    if kind == "ClusterPolicy":
        if section in ("driver", *_DRIVER_SIDECARS) and not runs_driver({"spec": spec}):
            return False
        if section in _SANDBOX and not dig(spec, "sandboxWorkloads", "enabled"):
            return False
    return bool(dig_map(spec, section).get("enabled", section not in _OFF_BY_DEFAULT))


def _pools(cluster: Cluster, built: Built, policy: Object) -> list[Pool]:
    """The pools whose nodes a policy reaches. All of them, where the spec cannot tell."""
    pools = list(cluster.pools.values())
    if policy["kind"] == "NVIDIADriver" and dig(policy, "spec", "default"):
        others = [other for other in built.objects("NVIDIADriver") if other is not policy]
        return [pool for pool in pools if not any(selects(other, pool) for other in others)]
    return [pool for pool in pools if selects(policy, pool)] or pools


def _suffix(cluster: Cluster, pool: Pool) -> str:
    """The image holds every architecture."""
    node_os = os_of(cluster, pool)
    is_cut = node_os.startswith(tuple(cluster.stack.major_only_os))
    return node_os.partition(".")[0] if is_cut else node_os
