"""The sections of NVIDIA's policies that name an image, and whether the operator runs each."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from gpufleet.catalog.stacks import ChartImage
from gpufleet.extension.built import Built, DriverSuffix
from gpufleet.kube.objects import Object, dig, dig_map
from gpufleet.model.cluster import Cluster, Pool

NIC_POLICY_KINDS = ("NicClusterPolicy", "NicNodePolicy")
POLICY_KINDS = ("ClusterPolicy", "NVIDIADriver", *NIC_POLICY_KINDS)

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


class Operand(NamedTuple):
    # The map that holds `repository`, `image` and `version`.
    fields: dict[str, Any]
    runs: bool
    suffix: DriverSuffix | None
    pools: tuple[str, ...]


def operands(cluster: Cluster, built: Built, policy: Object) -> Iterator[Operand]:
    kind, spec = policy["kind"], dig_map(policy, "spec")
    pools = tuple(pool.name for pool in _pools(cluster, built, policy))
    for path, fields in list(_sections(spec, ())):
        runs = bool(pools) and (kind in NIC_POLICY_KINDS or _gpu_section_runs(kind, spec, path))
        yield Operand(fields, runs, _suffix(kind, path, fields), pools)


def runs_driver(policy: Object) -> bool:
    """Whether a ClusterPolicy runs a driver itself, rather than the host or an NVIDIADriver."""
    driver = dig_map(policy, "spec", "driver")
    return driver.get("enabled") is not False and not driver.get("useNvidiaDriverCRD")


def chart_image_runs(cluster: Cluster, image: ChartImage) -> bool:
    """Each chart names the init container of its driver, which a host's own driver never needs."""
    if image.at == "driver.manager":
        return not cluster.spec.driver.preinstalled
    return ".ofedDriver." not in image.at or not cluster.spec.nic_driver.preinstalled


def _sections(
    fields: dict[str, Any], path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], dict[str, Any]]]:
    if isinstance(fields.get("image"), str) and fields["image"]:
        yield path, fields
    if len(path) < 2:
        for key, inner in fields.items():
            if isinstance(inner, dict):
                yield from _sections(inner, (*path, key))


def _gpu_section_runs(kind: str, spec: dict[str, Any], path: tuple[str, ...]) -> bool:
    if not path:
        return True
    section = path[0]
    if kind == "ClusterPolicy":
        if section in ("driver", *_DRIVER_SIDECARS) and not runs_driver({"spec": spec}):
            return False
        if section in _SANDBOX and not dig(spec, "sandboxWorkloads", "enabled"):
            return False
    return bool(dig_map(spec, section).get("enabled", section not in _OFF_BY_DEFAULT))


def _suffix(kind: str, path: tuple[str, ...], fields: dict[str, Any]) -> DriverSuffix | None:
    if path == ("ofedDriver",):
        return "nic-precompiled" if fields.get("forcePrecompiled") else "nic"
    if path == (() if kind == "NVIDIADriver" else ("driver",)):
        return "gpu-precompiled" if fields.get("usePrecompiled") else "gpu"
    # NVIDIA/gpu-operator controllers/object_controls.go, resolveDriverTag
    return "gpu" if path in (("gds",), ("gdrcopy",), ("vgpuManager",)) else None


def _pools(cluster: Cluster, built: Built, policy: Object) -> list[Pool]:
    """The pools whose nodes a policy reaches. All of them, where the spec cannot tell."""
    pools = list(cluster.pools.values())
    if policy["kind"] == "NicClusterPolicy":
        return cluster.fabric_pools or pools
    if policy["kind"] == "NVIDIADriver" and dig(policy, "spec", "default"):
        others = [other for other in built.objects("NVIDIADriver") if other is not policy]
        return [pool for pool in pools if not any(_selects(other, pool) for other in others)]
    return [pool for pool in pools if _selects(policy, pool)] or pools


def _selects(policy: Object, pool: Pool) -> bool:
    selector = dig_map(policy, "spec", "nodeSelector")
    labels = pool.labels | pool.selector
    return bool(selector) and all(labels.get(key) == value for key, value in selector.items())
