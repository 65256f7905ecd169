"""How EFA's device plugin is installed, and what the nodes and images need for it."""

from collections.abc import Iterator
from typing import Any

from gpufleet.catalog.stacks import Stack
from gpufleet.extension.building import pull_secret_names
from gpufleet.extension.built import Built
from gpufleet.kube.objects import present, tolerate_all
from gpufleet.markdown import codes
from gpufleet.model.cluster import EFA_RESOURCE, Cluster, Pool
from gpufleet.model.operators import Helm, Install
from gpufleet.spec import types


def is_needed(spec: types.Spec) -> bool:
    ours = {name for name, f in spec.fabrics.items() if f.link == "efa" and f.mode != "existing"}
    return bool(ours) and any(ours.intersection(pool.fabrics) for pool in spec.pools.values())


def install(spec: types.Spec, stack: Stack) -> Install | None:
    if spec.platform == "openshift":
        return None
    return Helm(
        stack.charts["efa"],
        values=_values,
        wait=False,
        retained=False,
        pulls=lambda cluster, image: True,
        namespace_objects=lambda cluster: [],
    )


def _values(cluster: Cluster) -> dict[str, Any]:
    # By default it skips tainted nodes, and their resource never appears
    # (aws/eks-charts stable/aws-efa-k8s-device-plugin/templates/daemonset.yaml).
    return present({"tolerations": tolerate_all(), "imagePullSecrets": pull_secret_names(cluster)})


def efa_pools(cluster: Cluster) -> list[Pool]:
    return [pool for pool in cluster.pools.values() if EFA_RESOURCE in pool.advertised]


def prerequisites(cluster: Cluster, built: Built) -> Iterator[str]:
    for pool in efa_pools(cluster):
        how = (
            "`networkInterfaces` in its EC2NodeClass"
            if pool.node_class
            else "eksctl's `efaEnabled`"
        )
        yield (
            f"EFA on the nodes of pool {pool.name}: all {pool.advertised[EFA_RESOURCE]} interfaces "
            f"attached at launch, as by {how}; one availability zone; and a security group that "
            "allows all traffic from itself and to itself."
        )
        if not pool.image:
            yield f"EFA's kernel module in the image of pool {pool.name}."
    users = [each for each in cluster.workloads.values() if each.fabric and each.fabric.is_efa]
    if names := [each.name for each in users if each.spec.image]:
        yield f"libfabric and aws-ofi-nccl, 1.12 or newer, in the image of {codes(names)}."
