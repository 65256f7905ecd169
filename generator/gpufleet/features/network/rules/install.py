"""The Network Operator's version, and the values of its chart."""

from collections.abc import Iterator
from typing import Any

from gpufleet.extension.object_checks import checks_values
from gpufleet.extension.rules import Problem, checks_model
from gpufleet.extension.shared_rules import VERSION_NOT_SUPPORTED
from gpufleet.extension.versions import has_stacks_version, is_older, missing_from_channel
from gpufleet.features.gpu.rules.install import catalog_has_the_stack
from gpufleet.kube.objects import dig, dig_map
from gpufleet.model.cluster import Cluster
from gpufleet.model.operators import vf_prefix

_SUBCHART = "sriov-network-operator"


@checks_model(VERSION_NOT_SUPPORTED, on=("openshift",))
def catalog_has_the_operator(cluster: Cluster) -> Iterator[Problem]:
    yield from missing_from_channel(cluster, "network")
    version, span = cluster.spec.version, cluster.stack.packages["network"].openshift
    is_missing = span and has_stacks_version(cluster, "network") and is_older(version, span)
    if span and is_missing and not any(catalog_has_the_stack(cluster)):
        first, last = span
        message = f"the stack's Network Operator is for OpenShift {first} to {last}, not {version}"
        fix = "Set `operators.network.channel` to one that your catalog has."
        yield Problem(("version",), message, fix)


@checks_values("network", sriov=_SUBCHART)
def chart_brings_sriov(cluster: Cluster, values: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if not cluster.installs("sriov"):
        return
    config = dig_map(values, _SUBCHART, "sriovOperatorConfig")
    path = f"{_SUBCHART}.sriovOperatorConfig"
    if not dig(values, "sriovNetworkOperator", "enabled"):
        yield "sriovNetworkOperator.enabled", "leaves the SR-IOV operator out"
    if dig(values, _SUBCHART, "operator", "resourcePrefix") != vf_prefix(cluster.spec):
        effect = "renames the VF resources; `operators.sriov.resourcePrefix` is for that"
        yield f"{_SUBCHART}.operator.resourcePrefix", effect
    if config.get("deploy") is False:
        yield f"{path}.deploy", "leaves out the config without which no policy is applied"
    if any("sriov.capable" in key for key in dig_map(config, "configDaemonNodeSelector")):
        effect = "selects on sriov.capable, which NFD sets only after this daemon has run"
        yield f"{path}.configDaemonNodeSelector", effect
