"""When the Network Operator and the SR-IOV operator are needed, and how they are installed."""

from typing import Any

from gpufleet.catalog.stacks import Stack
from gpufleet.features.network.build.sriov import daemon_settings
from gpufleet.kube.merging import merge_patch
from gpufleet.kube.objects import present
from gpufleet.model.cluster import Cluster
from gpufleet.model.operators import Helm, Install, Olm, Subchart, is_sriov_standalone, vf_prefix
from gpufleet.spec import types

# Where the SR-IOV operator's own chart is usually installed.
_STANDALONE = "sriov-network-operator"


def _modes(spec: types.Spec) -> set[str]:
    used = {name for pool in spec.pools.values() for name in pool.fabrics}
    return {f.mode for name, f in spec.fabrics.items() if name in used and f.has_ports}


def needs_network(spec: types.Spec) -> bool:
    # OpenShift brings Multus, IPAM and its own SR-IOV operator.
    is_served = spec.platform == "openshift" and spec.nic_driver.preinstalled
    return bool(_modes(spec) - {"sriov"} if is_served else _modes(spec))


def needs_sriov(spec: types.Spec) -> bool:
    return "sriov" in _modes(spec)


def install_network(spec: types.Spec, stack: Stack) -> Install:
    if spec.platform == "openshift":
        return Olm(stack.packages["network"])
    return Helm(
        stack.charts["network"],
        values=_values,
        wait=True,
        # Its pre-delete hook deletes the SriovOperatorConfig, which owns every node's state.
        retained=True,
        # The chart names the driver's init container, which a host's own driver never needs.
        pulls=lambda cluster, image: (
            not (".ofedDriver." in image.at and spec.nic_driver.preinstalled)
        ),
        namespace_objects=lambda cluster: [],
    )


def install_sriov(spec: types.Spec, stack: Stack) -> Install:
    if spec.platform == "openshift":
        return Olm(stack.packages["sriov"])
    return Subchart("network", _STANDALONE if is_sriov_standalone(spec) else None)


def _values(cluster: Cluster) -> dict[str, Any]:
    secrets = cluster.spec.pull_secrets
    values = {
        "nfd": {"enabled": False, "deployNodeFeatureRules": True},
        "sriovNetworkOperator": {"enabled": cluster.installs("sriov")},
        "imagePullSecrets": list(secrets),
    }
    plugins = None
    if cluster.stack.defaults.from_distribution and cluster.distribution.cni_folders:
        plugins, configs = cluster.distribution.cni_folders
        values["operator"] = {"cniBinDirectory": plugins, "cniNetworkDirectory": configs}
    if cluster.installs("sriov"):
        sriov = {
            "operator": present({"resourcePrefix": vf_prefix(cluster.spec), "cniBinPath": plugins}),
            "sriovOperatorConfig": daemon_settings(cluster),
            "imagePullSecrets": list(secrets),
        }
        own = cluster.spec.operators.sriov.values
        values["sriov-network-operator"] = merge_patch(present(sriov), own, keep_nulls=True)
    return present(values)
