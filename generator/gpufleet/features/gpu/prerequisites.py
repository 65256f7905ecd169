"""What the GPU nodes need that no manifest of ours can provide, as lines of Markdown."""

from collections.abc import Iterator

from gpufleet.catalog.distributions import image_name
from gpufleet.extension.built import Built
from gpufleet.extension.nvswitch import nvswitch_prerequisites
from gpufleet.markdown import codes
from gpufleet.model.cluster import WHOLE, Cluster, Pool

_GOOGLES_INSTALLER = "Google's driver installer DaemonSet for the nodes' image, in `kube-system`."
_IMAGES = {
    "al2023": "The NVIDIA variant of the EKS image for Amazon Linux 2023, on every GPU node.",
    "bottlerocket": "The NVIDIA variant of Bottlerocket, on every GPU node.",
    "talos": (
        "A Talos image with the extensions `nvidia-open-gpu-kernel-modules` and "
        "`nvidia-container-toolkit`, both of one driver version, and a machine config that loads "
        "`nvidia`, `nvidia_uvm`, `nvidia_drm` and `nvidia_modeset`."
    ),
}


def prerequisites(cluster: Cluster, built: Built) -> Iterator[str]:
    if cluster.has_googles_plugin:
        yield "GKE node pools with Google's own driver and device plugin, as is their default."
        yield from filter(None, map(_gke_settings, cluster.pools.values()))
        return
    yield from _driver_and_toolkit(cluster)
    if cloud := _cloud(cluster):
        yield cloud
    if cluster.spec.proxy:
        yield "The proxy settings of the nodes' container runtime, and of the sync engine."


def _driver_and_toolkit(cluster: Cluster) -> Iterator[str]:
    spec, pools = cluster.spec, cluster.pools.values()
    names = {image_name(pool.spec.node_os or spec.node_os or "") for pool in pools if pool.image}
    in_images = [line for name, line in _IMAGES.items() if name in names]
    yield from in_images
    is_the_clouds = spec.distribution == "aks" or (in_images and all(pool.image for pool in pools))
    if spec.driver.preinstalled and not is_the_clouds:
        is_googles = spec.distribution == "gke"
        yield _GOOGLES_INSTALLER if is_googles else "The NVIDIA driver on every GPU node."
    # The clouds' images start the fabric manager themselves.
    if not (spec.driver.preinstalled and is_the_clouds) or "talos" in names:
        yield from nvswitch_prerequisites(pools, on_host=spec.driver.preinstalled)
    if spec.toolkit.preinstalled and not is_the_clouds:
        yield (
            "The container toolkit on every GPU node, with a runtime handler `nvidia`, CDI turned "
            "on and `/usr/bin/nvidia-ctk`. Its `config.toml` decides about isolation."
        )
    elif not (cluster.is_openshift or spec.toolkit.preinstalled):
        yield "A container runtime with CDI on every GPU node: containerd 1.7 or newer, or CRI-O."


def _cloud(cluster: Cluster) -> str | None:
    driver = "AKS's own driver" if cluster.spec.driver.preinstalled else "`--gpu-driver none`"
    return {
        "gke": "GKE node pools made with `gpu-driver-version=disabled` and the label "
        "`gke-no-default-nvidia-gpu-device-plugin=true`.",
        "eks": "No other NVIDIA device plugin on the cluster. eksctl installs one unless it is "
        "given `--install-nvidia-plugin=false`.",
        "aks": f"AKS node pools made with {driver}, and without `--enable-managed-gpu`.",
    }.get(cluster.spec.distribution)


def _gke_settings(pool: Pool) -> str | None:
    """GoogleCloudPlatform/cluster-toolkit modules/compute/gke-node-pool/variables.tf"""
    settings = [f"gpu-partition-size={each.key}" for each in pool.offers if each.key != WHOLE]
    if sharing := pool.spec.sharing:
        settings.append(f"gpu-sharing-strategy={sharing.mode.replace('slicing', 'sharing')}")
        settings.append(f"max-shared-clients-per-gpu={sharing.replicas}")
    return (
        f"The GKE node pool of pool {pool.name}, made with {codes(settings)}." if settings else None
    )
