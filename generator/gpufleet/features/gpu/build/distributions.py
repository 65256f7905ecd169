"""What the GPU Operator needs on distributions that keep containerd somewhere else."""

# Both run k3s's containerd and find the toolkit's runtime on their own when it restarts
# (rancher/rke2-docs docs/add-ons/gpu_operators.md).
_K3S = {"CONTAINERD_SOCKET": "/run/k3s/containerd/containerd.sock"}
_MICROK8S = "/var/snap/microk8s"

# The operator mounts these host paths into the toolkit's pod
# (NVIDIA/gpu-operator controllers/object_controls.go, transformRuntimeConfigAndSocketMounts).
TOOLKIT_ENV: dict[str, dict[str, str]] = {
    "generic": {},
    "rke2": _K3S,
    "k3s": _K3S,
    # k0sproject/k0s docs/runtime.md
    "k0s": {
        "CONTAINERD_CONFIG": "/run/k0s/containerd-cri.toml",
        "RUNTIME_DROP_IN_CONFIG": "/etc/k0s/containerd.d/nvidia.toml",
        "CONTAINERD_SOCKET": "/run/k0s/containerd.sock",
    },
    # NVIDIA/cloud-native-docs gpu-operator/getting-started.rst
    "microk8s": {
        "CONTAINERD_CONFIG": f"{_MICROK8S}/current/args/containerd-template.toml",
        "CONTAINERD_SOCKET": f"{_MICROK8S}/common/run/containerd.sock",
        "RUNTIME_CONFIG_SOURCE": f"file={_MICROK8S}/current/args/containerd.toml",
    },
    # From GKE 1.33, reading the config from the containerd command breaks it
    # (NVIDIA/cloud-native-docs gpu-operator/google-gke.rst).
    "gke": {"RUNTIME_CONFIG_SOURCE": "file"},
}

# Where Google's installer puts the driver. It is writable on every GKE node image.
GKE_INSTALL_DIR = "/home/kubernetes/bin/nvidia"
