"""Whether the platform, the driver and the chart can give a rack's nodes their channels."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

from gpufleet.extension.inheritance import no_effect
from gpufleet.extension.inspection import is_on
from gpufleet.extension.object_checks import (
    Flaw,
    checks_edited,
    checks_values,
    final_values,
    unreached_pool,
)
from gpufleet.extension.rules import Outcome, Problem, checks_model, checks_outcome, error, warning
from gpufleet.extension.shared_rules import NO_EFFECT
from gpufleet.features.gpu.rules.final_drivers import final_drivers, is_before
from gpufleet.features.nvlink.install import EVICTION_LABEL, driver_root, rack_pools
from gpufleet.kube.objects import Object, dig, dig_map, text
from gpufleet.kube.selectors import match, of_pods
from gpufleet.model.cluster import Cluster
from gpufleet.spec.types import Distributed

_DRA = "kubernetes-sigs/dra-driver-nvidia-gpu"
_EXCLUSIVE = ("DynamicMIG", "PassthroughSupport", "NVMLDeviceHealthCheck")

UNAVAILABLE = error(
    "nvlink-unavailable",
    reason="ComputeDomains need cards that NVLink joins, Kubernetes 1.34.2 or OpenShift 4.21, GPU "
    "Operator 26.7 with CDI, and driver 570.158.01. The plugin must find the driver and the "
    "kubelet.",
    fix="Remove `nvlinkNodes`. Jobs then use the network.",
    source=f"{_DRA} cmd/compute-domain-kubelet-plugin/main.go",
)
OLD_DRIVER = warning(
    "nvlink-driver-not-tested",
    reason="ComputeDomains start from driver 570.158.01, but NVIDIA supports them from 580.",
    fix="Use driver 580 or newer.",
    source="NVIDIA/cloud-native-docs gpu-operator/dra-intro-install.rst",
)


def _cluster_flaw(cluster: Cluster) -> tuple[str, str | None] | None:
    version = tuple(map(int, (cluster.spec.version or "").split(".")))
    oldest = (4, 21) if cluster.is_openshift else (1, 34, 2)
    if "dra" not in cluster.operators:
        return f"stack {cluster.spec.stack} has no DRA driver", "Use stack 26.7-2."
    if version < oldest[: len(version)]:
        needed = f"{cluster.platform_title} {'.'.join(map(str, oldest))}"
        return f"it needs {needed} or newer, not {cluster.spec.version}", None
    if not cluster.configures("gpu"):
        return "it needs the GPU Operator's labels", "Use `operators.gpu.manage: config`."
    return None


@checks_model(UNAVAILABLE)
def racks_can_have_domains(cluster: Cluster) -> Iterator[Problem]:
    for pool in rack_pools(cluster):
        flaw = _cluster_flaw(cluster)
        if not pool.gpu.multi_node_nvlink:
            flaw = f"the {pool.gpu_id} has NVLink only within a node, if at all", None
        if flaw:
            message = f"pool {pool.name} cannot have `nvlinkNodes`: {flaw[0]}"
            yield Problem((*pool.path, "nvlinkNodes"), message, flaw[1])


@checks_model(NO_EFFECT)
def nvlink_is_there_to_choose(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads_of(Distributed):
        pool, is_wanted = workload.pool, workload.fields(Distributed).nvlink
        if not pool.gpu.multi_node_nvlink or (is_wanted and not pool.spec.nvlink_nodes):
            why = f"on pool {pool.name}, which has no `nvlinkNodes`"
            yield from no_effect(cluster, (*workload.path, "nvlink"), why)


def _drivers_before(outcome: Outcome, version: str, unless: str = "0") -> Iterator[Problem]:
    for final in final_drivers(outcome) if "dra" in outcome.cluster.operators else ():
        has = final.driver.version
        if final.pool.spec.nvlink_nodes and is_before(has, version) and not is_before(has, unless):
            message = f"NVLink in pool {final.pool.name} needs driver {version}, not {has}"
            yield final.problem("version", message, OLD_DRIVER.fix)


@checks_outcome(UNAVAILABLE)
def drivers_have_domains(outcome: Outcome) -> Iterator[Problem]:
    return _drivers_before(outcome, "570.158.01")


@checks_outcome(OLD_DRIVER)
def drivers_are_supported(outcome: Outcome) -> Iterator[Problem]:
    return _drivers_before(outcome, "580", unless="570.158.01")


@checks_edited(UNAVAILABLE, "ClusterPolicy")
def the_policy_suits_the_plugin(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    for values, _ in final_values(outcome, "dra"):
        for key in ("cdi", "gfd"):
            if not is_on(obj, "spec", key, "enabled", default=True):
                yield key, f"turns off {key}, which ComputeDomains need", "Leave it on."
        root, kubelet = (
            text(obj, "spec", "hostPaths", key) for key in ("driverInstallDir", "kubeletRootDir")
        )
        if root and root != values.get("nvidiaDriverRoot"):
            fix = "Set `nvidiaDriverRoot` in `operators.dra.values` too."
            yield "driverInstallDir", "has its driver elsewhere than the DRA driver looks", fix
        if kubelet and not text(values, "kubeletPlugin", "kubeletPluginsDirectoryPath").startswith(
            kubelet
        ):
            fix = "Set the two folders under `kubeletPlugin` in `operators.dra.values` too."
            yield "kubeletRootDir", "has the kubelet elsewhere than the DRA driver looks", fix


@checks_values("dra")
def values_suit_the_racks(cluster: Cluster, values: dict[str, Any]) -> Iterator[tuple[str, str]]:
    plugin, pools = dig_map(values, "kubeletPlugin"), rack_pools(cluster)
    if dig(values, "resources", "gpus", "enabled") is not False:
        yield "resources.gpus.enabled", "hands out the GPUs that the device plugin hands out too"
    if not is_on(values, "resources", "computeDomains", "enabled", default=True):
        yield "resources.computeDomains.enabled", "leaves the racks without channels"
    if values.get("nvidiaDriverRoot") in ("/", None) and driver_root(cluster) != "/":
        yield "nvidiaDriverRoot", f"misses the driver, which is in {driver_root(cluster)}"
    if dig(plugin, "nodeSelector", EVICTION_LABEL) != "true":
        yield "kubeletPlugin.nodeSelector", "lets the plugin hold the driver open in an upgrade"
    if name := unreached_pool(pools, plugin.get("tolerations")):
        yield "kubeletPlugin.tolerations", f"keeps the plugin from tainted pool {name}"
    selector = of_pods(plugin, dig(plugin, "affinity", "nodeAffinity"))
    for pool in pools:
        labels = pool.selector | pool.labels
        if not match(selector, labels, labels):
            yield "kubeletPlugin", f"keeps the plugin from pool {pool.name}"
    yield from (("featureGates", flaw) for flaw in _gate_flaws(dig_map(values, "featureGates")))


def _gate_flaws(gates: dict[str, Any]) -> Iterator[str]:
    """A wrong pair stops the plugin (pkg/featuregates/featuregates.go)."""
    for one, other in (*combinations(_EXCLUSIVE, 2), ("DynamicMIG", "MPSSupport")):
        if is_on(gates, one) and is_on(gates, other):
            yield f"turns on both {one} and {other}"
    for gate, needed, default in (
        ("DeviceMetadata", "PassthroughSupport", False),
        ("ComputeDomainCliques", "IMEXDaemonsWithDNSNames", True),
    ):
        if is_on(gates, gate, default=default) and not is_on(gates, needed, default=default):
            yield f"has {gate} without {needed}"
