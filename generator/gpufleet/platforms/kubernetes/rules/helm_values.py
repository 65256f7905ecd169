"""Helm values that do nothing, or that undo what the rest of the tree relies on."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from gpufleet.extension.built import Chart
from gpufleet.extension.inspection import blame
from gpufleet.extension.rules import Outcome, Problem, checks_model, checks_outcome, declare
from gpufleet.kube.objects import Object, dig, dig_map
from gpufleet.model.cluster import Cluster
from gpufleet.model.operators import vf_prefix
from gpufleet.platforms.kubernetes.rules.safeguards import pci_label_flaw, unreached_pool

# The values that only the chart's ClusterPolicy reads, and the spec keys that stand for some.
_POLICY_SECTIONS = {
    "driver": "`driver`",
    "toolkit": "`toolkit` or `distribution`",
    "devicePlugin": "a pool's `sharing`",
    "mig": "a pool's `migStrategy`",
    "migManager": "a pool's `mig`",
    "gdrcopy": "`driver.gdrcopy`",
    **dict.fromkeys(
        (
            *("ccManager", "cdi", "daemonsets", "dcgm", "dcgmExporter", "gds", "gfd", "hostPaths"),
            *("kataManager", "kataSandboxDevicePlugin", "nodeStatusExporter", "psa", "validator"),
            *("sandboxDevicePlugin", "sandboxWorkloads", "vfioManager", "vgpuDeviceManager"),
            "vgpuManager",
        ),
        "",
    ),
}
_POLICY_OPERATOR_KEYS = ("runtimeClass", "use_ocp_driver_toolkit", "defaultGPUMode", "metrics")
_SRIOV = "sriov-network-operator"

POLICY_IN_VALUES = declare(
    "policy-in-helm-values",
    "error",
    reason="gpufleet writes the ClusterPolicy itself, so the chart's values for it do nothing.",
    fix="Use the spec's key for it, or `patches` with `target: {kind: ClusterPolicy}`.",
    source="NVIDIA/gpu-operator deployments/gpu-operator/templates/clusterpolicy.yaml",
)
VALUE_UNDOES_OURS = declare(
    "helm-value-breaks-stack",
    "error",
    reason="The other components rely on this value: on one ClusterPolicy, one NFD, its PCI "
    "labels, and the names of the VF resources.",
    fix="Remove the value.",
    source="the values.yaml of the GPU Operator's, the Network Operator's and NFD's charts",
)


@checks_model(POLICY_IN_VALUES, on=("kubernetes",))
def values_are_for_the_chart(cluster: Cluster) -> Iterator[Problem]:
    values = cluster.spec.operators.gpu.values if cluster.installs("gpu") else {}
    found = [(key,) for key in values if key in _POLICY_SECTIONS]
    nested = [("operator", k) for k in dig_map(values, "operator") if k in _POLICY_OPERATOR_KEYS]
    for path in (*found, *nested):
        message = f"the chart makes no ClusterPolicy here, so `{'.'.join(path)}` does nothing"
        key = _POLICY_SECTIONS.get(path[0])
        fix = f"Use {key}, or `patches` with `target: {{kind: ClusterPolicy}}`." if key else None
        yield Problem(("operators", "gpu", "values", *path), message, fix)


def _releases(outcome: Outcome) -> Iterator[tuple[str, dict[str, Any], Object | None]]:
    """Each chart's final values, with the patched object that holds them if there is one."""
    patched = [obj for obj in outcome.edited if outcome.built.origin(obj).place is None]
    for component in outcome.built.components:
        if isinstance(chart := component.source, Chart):
            values, holder = chart.values, None
            for obj in patched:
                helm = dig_map(obj, "spec", "source", "helm") or dig_map(obj, "spec")
                if helm.get("releaseName") == chart.name:
                    values, holder = dig_map(helm, "values") | dig_map(helm, "valuesObject"), obj
            yield str(component.path[1]), values, holder


def _flaws(cluster: Cluster, key: str, values: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The dotted path of each harmful value, and its effect."""

    def value(path: str) -> Any:
        return dig(values, *path.split("."))

    if key != "nfd" and cluster.installs("nfd") and value("nfd.enabled") is not False:
        yield "nfd.enabled", "installs a second NFD"
    if key == "gpu" and cluster.configures("gpu"):
        if value("clusterPolicy.deployCR"):
            yield "clusterPolicy.deployCR", "makes a second ClusterPolicy"
        if value("gpuCluster.deployCR"):
            yield "gpuCluster.deployCR", "makes a GPUCluster, which excludes a ClusterPolicy"
    if key == "network" and cluster.installs("sriov"):
        prefix, config = f"{_SRIOV}.operator.resourcePrefix", f"{_SRIOV}.sriovOperatorConfig"
        if not value("sriovNetworkOperator.enabled"):
            yield "sriovNetworkOperator.enabled", "leaves the SR-IOV operator out"
        if value(prefix) != vf_prefix(cluster.spec):
            yield prefix, "renames the VF resources; `operators.sriov.resourcePrefix` is for that"
        if value(f"{config}.deploy") is False:
            yield f"{config}.deploy", "leaves out the config without which no policy is applied"
        if any("sriov.capable" in k for k in dig_map(value(config), "configDaemonNodeSelector")):
            effect = "selects on sriov.capable, which NFD sets only after this daemon has run"
            yield f"{config}.configDaemonNodeSelector", effect
    if key == "nfd":
        if flaw := pci_label_flaw(cluster, dig_map(values, "worker", "config")):
            yield "worker.config", flaw
        if pool := unreached_pool(cluster.pools.values(), value("worker.tolerations")):
            yield "worker.tolerations", f"keeps NFD, and so the driver, from pool {pool}"
        if value("postDeleteCleanup"):
            yield "postDeleteCleanup", "strips every node's labels once the release is deleted"


@checks_outcome(VALUE_UNDOES_OURS, on=("kubernetes",))
def values_keep_the_stack_whole(outcome: Outcome) -> Iterator[Problem]:
    cluster = outcome.cluster
    for key, values, holder in _releases(outcome):
        for dotted, effect in _flaws(cluster, key, values):
            steps, message = dotted.split("."), f"this value of `{dotted}` {effect}"
            paths = [("operators", key, "values", *steps)]
            if steps[0] == _SRIOV:
                paths.insert(0, ("operators", "sriov", "values", *steps[1:]))
            written = [path for path in paths if cluster.source.has(*path)]
            if holder and not written:
                yield blame(outcome, holder, steps[-1], message)
            else:
                yield Problem((written or paths)[-1], message)
