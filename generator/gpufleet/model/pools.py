"""A pool's MIG layout, resources, labels and tolerations."""

from collections import Counter
from collections.abc import Mapping
from typing import Literal

from msgspec.structs import replace

from gpufleet.catalog.distributions import NodeImage
from gpufleet.catalog.gpus import Gpu, profile_memory_gb
from gpufleet.catalog.stacks import Defaults, stacks
from gpufleet.kube.quantities import GIB
from gpufleet.kube.taints import Taint
from gpufleet.model.cluster import EFA_RESOURCE, WHOLE, Offer, Pool, Port
from gpufleet.model.defaults import machine_of
from gpufleet.model.drivers import has_own_driver, resolve_driver
from gpufleet.model.gres import slurm_offers
from gpufleet.spec import types
from gpufleet.spec.ranges import expand, indexes

POOL_LABEL = "gpufleet.io/pool"
PLUGIN_LABEL = "nvidia.com/device-plugin.config"
MIG_LABEL = "nvidia.com/mig.config"
MIG_STATE_LABEL = "nvidia.com/mig.config.state"
MOFED_WAIT_LABEL = "network.nvidia.com/operator.mofed.wait"
FABRIC_LABEL = "gpufleet.io/fabric"
# Its value is the name of the NVIDIADriver that is to serve the node.
DRIVER_LABEL = "gpufleet.io/driver"
MAINTENANCE = Taint("gpufleet.io/maintenance", "true", "NoSchedule")
MIG_DISABLED = "all-disabled"
GPU_RESOURCE = "nvidia.com/gpu"
_MIG_PREFIX = "nvidia.com/mig-"


def advertised_gpus(
    devices: Mapping[str, int], strategy: str, replicas: Mapping[str, int], *, rename: bool
) -> dict[str, int]:
    """What the device plugin offers. `devices` is by offer key, and `replicas` by resource."""
    offered: Counter[str] = Counter()
    for key, number in devices.items():
        resource = _resource(key, strategy)
        name = f"{resource}.shared" if rename and resource in replicas else resource
        offered[name] += number * replicas.get(resource, 1)
    return {name: number for name, number in offered.items() if number}


def _resource(key: str, strategy: str) -> str:
    # NVIDIA/k8s-device-plugin internal/rm/device_map.go
    if key == WHOLE or strategy == "single":
        return GPU_RESOURCE
    return _MIG_PREFIX + key.replace("+", ".")


def is_gpu_resource(resource: str) -> bool:
    """VFs can have NVIDIA's prefix too, but their names hold neither a hyphen nor a dot."""
    return resource.removesuffix(".shared") == GPU_RESOURCE or resource.startswith(_MIG_PREFIX)


def resolve_pool(
    name: str, spec: types.Spec, card: tuple[str, Gpu], ports: list[Port], image: NodeImage | None
) -> Pool:
    """Its canary comes later, since that may be a part of the cluster's."""
    pool = spec.pools[name]
    gpu_id, gpu = card
    layouts = _layouts(pool)
    strategy: Literal["none", "single", "mixed"] = pool.mig_strategy if any(layouts) else "none"
    offers = _devices(gpu, layouts)
    if spec.platform == "slurm":
        offers, advertised = slurm_offers(pool, offers)
    else:
        if spec.platform != "workstation":
            offers = [_as_advertised(offer, strategy, pool.sharing) for offer in offers]
        advertised = {}
        for offer in offers:
            advertised[offer.resource] = advertised.get(offer.resource, 0) + offer.count
    for port in ports:
        resource = port.network.resource
        is_shared = spec.fabrics[port.fabric].mode == "shared"
        advertised[resource] = port.slots + (0 if is_shared else advertised.get(resource, 0))
    machine_id, machine = machine_of(pool) or (None, None)
    fabrics = [spec.fabrics[key] for key in pool.fabrics if key in spec.fabrics]
    if machine and any(each.link == "efa" and each.mode != "existing" for each in fabrics):
        advertised[EFA_RESOURCE] = machine.efa_devices
    nodes = expand(pool.nodes)
    config_name = pool.config_name or name
    selector = pool.selector or {POOL_LABEL: name}
    labels = _labels(name, pool, gpu, config_name, has_mig=any(layouts))
    defaults = stacks()[spec.stack].defaults if spec.stack else Defaults()
    if ports and defaults.fabric_label and spec.operators.network.manage != "none":
        labels[FABRIC_LABEL] = "true"
    driver_selector = dict(selector) if has_own_driver(spec, pool) else None
    if driver_selector and defaults.driver_label and is_ruled(spec, pool):
        labels[DRIVER_LABEL] = f"pool-{name}"
        driver_selector = {DRIVER_LABEL: labels[DRIVER_LABEL]}
    return Pool(
        name=name,
        spec=pool,
        gpu_id=gpu_id,
        gpu=gpu,
        nodes=nodes,
        node_count=len(nodes) or (pool.autoscale.max if pool.autoscale else pool.node_count) or 1,
        maintenance=expand(pool.maintenance),
        machine_id=machine_id,
        machine=machine,
        layouts=layouts,
        offers=offers,
        ports=ports,
        advertised=advertised,
        config_name=config_name,
        mig_strategy=strategy,
        selector=selector,
        labels=labels | pool.labels,
        found_by=_found_by(pool),
        taints=list(map(Taint.parse, [*dict.fromkeys(pool.taints), *pool.tolerate])),
        image=image,
        driver=resolve_driver(spec, pool.driver),
        driver_selector=driver_selector,
        canary=None,
    )


def _layouts(pool: types.Pool) -> list[dict[str, int]]:
    layouts: list[dict[str, int]] = [{} for _ in range(pool.gpus_per_node)]
    for group in pool.mig:
        for index in indexes(group.devices, pool.gpus_per_node):
            if index < pool.gpus_per_node:
                layouts[index] = {name: n for name, n in sorted(group.profiles.items()) if n}
    return layouts


def _devices(gpu: Gpu, layouts: list[dict[str, int]]) -> list[Offer]:
    instances: Counter[str] = Counter()
    for layout in layouts:
        instances.update(layout)
    whole = layouts.count({})
    return [
        *([Offer(WHOLE, WHOLE, whole, gpu.memory_gb * GIB)] if whole else []),
        *(Offer(p, p, n, profile_memory_gb(p) * GIB) for p, n in sorted(instances.items())),
    ]


def _as_advertised(offer: Offer, strategy: str, sharing: types.Sharing | None) -> Offer:
    resource = _resource(offer.key, strategy)
    if not sharing or (sharing.profiles is not None and offer.key not in sharing.profiles):
        return replace(offer, resource=resource)
    resource = f"{resource}.shared" if sharing.rename else resource
    return replace(offer, resource=resource, sharing=sharing.mode, replicas=sharing.replicas)


def _found_by(pool: types.Pool) -> Literal["name", "pattern", "card", "selector"]:
    if pool.nodes:
        return "name"
    if pool.node_pattern:
        return "pattern"
    # An autoscaler must know a node's labels before there is one, so it gives them itself.
    return "selector" if pool.selector or pool.autoscale else "card"


def is_ruled(spec: types.Spec, pool: types.Pool) -> bool:
    """Whether gpufleet's NodeFeatureRule labels the pool's nodes."""
    return _found_by(pool) != "selector" and spec.operators.nfd.manage != "none"


def _labels(name: str, pool: types.Pool, gpu: Gpu, config: str, *, has_mig: bool) -> dict[str, str]:
    is_ours = _found_by(pool) != "selector" or pool.autoscale
    labels = {POOL_LABEL: name} if is_ours else {}
    # Whole GPUs also work under the config for unlabelled nodes.
    if is_ours or has_mig or pool.sharing:
        labels[PLUGIN_LABEL] = config
    if has_mig or gpu.mig_capable:
        labels[MIG_LABEL] = config if has_mig else MIG_DISABLED
    return labels
