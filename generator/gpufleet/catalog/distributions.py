"""Kubernetes distributions and node images: where they keep things, and what they bring."""

import re
from typing import Literal

from msgspec import Struct

Cloud = Literal["aws", "gcp", "azure"]
CLOUD_TITLES: dict[Cloud, str] = {"aws": "AWS", "gcp": "Google Cloud", "azure": "Azure"}
_MICROK8S = "/var/snap/microk8s"


class Distribution(Struct, frozen=True, kw_only=True):
    cloud: Cloud | None = None
    # The operator mounts these host paths into the toolkit's pod
    # (NVIDIA/gpu-operator controllers/object_controls.go, transformRuntimeConfigAndSocketMounts).
    toolkit_env: dict[str, str] = {}
    kubelet_folder: str | None = None
    # The folders of the CNI's plugins and of their configs.
    cni_folders: tuple[str, str] | None = None
    # What it puts on every GPU node.
    taints: tuple[str, ...] = ()
    # Where a driver lies that the operator does not install, and the runtime handler that comes
    # with it, toolkit and all.
    host_driver_folder: str | None = None
    host_runtime: str | None = None
    # The only image that it runs.
    node_os: str | None = None


# Both run k3s's containerd and find the toolkit's runtime on their own when it restarts
# (rancher/rke2-docs docs/add-ons/gpu_operators.md).
_K3S_RUNTIME = {"CONTAINERD_SOCKET": "/run/k3s/containerd/containerd.sock"}

DISTRIBUTIONS = {
    "generic": Distribution(),
    "rke2": Distribution(toolkit_env=_K3S_RUNTIME),
    # k3s-io/docs docs/networking/multus-ipams.md
    "k3s": Distribution(
        toolkit_env=_K3S_RUNTIME,
        cni_folders=("/var/lib/rancher/k3s/data/cni", "/var/lib/rancher/k3s/agent/etc/cni/net.d"),
    ),
    # k0sproject/k0s docs/runtime.md and docs/storage.md
    "k0s": Distribution(
        toolkit_env={
            "CONTAINERD_CONFIG": "/run/k0s/containerd-cri.toml",
            "RUNTIME_DROP_IN_CONFIG": "/etc/k0s/containerd.d/nvidia.toml",
            "CONTAINERD_SOCKET": "/run/k0s/containerd.sock",
        },
        kubelet_folder="/var/lib/k0s/kubelet",
    ),
    # NVIDIA/cloud-native-docs gpu-operator/getting-started.rst; canonical/microk8s
    # microk8s-resources/default-args/
    "microk8s": Distribution(
        toolkit_env={
            "CONTAINERD_CONFIG": f"{_MICROK8S}/current/args/containerd-template.toml",
            "CONTAINERD_SOCKET": f"{_MICROK8S}/common/run/containerd.sock",
            "RUNTIME_CONFIG_SOURCE": f"file={_MICROK8S}/current/args/containerd.toml",
        },
        kubelet_folder=f"{_MICROK8S}/common/var/lib/kubelet",
        cni_folders=(f"{_MICROK8S}/current/opt/cni/bin", f"{_MICROK8S}/current/args/cni-network"),
    ),
    # From GKE 1.33, reading the config from the containerd command breaks it
    # (NVIDIA/cloud-native-docs gpu-operator/google-gke.rst).
    "gke": Distribution(
        cloud="gcp",
        toolkit_env={"RUNTIME_CONFIG_SOURCE": "file"},
        taints=("nvidia.com/gpu=present:NoSchedule",),
        host_driver_folder="/home/kubernetes/bin/nvidia",
    ),
    "eks": Distribution(cloud="aws"),
    # NVIDIA/cloud-native-docs gpu-operator/microsoft-aks.rst
    "aks": Distribution(cloud="azure", host_runtime="nvidia-container-runtime"),
    "talos": Distribution(node_os="talos"),
}


class NodeImage(Struct, frozen=True, kw_only=True):
    """An image whose NVIDIA driver does not come from the GPU Operator."""

    title: str
    has_toolkit: bool = True
    # It runs a device plugin and a MIG manager on the host, which read none of our configs.
    has_plugin: bool = False
    # False where the NVIDIA runtime is every pod's, and trusts NVIDIA_VISIBLE_DEVICES.
    isolates: bool = True
    driver_folder: str | None = None
    # The only distribution that runs it.
    distribution: str | None = None


# awsdocs/amazon-eks-user-guide ml/ml-eks-optimized-ami.adoc; siderolabs/docs nvidia-gpu.mdx
NODE_IMAGES = {
    "al2023": NodeImage(title="Amazon Linux 2023", isolates=False),
    "bottlerocket": NodeImage(title="Bottlerocket", has_plugin=True),
    "cos": NodeImage(title="Container-Optimized OS", has_toolkit=False, distribution="gke"),
    "talos": NodeImage(title="Talos", driver_folder="/usr/local", distribution="talos"),
}


def image_name(node_os: str) -> str | None:
    """The key of an image, also for the id and version that its /etc/os-release gives."""
    name = "al2023" if node_os in ("al2023", "amzn2023") else re.sub("[0-9.]+$", "", node_os)
    return name if name in NODE_IMAGES else None


def node_image(node_os: str | None) -> NodeImage | None:
    return NODE_IMAGES.get(image_name(node_os) or "") if node_os else None
