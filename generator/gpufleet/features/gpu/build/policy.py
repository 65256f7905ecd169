"""The ClusterPolicy, built the same way for both platforms, with the maps that it names."""

from typing import Any

from gpufleet.catalog.distributions import NodeImage
from gpufleet.features.gpu.build import configs
from gpufleet.features.gpu.build.drivers import driver_objects, operand_image, policy_driver
from gpufleet.kube.objects import Object, env_list, make, present, tolerate_all
from gpufleet.model.cluster import Cluster, Driver

ISOLATION = "ACCEPT_NVIDIA_VISIBLE_DEVICES_ENVVAR_WHEN_UNPRIVILEGED"


def gpu_policy(cluster: Cluster) -> list[Object]:
    if not cluster.configures("gpu") or cluster.driver is None:
        return []
    objects = [_policy(cluster, cluster.driver), configs.plugin_map(cluster)]
    if has_mig(cluster):
        objects.append(configs.mig_map(cluster))
    return objects + driver_objects(cluster, cluster.driver)


def has_mig(cluster: Cluster) -> bool:
    return any(pool.has_mig for pool in cluster.pools.values())


def _policy(cluster: Cluster, driver: Driver) -> Object:
    def operand(key: str, *, enabled: bool = True, **settings: Any) -> dict[str, Any]:
        return {"enabled": enabled, **operand_image(cluster, key), **present(settings)}

    distribution = cluster.distribution
    images = [pool.image for pool in cluster.pools.values() if pool.image]
    # Google's folder is writable on every GKE node image, so the toolkit goes there too.
    install_dir = distribution.host_driver_folder if driver.preinstalled else None
    runtime = distribution.host_runtime if driver.preinstalled else None
    has_own_plugin = any(image.has_plugin for image in images)
    toolkit = operand("toolkit", env=env_list(toolkit_env(cluster)), installDir=install_dir)
    reboots = any(pool.spec.mig_reboot for pool in cluster.pools.values())
    # This also tells the device plugin to give pods the GDRCopy device, wherever the module
    # comes from (NVIDIA/gpu-operator controllers/object_controls.go, TransformDevicePlugin).
    gdrcopy = driver.gdrcopy or any(p.driver and p.driver.gdrcopy for p in cluster.pools.values())
    # `mig.strategy` stays out: it would override the strategy in every pool's config.
    spec = {
        "operator": {"use_ocp_driver_toolkit": True}
        if cluster.is_openshift
        else {"runtimeClass": runtime or "nvidia"},
        "daemonsets": {
            "tolerations": tolerate_all(),
            "priorityClassName": "system-node-critical",
            "updateStrategy": "RollingUpdate",
            # A bad change stops early, and one dead node does not stall a large cluster.
            "rollingUpdate": {"maxUnavailable": "25%"},
        },
        "cdi": {"enabled": True},
        "driver": policy_driver(cluster, driver),
        "toolkit": {"enabled": False} if cluster.spec.toolkit.preinstalled else toolkit,
        "devicePlugin": operand(
            "devicePlugin",
            enabled=not has_own_plugin,
            config={"name": configs.PLUGIN_MAP, "default": configs.UNLABELLED},
            env=env_list(plugin_env(cluster)),
        ),
        "gfd": operand("gfd"),
        "migManager": operand(
            "migManager",
            enabled=not has_own_plugin,
            # With upstream's default, a node that loses its label would lose its instances.
            config={**({"name": configs.MIG_MAP} if has_mig(cluster) else {}), "default": ""},
            env=env_list({"WITH_REBOOT": "true"} if reboots else {}),
        ),
        "dcgm": operand("dcgm", enabled=False),
        "dcgmExporter": operand("dcgmExporter", serviceMonitor={"enabled": True}),
        "nodeStatusExporter": operand("nodeStatusExporter", enabled=cluster.is_openshift),
        "gdrcopy": operand("gdrcopy", enabled=gdrcopy),
        "gds": operand("gds", enabled=False),
        "validator": _validator(cluster),
        "hostPaths": _host_paths(cluster, images, install_dir),
    }
    default_name = "gpu-cluster-policy" if cluster.is_openshift else "cluster-policy"
    name = cluster.spec.operators.gpu.policy_name or default_name
    return make("nvidia.com/v1", "ClusterPolicy", name, spec=present(spec))


def toolkit_env(cluster: Cluster) -> dict[str, str]:
    # CDI injects the GPUs, so isolation takes this one variable and no device list strategy.
    isolation = {ISOLATION: "false"} if cluster.spec.toolkit.isolation else {}
    return isolation | cluster.distribution.toolkit_env


def plugin_env(cluster: Cluster) -> dict[str, str]:
    # Otherwise a GPU pod can be handed every EFA device, behind the back of EFA's own plugin
    # (NVIDIA/gpu-operator assets/state-device-plugin/0400_configmap.yaml).
    has_efa = any(fabric.spec.link == "efa" for fabric in cluster.fabrics.values())
    return {"MOFED_ENABLED": "false"} if has_efa else {}


def _host_paths(
    cluster: Cluster, images: list[NodeImage], install_dir: str | None
) -> dict[str, Any]:
    in_image = next((image.driver_folder for image in images if image.driver_folder), None)
    # The exporter asks there which pod has which GPU (NVIDIA/gpu-operator
    # controllers/object_controls.go, TransformDCGMExporter).
    is_derived = cluster.stack.defaults.from_distribution
    kubelet = cluster.distribution.kubelet_folder if is_derived else None
    return present({"driverInstallDir": install_dir or in_image, "kubeletRootDir": kubelet})


def _validator(cluster: Cluster) -> dict[str, Any]:
    image = operand_image(cluster, "validator")
    # The validator is the operator's own image, so it follows the chart's version.
    if "version" in image and (version := cluster.spec.operators.gpu.version):
        image["version"] = f"v{version.removeprefix('v')}"
    return image
