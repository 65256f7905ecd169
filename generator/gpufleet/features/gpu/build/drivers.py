"""The GPU driver: its part of the ClusterPolicy, or NVIDIADriver objects for `perPool`."""

from typing import Any

from gpufleet.catalog.stacks import image_fields
from gpufleet.extension.building import proxy_env
from gpufleet.kube.kinds import PRUNED
from gpufleet.kube.objects import Object, env_list, make, present, tolerate_all
from gpufleet.model.cluster import Canary, Cluster, Driver
from gpufleet.model.pools import DRIVER_LABEL

PARAMETERS_MAP = "kernel-module-parameters"
# The operator's own defaults.
STARTUP_PROBE = {
    "initialDelaySeconds": 60,
    "periodSeconds": 10,
    "timeoutSeconds": 60,
    "failureThreshold": 120,
}


def operand_image(cluster: Cluster, key: str) -> dict[str, Any]:
    """Under OLM the operator knows each image by digest. Under Helm the policy must name it."""
    image = {} if cluster.is_openshift else cluster.stack.image_parts(key)
    return present({**image, "imagePullSecrets": list(cluster.spec.pull_secrets)})


def policy_driver(cluster: Cluster, driver: Driver) -> dict[str, Any]:
    if driver.preinstalled:
        return {"enabled": False}
    if cluster.spec.driver.per_pool:
        return {"enabled": True, "useNvidiaDriverCRD": True}
    named = driver.pinned or driver.precompiled or not cluster.is_openshift
    settings = _settings(cluster, driver, PARAMETERS_MAP, repo_key="configMapName")
    return {"enabled": True, **(_image(driver) if named else {}), **settings}


def driver_objects(cluster: Cluster, driver: Driver) -> list[Object]:
    """The maps of kernel module parameters and, for `perPool`, the NVIDIADrivers."""
    if driver.preinstalled:
        return []
    objects = _objects_of(cluster, "default", driver, None)
    for pool in cluster.pools.values() if cluster.spec.driver.per_pool else ():
        owner = f"pool-{pool.name}" if pool.driver_selector else "default"
        if pool.driver and pool.driver_selector:
            objects += _objects_of(cluster, owner, pool.driver, dict(pool.driver_selector))
        if pool.canary:
            objects.append(_canary(cluster, pool.canary, _map_name(owner)))
    return objects


def _map_name(owner: str) -> str:
    return PARAMETERS_MAP if owner == "default" else f"kmod-{owner}"


def _objects_of(
    cluster: Cluster, name: str, driver: Driver, selector: dict[str, str] | None
) -> list[Object]:
    maps = [_parameters_map(cluster, _map_name(name), driver)] if driver.parameters else []
    if not cluster.spec.driver.per_pool:
        return maps
    return [*maps, _nvidia_driver(cluster, name, driver, selector, _map_name(name))]


def _canary(cluster: Cluster, canary: Canary, map_name: str) -> Object:
    """Two drivers that select one node stop the operator for all nodes, so it selects a label of
    one value (NVIDIA/gpu-operator internal/nvidiadriver/nvidiadriver.go, AssignOwners).
    """
    obj = _nvidia_driver(cluster, canary.name, canary.driver, {DRIVER_LABEL: canary.name}, map_name)
    # Its nodes lose that label in the commit that removes it, so nothing is left to protect.
    obj["metadata"]["annotations"] = {PRUNED: "true"}
    return obj


def _nvidia_driver(
    cluster: Cluster, name: str, driver: Driver, selector: dict[str, str] | None, map_name: str
) -> Object:
    spec = {
        # The default object takes the nodes that no other selects.
        "default": selector is None,
        "nodeSelector": selector,
        "driverType": "gpu",
        **_image(driver),
        **_settings(cluster, driver, map_name, repo_key="name"),
        "gdrcopy": _gdrcopy(cluster) if driver.gdrcopy else None,
        "tolerations": tolerate_all(),
        "priorityClassName": "system-node-critical",
    }
    return make("nvidia.com/v1alpha1", "NVIDIADriver", name, spec=present(spec))


def _image(driver: Driver) -> dict[str, str]:
    # A precompiled image's tag starts with the branch alone.
    version = driver.version.partition(".")[0] if driver.precompiled else driver.version
    return image_fields(driver.image, version)


def _gdrcopy(cluster: Cluster) -> dict[str, Any]:
    # An NVIDIADriver has no default for this image, even under OLM
    # (NVIDIA/gpu-operator api/nvidia/v1alpha1/nvidiadriver_types.go, GetImagePath).
    image = cluster.stack.image_parts("gdrcopy")
    return {"enabled": True, **image, **operand_image(cluster, "gdrcopy")}


def _settings(cluster: Cluster, driver: Driver, map_name: str, *, repo_key: str) -> dict[str, Any]:
    spec = cluster.spec
    # On OpenShift the Driver Toolkit has the kernel's headers, so nothing is downloaded.
    downloads = not (cluster.is_openshift or driver.precompiled)
    packages = spec.airgap.package_repo_config if spec.airgap and downloads else None
    certificates = spec.proxy.ca_config_map if spec.proxy else None
    rdma = {"enabled": True, "useHostMofed": spec.nic_driver.preinstalled}
    settings = {
        "imagePullSecrets": list(spec.pull_secrets),
        "kernelModuleType": driver.kernel_module,
        "usePrecompiled": driver.precompiled,
        "rdma": rdma if driver.peermem else None,
        "env": env_list(proxy_env(cluster)),
        "repoConfig": packages and {repo_key: packages},
        "certConfig": certificates and {"name": certificates},
        "kernelModuleConfig": {"name": map_name} if driver.parameters else None,
        "manager": operand_image(cluster, "driverManager"),
        "startupProbe": dict(STARTUP_PROBE),
        "upgradePolicy": _upgrade_policy(driver),
    }
    return present(settings)


def _upgrade_policy(driver: Driver) -> dict[str, Any]:
    """Without `podDeletion`, `drain` or `deleteEmptyDir`, an upgrade cordons a node and stops."""
    eviction = {"force": driver.drain == "force", "timeoutSeconds": 300, "deleteEmptyDir": True}
    return {
        "autoUpgrade": driver.auto_upgrade,
        "maxParallelUpgrades": driver.max_parallel,
        "maxUnavailable": "25%",
        "podDeletion": eviction,
        "drain": {"enable": bool(driver.drain), **eviction},
    }


def _parameters_map(cluster: Cluster, name: str, driver: Driver) -> Object:
    # One file for each module (NVIDIA/cloud-native-docs gpu-operator/custom-driver-params.rst).
    files: dict[str, str] = {}
    for key, value in sorted(driver.parameters.items()):
        module, _, parameter = key.rpartition(".")
        file = f"{module or ('nvidia-uvm' if parameter.startswith('uvm_') else 'nvidia')}.conf"
        files[file] = f"{files.get(file, '')}{parameter}={value}\n"
    return make("v1", "ConfigMap", name, cluster.operators["gpu"].namespace, data=files)
