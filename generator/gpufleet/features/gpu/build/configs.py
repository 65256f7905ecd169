"""The ConfigMaps of the device plugin and the MIG manager. Their names get hashes later."""

from typing import Any

from gpufleet.extension.building import mig_file
from gpufleet.kube.objects import Object, make
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.yamltext import dump

PLUGIN_MAP = "device-plugin-config"
MIG_MAP = "mig-parted-config"
UNLABELLED = "gpufleet-default"


def plugin_map(cluster: Cluster) -> Object:
    # Under `none`, a node that still has MIG instances would offer GPUs that CUDA cannot use.
    data = {UNLABELLED: dump({"version": "v1", "flags": {"migStrategy": "mixed"}})}
    for pool in sorted(cluster.pools.values(), key=lambda pool: pool.config_name):
        data[pool.config_name] = dump(plugin_config(pool))
    return make("v1", "ConfigMap", PLUGIN_MAP, cluster.operators["gpu"].namespace, data=data)


def plugin_config(pool: Pool) -> dict[str, Any]:
    config: dict[str, Any] = {"version": "v1", "flags": {"migStrategy": pool.mig_strategy}}
    shared = dict.fromkeys(o.resource.removesuffix(".shared") for o in pool.offers if o.sharing)
    if shared and (sharing := pool.spec.sharing):
        config["sharing"] = {
            "mps" if sharing.mode == "mps" else "timeSlicing": {
                "renameByDefault": sharing.rename,
                # Two shares may lie on one GPU, so they promise nothing that one does not.
                "failRequestsGreaterThanOne": not sharing.allow_multiple,
                "resources": [{"name": name, "replicas": sharing.replicas} for name in shared],
            }
        }
    return config


def is_broken_by(strategy: object, pool: Pool) -> bool:
    """For a cluster-wide MIG strategy, which overrides the one in the pool's config."""
    renames_instances = pool.has_mig and strategy != pool.mig_strategy
    return renames_instances or (pool.uses_mps and strategy == "mixed")


def mig_map(cluster: Cluster) -> Object:
    pools = sorted(cluster.pools.values(), key=lambda pool: pool.config_name)
    data = {"config.yaml": mig_file({pool.config_name: pool for pool in pools})}
    return make("v1", "ConfigMap", MIG_MAP, cluster.operators["gpu"].namespace, data=data)
