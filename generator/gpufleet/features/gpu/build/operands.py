"""The images that a ClusterPolicy or an NVIDIADriver names, and whether the operator runs each."""

from typing import Any

from gpufleet.extension.built import Built
from gpufleet.extension.operands import DriverTag, Operand, Operands, image_sections, os_of, selects
from gpufleet.kube.objects import Object, dig, dig_map
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.pools import DRIVER_LABEL

# NVIDIA/gpu-operator controllers/state_manager.go, isStateEnabled, and each section's IsEnabled.
SANDBOX = (
    *("vgpuManager", "vgpuDeviceManager", "vfioManager", "ccManager"),
    *("sandboxDevicePlugin", "kataSandboxDevicePlugin"),
)
# They are deployed only with `sandboxWorkloads`, whatever their own `enabled` says.
SANDBOX_SECTIONS = (*SANDBOX, "kataManager", "sandboxWorkloads")
ON_BY_DEFAULT = ("driver", "toolkit", "devicePlugin", "gfd", "dcgm", "dcgmExporter", "migManager")
OFF_BY_DEFAULT = ("nodeStatusExporter", "gds", "gdrcopy")
IN_DRIVER_POD = ("driver", "gds", "gdrcopy")
# These get the driver's suffix too (NVIDIA/gpu-operator controllers/object_controls.go,
# resolveDriverTag).
_MODULES = (("gds",), ("gdrcopy",), ("vgpuManager",))


def operands(cluster: Cluster, built: Built, policy: Object) -> Operands:
    kind, spec, pools = (
        policy["kind"],
        dig_map(policy, "spec"),
        reached_pools(cluster, built, policy),
    )
    found = []
    for path, fields in image_sections(spec):
        is_driver = path == (() if kind == "NVIDIADriver" else ("driver",))
        tag = DriverTag(_suffix, is_driver and bool(fields.get("usePrecompiled")), pools)
        runs = bool(pools) and (not path or _section_runs(kind, spec, path[0]))
        found.append(Operand(fields, runs, tag if is_driver or path in _MODULES else None))
    return Operands(found, {})


def runs_driver(spec: dict[str, Any]) -> bool:
    """Whether a ClusterPolicy runs a driver itself, rather than the host or an NVIDIADriver."""
    driver = dig_map(spec, "driver")
    return driver.get("enabled") is not False and not driver.get("useNvidiaDriverCRD")


def _section_runs(kind: str, spec: dict[str, Any], section: str) -> bool:
    if kind == "ClusterPolicy":
        if section in IN_DRIVER_POD and not runs_driver(spec):
            return False
        if section in SANDBOX and not dig(spec, "sandboxWorkloads", "enabled"):
            return False
    return bool(dig_map(spec, section).get("enabled", section not in (*SANDBOX, *OFF_BY_DEFAULT)))


def reached_pools(cluster: Cluster, built: Built, policy: Object) -> list[Pool]:
    """The pools whose nodes a policy reaches. All of them, where the spec cannot tell."""
    pools = list(cluster.pools.values())
    if policy["kind"] == "NVIDIADriver" and dig(policy, "spec", "default"):
        others = [other for other in built.objects("NVIDIADriver") if other is not policy]
        return [pool for pool in pools if not any(selects(other, pool) for other in others)]
    tried = [pool for pool in pools if is_canary_of(policy, pool)]
    return tried or [pool for pool in pools if selects(policy, pool)] or pools


def is_canary_of(policy: Object, pool: Pool) -> bool:
    selected = dig(policy, "spec", "nodeSelector", DRIVER_LABEL)
    return pool.canary is not None and selected == pool.canary.name


def _suffix(cluster: Cluster, pool: Pool) -> str:
    """The image holds every architecture."""
    return os_tag(cluster, os_of(cluster, pool))


def os_tag(cluster: Cluster, node_os: str) -> str:
    is_major_only = node_os.startswith(tuple(cluster.stack.major_only_os))
    return node_os.partition(".")[0] if is_major_only else node_os
