"""How the GPU Operator is installed."""

from typing import Any

from gpufleet.catalog.stacks import Stack
from gpufleet.kube.objects import Object, make, present
from gpufleet.model.cluster import Cluster
from gpufleet.model.operators import Helm, Install, Olm
from gpufleet.spec import types


def install(spec: types.Spec, stack: Stack) -> Install:
    if spec.platform == "openshift":
        return Olm(stack.packages["gpu"])
    return Helm(
        stack.charts["gpu"],
        values=_values,
        wait=True,
        retained=False,
        # The chart names the driver's init container, which a host's own driver never needs.
        pulls=lambda cluster, image: image.at != "driver.manager" or not spec.driver.preinstalled,
        namespace_objects=_critical_pods_quota,
    )


def operator_line(stack: Stack) -> str:
    """The release line of the stack's GPU Operator, such as 26.7."""
    chart = stack.charts.get("gpu")
    version = chart.version if chart else stack.packages["gpu"].channel
    return ".".join(version.removeprefix("v").split(".")[:2])


def _values(cluster: Cluster) -> dict[str, Any]:
    operator = {
        # The engines apply CRDs themselves, and a hook pod that cannot start holds a sync.
        "upgradeCRD": cluster.spec.gitops is None,
        "imagePullSecrets": list(cluster.spec.pull_secrets),
    }
    left_out = {"clusterPolicy": {"deployCR": False}, "nfd": {"enabled": False}}
    return {**left_out, "operator": present(operator)}


def _critical_pods_quota(cluster: Cluster) -> list[Object]:
    """GKE admits pods of a system priority only where a quota covers them.

    NVIDIA/cloud-native-docs gpu-operator/google-gke.rst. Its figure of 100 pods would stop the
    operands at about 15 nodes, so this one is out of reach.
    """
    if cluster.spec.distribution != "gke":
        return []
    classes = ["system-node-critical", "system-cluster-critical"]
    scope = {"scopeName": "PriorityClass", "operator": "In", "values": classes}
    spec = {"hard": {"pods": "1M"}, "scopeSelector": {"matchExpressions": [scope]}}
    namespace = cluster.operators["gpu"].namespace
    return [make("v1", "ResourceQuota", "gpu-operator-quota", namespace, spec=spec)]


def compiles_driver(cluster: Cluster) -> bool:
    drivers = [cluster.driver, *(pool.driver for pool in cluster.pools.values())]
    compiles = any(each and not (each.preinstalled or each.precompiled) for each in drivers)
    return compiles and not cluster.is_openshift
