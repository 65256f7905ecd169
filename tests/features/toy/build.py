"""The toy operator's settings, and a StatefulSet for each toy workload."""

from gpufleet.extension.pods import gpu_template, own_labels, top_object
from gpufleet.kube.objects import Object, make
from gpufleet.model.cluster import Cluster, Workload

IMAGE = "toys.example.com/player:1"


def config(cluster: Cluster) -> list[Object]:
    if not cluster.configures("toy"):
        return []
    namespace = cluster.operators["toy"].namespace
    return [make("v1", "ConfigMap", "toy", namespace, data={"pools": " ".join(cluster.pools)})]


def players(cluster: Cluster, workload: Workload) -> list[Object]:
    spec = {
        "replicas": workload.pods,
        "selector": {"matchLabels": own_labels(workload)},
        "template": gpu_template(cluster, workload, {"image": workload.spec.image or IMAGE}),
    }
    return [top_object("apps/v1", "StatefulSet", workload, spec)]
