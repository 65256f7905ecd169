"""How the DRA driver is installed, beside the device plugin and without GPUs of its own."""

from collections.abc import Iterator
from typing import Annotated, Any

from gpufleet.catalog.stacks import Stack
from gpufleet.extension.building import pull_secret_names, selector_terms
from gpufleet.extension.built import Built
from gpufleet.kube.objects import present, tolerate_all
from gpufleet.kube.selectors import REQUIRED
from gpufleet.markdown import codes
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.operators import Helm, Install
from gpufleet.spec import types
from gpufleet.spec.fields import doc

# The driver manager takes this label away to evict a pod that holds the driver open
# (NVIDIA/k8s-driver-manager cmd/driver-manager/main.go).
EVICTION_LABEL = "nvidia.com/gpu.deploy.client"
OPERATORS_DRIVER = "/run/nvidia/driver"
KUBELET = "/var/lib/kubelet"


class DraOperator(types.Operator, frozen=True, kw_only=True):
    values: Annotated[dict[str, Any], doc("Helm values, merged over ours.")] = {}


def rack_pools(cluster: Cluster) -> list[Pool]:
    return [pool for pool in cluster.pools.values() if pool.spec.nvlink_nodes]


def install(spec: types.Spec, stack: Stack) -> Install | None:
    if "dra" not in stack.charts:
        return None
    return Helm(
        stack.charts["dra"],
        values=_values,
        wait=False,
        # Its controller removes the domains' daemons and finalizers.
        retained=True,
        pulls=lambda cluster, image: True,
        namespace_objects=lambda cluster: [],
    )


def driver_root(cluster: Cluster) -> str:
    if not cluster.spec.driver.preinstalled:
        return OPERATORS_DRIVER
    in_images = (pool.image.driver_folder for pool in rack_pools(cluster) if pool.image)
    return cluster.distribution.host_driver_folder or next(in_images, None) or "/"


def _values(cluster: Cluster) -> dict[str, Any]:
    kubelet = cluster.distribution.kubelet_folder or KUBELET
    # GKE admits the system's priority classes only where a quota allows them.
    priority = {"priorityClassName": ""} if cluster.spec.distribution == "gke" else {}
    plugin = {
        "nodeSelector": {EVICTION_LABEL: "true"},
        "affinity": {"nodeAffinity": {REQUIRED: selector_terms(rack_pools(cluster))}},
        "tolerations": tolerate_all(),
        # The chart's default restarts the plugin on every node at once.
        "updateStrategy": {"rollingUpdate": {"maxUnavailable": "25%"}},
        "kubeletRegistrarDirectoryPath": f"{kubelet}/plugins_registry",
        "kubeletPluginsDirectoryPath": f"{kubelet}/plugins",
    }
    values = {
        "nvidiaDriverRoot": driver_root(cluster),
        "resources": {"gpus": {"enabled": False}},
        "resourceApiVersion": "resource.k8s.io/v1",
        "controller": dict(priority),
        "kubeletPlugin": plugin | priority,
        "imagePullSecrets": pull_secret_names(cluster),
    }
    return present(values)


def prerequisites(cluster: Cluster, built: Built) -> Iterator[str]:
    if not (names := codes(pool.name for pool in rack_pools(cluster))):
        return
    since = "" if cluster.is_openshift else "Kubernetes 1.34.2 or newer, and "
    yield (
        f"For pool {names}: {since}a rack whose NVLink fabric is up, so that each node gets the "
        "label `nvidia.com/gpu.clique`."
    )
    if not cluster.installs("gpu"):
        yield "A GPU Operator of 26.7 or newer, which brings the CRDs of ComputeDomains."
    if cluster.spec.driver.preinstalled:
        yield (
            f"On the nodes of pool {names}: driver 570.158.01 or newer, and the `nvidia-imex` "
            "packages, with `nvidia-imex.service` disabled and masked."
        )
