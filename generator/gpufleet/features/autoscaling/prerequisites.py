"""What Karpenter or a cloud's autoscaler must have or be told, as lines of Markdown."""

from collections.abc import Iterator

from gpufleet.catalog.distributions import Cloud
from gpufleet.extension.built import Built
from gpufleet.features.autoscaling.build import node_labels, unforeseen
from gpufleet.markdown import code, codes
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.pools import is_gpu_resource

_CLUSTER_API = "capacity.cluster-autoscaler.kubernetes.io"


def prerequisites(cluster: Cluster, built: Built) -> Iterator[str]:
    pools = [pool for pool in cluster.pools.values() if pool.spec.autoscale]
    if classes := dict.fromkeys(pool.node_class for pool in pools if pool.node_class):
        gate = ", with `settings.featureGates.nodeOverlay: true`"
        yield (
            f"Karpenter 1.14 or newer{gate if any(built.objects('NodeOverlay')) else ''}, on "
            "nodes that it does not manage."
        )
        yield (
            f"The EC2NodeClass {codes(classes)}, with an AMI that is pinned rather than `@latest`, "
            "and more than the default 20 GiB in `blockDeviceMappings`."
        )
    for pool in pools:
        if not pool.node_class:
            yield node_group(cluster, pool)


def cloud_of(cluster: Cluster, pool: Pool) -> Cloud | None:
    return cluster.distribution.cloud or (pool.machine.cloud if pool.machine else None)


def node_group(cluster: Cluster, pool: Pool) -> str:
    scale = pool.spec.autoscale
    assert scale
    line = f"A node group for pool {pool.name}, of 0 to {scale.max} nodes"
    line += f" of type {code(pool.machine_id)}" if pool.machine_id else ""
    line += f" in {code(scale.zone)}" if scale.zone else ""
    line += f", with the labels {codes(f'{k}={v}' for k, v in node_labels(pool).items())}"
    line += f" and the taints {codes(map(str, pool.taints))}." if pool.taints else "."
    if cloud_of(cluster, pool) == "gcp":
        return line
    what, hints = _hints(pool, cloud_of(cluster, pool))
    listed = "".join(f"\n  - {code(f'{key}={value}')}" for key, value in hints.items())
    return f"{line} While it is empty, the autoscaler goes by these {what}:{listed}"


def _hints(pool: Pool, cloud: Cloud | None) -> tuple[str, dict[str, object]]:
    """kubernetes/autoscaler cluster-autoscaler/cloudprovider/{aws,azure,clusterapi}/README.md"""
    labels = node_labels(pool)
    resources = {key: n for key, n in pool.advertised.items() if not is_gpu_resource(key)}
    gpus = unforeseen(pool) or {
        key: n for key, n in pool.advertised.items() if key not in resources
    }
    if cloud is None:
        kind = next(key for key, number in gpus.items() if number)
        notes: dict[str, object] = {
            "labels": ",".join(f"{key}={value}" for key, value in labels.items()),
            "taints": ",".join(map(str, pool.taints)),
            "gpu-type": kind,
            "gpu-count": gpus[kind],
        }
        return "annotations of Cluster API", {
            f"{_CLUSTER_API}/{k}": v for k, v in notes.items() if v
        }
    hints: dict[str, object] = {f"label/{key}": value for key, value in labels.items()}
    # Without its colon, a taint's tag is ignored, even where the value is empty.
    hints |= {f"taint/{taint.key}": f"{taint.value}:{taint.effect}" for taint in pool.taints}
    hints |= {f"resources/{key}": number for key, number in (gpus | resources).items()}
    tags = {f"k8s.io/cluster-autoscaler/node-template/{key}": v for key, v in hints.items()}
    if cloud == "aws":
        return "tags of its Auto Scaling group", tags
    spelled = {key.replace("_", "~2").replace("/", "_"): value for key, value in tags.items()}
    return "tags of its scale set", spelled
