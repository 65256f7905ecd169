"""How NFD is installed, and what the nodes need for it."""

from collections.abc import Iterator
from typing import Any

from gpufleet.catalog.stacks import Stack
from gpufleet.extension.building import pull_secret_names
from gpufleet.extension.built import Built
from gpufleet.features.nfd.build import enables_taints, tainted_pools, worker_config
from gpufleet.kube.objects import present, tolerate_all
from gpufleet.markdown import codes
from gpufleet.model.cluster import Cluster
from gpufleet.model.operators import Helm, Install, Olm
from gpufleet.spec import types


def install(spec: types.Spec, stack: Stack) -> Install:
    if spec.platform == "openshift":
        return Olm(stack.packages["nfd"])
    return Helm(
        stack.charts["nfd"],
        values=_values,
        wait=False,
        retained=False,
        pulls=lambda cluster, image: True,
        namespace_objects=lambda cluster: [],
    )


def _values(cluster: Cluster) -> dict[str, Any]:
    values = {
        # The hook would strip every node's labels, and so reconfigure its GPUs.
        "postDeleteCleanup": False,
        "master": {"enableTaints": True} if enables_taints(cluster) else None,
        "worker": {"tolerations": tolerate_all(), "config": worker_config()},
        "imagePullSecrets": pull_secret_names(cluster),
    }
    return present(values)


def prerequisites(cluster: Cluster, built: Built) -> Iterator[str]:
    if not (cluster.installs("nfd") or (cluster.is_openshift and cluster.configures("nfd"))):
        yield (
            "NFD's workers must tolerate the nodes' taints, and label the PCI classes 02, 03 and "
            "12 by vendor alone."
        )
    if names := [pool.name for pool in tainted_pools(cluster)]:
        yield (
            f"Tolerations of the taints of pool {codes(names)} in every other DaemonSet that its "
            "pods need, such as a CSI driver's, and a worker without taints for the operators."
        )
    for pool in cluster.pools.values():
        is_unruled = pool.found_by == "selector" or not cluster.configures("nfd")
        if pool.labels and is_unruled and not pool.spec.autoscale:
            labels = codes(f"{key}={value}" for key, value in pool.labels.items())
            yield f"The provisioner of pool {pool.name} must label its nodes: {labels}."
        if pool.spec.tolerate:
            yield f"The taints of pool {pool.name}: {codes(pool.spec.tolerate)}."
        if any(ports.externally_managed for ports in pool.spec.fabrics.values()):
            yield f"The VFs of pool {pool.name}, with their MTU and link type, at every boot."
