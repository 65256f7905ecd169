"""The GPU Operator's version, and the values of its chart."""

from collections.abc import Iterator
from typing import Any

from gpufleet.extension import versions
from gpufleet.extension.object_checks import checks_values
from gpufleet.extension.rules import Problem, checks_model, error
from gpufleet.extension.shared_rules import VERSION_NOT_SUPPORTED, VERSION_NOT_TESTED
from gpufleet.extension.versions import is_older, release_line
from gpufleet.features.gpu.build.operands import SANDBOX_SECTIONS
from gpufleet.features.gpu.install import operator_line
from gpufleet.kube.objects import dig, dig_map
from gpufleet.model.cluster import Cluster

# The values that only the chart's ClusterPolicy reads, and the spec keys that stand for some.
_POLICY_SECTIONS = {
    "driver": "`driver`",
    "toolkit": "`toolkit` or `distribution`",
    "devicePlugin": "a pool's `sharing`",
    "mig": "a pool's `migStrategy`",
    "migManager": "a pool's `mig`",
    "gdrcopy": "`driver.gdrcopy`",
}
_OTHER_POLICY_SECTIONS = (
    *("cdi", "daemonsets", "dcgm", "dcgmExporter", "gds", "gfd", "hostPaths"),
    *("nodeStatusExporter", "psa", "validator", *SANDBOX_SECTIONS),
)
_POLICY_OPERATOR_KEYS = ("runtimeClass", "use_ocp_driver_toolkit", "defaultGPUMode", "metrics")
# The first chart that can leave the ClusterPolicy to us.
_FIRST_CHART = (26, 7)

POLICY_IN_VALUES = error(
    "policy-in-helm-values",
    reason="gpufleet writes the ClusterPolicy itself, so the chart's values for it do nothing.",
    fix="Use the spec's key for it, or `patches` with `target: {kind: ClusterPolicy}`.",
    source="NVIDIA/gpu-operator deployments/gpu-operator/templates/clusterpolicy.yaml",
)


@checks_model(POLICY_IN_VALUES, on=("kubernetes",))
def values_are_for_the_chart(cluster: Cluster) -> Iterator[Problem]:
    values = cluster.spec.operators.gpu.values if cluster.installs("gpu") else {}
    found = [(key,) for key in values if key in (*_POLICY_SECTIONS, *_OTHER_POLICY_SECTIONS)]
    nested = [("operator", k) for k in dig_map(values, "operator") if k in _POLICY_OPERATOR_KEYS]
    for path in (*found, *nested):
        message = f"the chart makes no ClusterPolicy here, so `{'.'.join(path)}` does nothing"
        key = _POLICY_SECTIONS.get(path[0])
        fix = f"Use {key}, or `patches` with `target: {{kind: ClusterPolicy}}`." if key else None
        yield Problem(("operators", "gpu", "values", *path), message, fix)


@checks_values("gpu")
def chart_makes_no_policy(cluster: Cluster, values: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if cluster.configures("gpu") and dig(values, "clusterPolicy", "deployCR"):
        yield "clusterPolicy.deployCR", "makes a second ClusterPolicy"
    if cluster.configures("gpu") and dig(values, "gpuCluster", "deployCR"):
        yield "gpuCluster.deployCR", "makes a GPUCluster, which excludes a ClusterPolicy"


@checks_model(VERSION_NOT_SUPPORTED, on=("openshift",))
def catalog_has_the_stack(cluster: Cluster) -> Iterator[Problem]:
    spec, (first, last) = cluster.spec, cluster.stack.platforms["openshift"]
    if versions.has_stacks_version(cluster, "gpu") and is_older(spec.version, (first, last)):
        message = f"stack {spec.stack} is for OpenShift {first} to {last}, not {spec.version}"
        yield Problem(("version",), message)


@checks_model(VERSION_NOT_SUPPORTED)
def version_can_be_installed(cluster: Cluster) -> Iterator[Problem]:
    version, path = cluster.spec.operators.gpu.version, ("operators", "gpu", "version")
    if cluster.is_openshift:
        yield from versions.missing_from_channel(cluster, "gpu")
    elif cluster.installs("gpu") and (release_line(version) or _FIRST_CHART) < _FIRST_CHART:
        yield Problem(path, f"chart {version} would make a second ClusterPolicy")


@checks_model(VERSION_NOT_TESTED)
def version_is_of_the_stacks_line(cluster: Cluster) -> Iterator[Problem]:
    stack, gpu = operator_line(cluster.stack), cluster.spec.operators.gpu
    key, pin = ("channel", gpu.channel) if cluster.is_openshift else ("version", gpu.version)
    line = release_line(pin) if cluster.installs("gpu") else None
    if line and line != release_line(stack) and (cluster.is_openshift or line >= _FIRST_CHART):
        yield Problem(("operators", "gpu", key), f"{pin} is not of the stack's line, {stack}")
