"""The Node objects that a compiled cluster should have once everything is synced.

GPU labels follow NVIDIA/k8s-device-plugin internal/lm.
"""

import re

from tests.support.control_plane import node

NFD = "feature.node.kubernetes.io"
_OS_IMAGES = {
    "ubuntu": "Ubuntu {}.3 LTS",
    "rhel": "Red Hat Enterprise Linux {} (Plow)",
    "al": "Amazon Linux {}.9.20260724",
    "bottlerocket": "Bottlerocket OS 1.63.0 (aws-k8s-1.35-nvidia)",
    "talos": "Talos (v1.13.9)",
    "cos": "Container-Optimized OS from Google",
}
_KUBELET_SUFFIXES = {
    "rke2": "+rke2r1",
    "k3s": "+k3s1",
    "k0s": "+k0s",
    "gke": "-gke.1200000",
    "eks": "-eks-4f2d1a0",
}


def predicted_nodes(compiled, names=None):
    """`names` gives, by pool, the nodes of pools that list none. Default: `<pool>-<number>`."""
    cluster, built = compiled.outcome.cluster, compiled.outcome.built
    rules = [rule for obj in built.objects("NodeFeatureRule") for rule in obj["spec"]["rules"]]
    nodes = []
    for pool in cluster.pools.values():
        numbered = [f"{pool.name}-{n}" for n in range(1, pool.node_count + 1)]
        for index, name in enumerate((names or {}).get(pool.name) or pool.nodes or numbered):
            labels = _platform_labels(cluster) | gfd_labels(pool) | _nfd_labels(pool)
            labels |= pool.spec.selector
            # No rule covers a pool that is found by its selector: its provisioner sets the labels.
            labels |= pool.labels if pool.found_by == "selector" else _ruled(rules, name, pool)
            if "nvidia.com/mig.config" in labels:
                labels["nvidia.com/mig.config.state"] = "success"
            if per_rack := pool.spec.nvlink_nodes:
                labels["nvidia.com/gpu.clique"] = f"{pool.name}.{index // per_rack}"
            if pool.machine and pool.machine.cloud:
                labels["node.kubernetes.io/instance-type"] = pool.machine_id
            if (driver := pool.driver_of(name)) and driver is not pool.driver:
                labels["nvidia.com/cuda.driver-version.full"] = driver.version
            taints = [*pool.spec.tolerate, *pool.spec.taints]
            taints += ["gpufleet.io/maintenance=true:NoSchedule"] * (name in pool.maintenance)
            made = node(name, labels, map(parse_taint, taints), _resources(cluster, pool))
            made["status"]["capacity"] = dict(made["status"]["capacity"])
            made["status"]["nodeInfo"] = _node_info(cluster, pool)
            nodes.append(made)
    return nodes


def node_list(nodes):
    """As `kubectl get nodes -o json` wraps them."""
    return {"apiVersion": "v1", "items": nodes, "kind": "List", "metadata": {"resourceVersion": ""}}


def gfd_labels(pool):
    gpu, is_single = pool.gpu, pool.mig_strategy == "single"
    labels = {
        "gpu.present": "true",
        "gpu.product": gpu.product,
        "gpu.count": pool.spec.gpus_per_node,
        "gpu.replicas": 0,
        "gpu.memory": gpu.memory_gb * 1024,
        "gpu.family": gpu.gfd_family or "undefined",
        "gpu.compute.major": gpu.capability[0],
        "gpu.compute.minor": gpu.capability[1],
        "gpu.sharing-strategy": "none",
        "mig.capable": str(gpu.mig_capable).lower(),
        "mps.capable": str(pool.uses_mps).lower(),
    }
    if pool.has_mig:
        labels["mig.strategy"] = pool.mig_strategy
    for offer in pool.offers:
        profile = offer.key.replace("+", ".")
        prefix = "gpu" if is_single or offer.key == "gpu" else f"mig-{profile}"
        product = gpu.product if offer.key == "gpu" else f"{gpu.product}-MIG-{profile}"
        is_marked = offer.sharing and not offer.resource.endswith(".shared")
        labels[f"{prefix}.product"] = product + ("-SHARED" if is_marked else "")
        labels[f"{prefix}.replicas"] = offer.replicas
        labels[f"{prefix}.sharing-strategy"] = offer.sharing or "none"
        labels[f"{prefix}.memory"] = offer.memory >> 20
        if offer.key != "gpu":
            labels[f"{prefix}.count"] = offer.devices
    if pool.driver:
        labels["cuda.driver-version.full"] = pool.driver.version
    return {f"nvidia.com/{key}": str(value) for key, value in labels.items()}


def _nfd_labels(pool):
    names = ["pci-10de.present"]
    if pool.spec.fabrics:
        names += ["pci-15b3.present", "pci-15b3.sriov.capable", "rdma.available", "rdma.capable"]
    return {f"{NFD}/{name}": "true" for name in names}


def _platform_labels(cluster):
    labels = {"node-role.kubernetes.io/worker": ""}
    if cluster.is_openshift:
        labels["node.openshift.io/os_id"] = "rhcos"
    if cluster.spec.distribution == "aks":
        labels["kubernetes.azure.com/cluster"] = "MC_gpus"
    if cluster.spec.distribution == "microk8s":
        labels["microk8s.io/cluster"] = "true"
    return labels


def _ruled(rules, name, pool):
    """The labels that NFD gives a node under these rules."""
    labels = {}
    features = {
        "system.name": {"nodename": name},
        "pci.device": {"vendor": "10de", "device": pool.gpu.pci_device_ids[0]},
        "rule.matched": labels,
    }
    for rule in rules:
        if all(
            _matches(features.get(term["feature"], {}).get(key), **expression)
            for term in rule.get("matchFeatures", [])
            for key, expression in term["matchExpressions"].items()
        ):
            labels.update(rule.get("labels", {}))
    return labels


def _matches(found, op, value=()):
    if op == "InRegexp":
        return found is not None and any(re.search(pattern, found) for pattern in value)
    return {"In": found in value, "Exists": found is not None, "DoesNotExist": found is None}[op]


def parse_taint(text):
    pair, _, effect = text.rpartition(":")
    key, _, value = pair.partition("=")
    return {"key": key, "effect": effect} | ({"value": value} if value else {})


def _resources(cluster, pool):
    stated = {"cpu": pool.spec.cpus, "memory": pool.spec.memory}
    others = {
        resource: 63 for fabric in cluster.fabrics.values() for resource in fabric.spec.resources
    }
    return others | pool.advertised | {key: value for key, value in stated.items() if value}


def _node_info(cluster, pool):
    major, minor = map(int, cluster.spec.version.split(".")[:2])
    if cluster.is_openshift:
        # OpenShift 4.20 carries Kubernetes 1.33.
        kubelet, runtime = f"v1.{minor + 13}.5", f"cri-o://1.{minor + 13}.4"
        image = "Red Hat Enterprise Linux CoreOS 9.6.20251021-0 (Plow)"
    else:
        kubelet = f"v{major}.{minor}.1{_KUBELET_SUFFIXES.get(cluster.spec.distribution, '')}"
        runtime = "containerd://2.1.4"
        tag = pool.spec.node_os or cluster.spec.node_os or "ubuntu24.04"
        family, release = re.fullmatch(r"([a-z]*)(.*)", tag).groups()
        image = _OS_IMAGES.get(family, family + " {}").format(release)
    return {
        "architecture": pool.gpu.arch,
        "containerRuntimeVersion": runtime,
        "kernelVersion": "6.8.0-85-generic",
        "kubeletVersion": kubelet,
        "operatingSystem": "linux",
        "osImage": image,
    }
