"""Points the built objects at an air-gapped site's mirrors."""

from gpufleet.extension.built import Built
from gpufleet.kube.objects import dig
from gpufleet.model.cluster import Cluster
from gpufleet.platforms.kubernetes.image_search import search
from gpufleet.platforms.kubernetes.operators import CATALOG_INDEXES, catalog_source


def mirror(cluster: Cluster, built: Built) -> None:
    if cluster.spec.airgap is None:
        return
    built.mirrored = search(cluster, built, cluster.spec.airgap.registry)
    for subscription in built.objects("Subscription") if cluster.is_openshift else ():
        source = str(dig(subscription, "spec", "source"))
        # Our own already name the mirrored catalog, or the one that the spec chose.
        if built.origin(subscription).place and source in CATALOG_INDEXES:
            subscription["spec"]["source"] = catalog_source(cluster, source)
